submit_sources = files(
  'allocation.c',
  'broadcast.c',
  'dialect.c',
  'dialect_lsf.c',
  'dialect_pbs.c',
  'job_gres.c',
  'job_options.c',
  'job_request.c',
  'job_submission.c',
  'job_values.c',
  'propagate.c',
  'script.c',
  'shared_libraries.c',
  'x11.c',
)

submit = declare_dependency(
  link_with: static_library('submit', submit_sources, dependencies: [views, config, process]),
  dependencies: [views, config, process],
)
