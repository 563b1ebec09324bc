ipc_sources = files(
  'fd_passing.c',
  'flow.c',
  'frame.c',
  'local.c',
  'request_table.c',
  'tunnels.c',
  'wire.c',
)

ipc = declare_dependency(
  link_with: static_library('ipc', ipc_sources, dependencies: model),
  dependencies: model,
)
