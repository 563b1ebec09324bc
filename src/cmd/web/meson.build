# Programs of their own, so that the other commands load no HTTP library.
facts = declare_dependency(
  link_with: static_library('facts', 'job_summary.c', dependencies: commands),
  dependencies: commands,
)

executable('drover-events', 'events.c', dependencies: facts, install: true)

pages = custom_target(
  output: 'pages.inc', capture: true, command: [files('embed'), '@INPUT@'],
  input: files(
    'pages/app.js',
    'pages/chart.js',
    'pages/common.js',
    'pages/icon.svg',
    'pages/index.html',
    'pages/job.js',
    'pages/map.js',
    'pages/overview.js',
    'pages/style.css',
  ),
)

executable(
  'drover-web',
  'cluster_summary.c',
  'report_cache.c',
  'report_cluster.c',
  'report_job.c',
  'report_metrics.c',
  'report_queue.c',
  'report_usage.c',
  'routes.c',
  'web.c',
  pages,
  dependencies: [facts, daemon, dependency('libevent_extra')], install: true,
)
