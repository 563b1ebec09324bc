process_sources = files(
  'descendants.c',
  'hook.c',
  'log.c',
  'loop.c',
  'pid_file.c',
  'probe.c',
  'process_memory.c',
  'signal_queue.c',
)

process = declare_dependency(
  link_with: static_library('process', process_sources, dependencies: ipc),
  dependencies: ipc,
)
