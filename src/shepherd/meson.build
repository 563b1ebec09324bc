shepherd_sources = files(
  'allocation.c',
  'batch.c',
  'cgroup_wait.c',
  'display.c',
  'energy_meter.c',
  'gpu_meter.c',
  'job.c',
  'job_hooks.c',
  'loop.c',
  'mpi.c',
  'mpi_port.c',
  'mpi_server.c',
  'mpi_sockets.c',
  'notice.c',
  'stream.c',
  'roster.c',
  'scribe.c',
  'step.c',
  'step_frequency.c',
  'step_plan.c',
  'task.c',
  'task_hooks.c',
  'task_input.c',
  'task_meters.c',
  'task_output.c',
  'task_pipe.c',
  'tether.c',
  'time_limit.c',
  'traffic_meter.c',
  'trial.c',
)

shepherd = declare_dependency(
  link_with: static_library('shepherd', shepherd_sources, dependencies: spool),
  dependencies: spool,
)
executable(
  'drover-shepherd', 'main.c',
  dependencies: shepherd,
  # Symbols that were bound lazily would be bound again in every shepherd.
  link_args: '-Wl,-z,now',
  install: true,
)
