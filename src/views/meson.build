views_sources = files(
  'cluster_view.c',
  'job_help.c',
  'job_json.c',
  'job_listing.c',
  'job_period.c',
  'job_plain.c',
  'job_row.c',
  'job_sorter.c',
  'job_usage.c',
  'node_state.c',
  'reservation_show.c',
  'step_row.c',
)

views = declare_dependency(
  link_with: static_library('views', views_sources, dependencies: cli),
  dependencies: cli,
)
