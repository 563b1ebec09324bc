client_sources = files(
  'capacity.c',
  'client.c',
  'cluster_info.c',
  'job_call.c',
  'job_listing.c',
  'outages.c',
  'step_follower.c',
  'step_session.c',
  'stream_client.c',
  'tracked_tres.c',
)

client = declare_dependency(
  link_with: static_library('client', client_sources, dependencies: ipc),
  dependencies: ipc,
)
