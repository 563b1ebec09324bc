client_sources = files(
  'capacity.c',
  'client.c',
  'client_poll.c',
  'cluster_info.c',
  'job_call.c',
  'outages.c',
  'step_follower.c',
  'step_session.c',
  'stream_client.c',
)

client = declare_dependency(
  link_with: static_library('client', client_sources, dependencies: ipc),
  dependencies: ipc,
)
