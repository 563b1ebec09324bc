process_sources = files(
  'descendants.c',
  'hook.c',
  'kernel.c',
  'log.c',
  'loop.c',
  'pid_file.c',
  'probe.c',
  'process_memory.c',
  'signal_queue.c',
  'spawn.c',
)

process = declare_dependency(
  link_with: static_library(
    'process', process_sources,
    dependencies: ipc,
    implicit_include_directories: false, # Its spawn.h would hide the system's.
  ),
  dependencies: ipc,
)
