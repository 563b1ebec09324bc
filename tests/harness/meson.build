runner = files('run')

# A cluster's core and the agents' decisions, among fake shepherds and a fake store.
# The world is a random cluster and workload in it.
sim = declare_dependency(
  link_with: static_library(
    'sim', 'sim.c', 'sim_jobs.c', 'sim_requests.c', 'sim_steps.c', 'sim_store.c',
    'world.c', 'world_limits.c', 'world_reservations.c',
    dependencies: [core, decisions, harness], build_by_default: false,
  ),
  dependencies: [core, decisions],
)

job_field_rows = executable('job-field-rows', 'job_field_rows.c', dependencies: model)
raw_command = executable('raw-command', 'raw_command.c', dependencies: process)
raw_peer = executable('raw-peer', 'raw_peer.c', dependencies: daemon)
raw_request = executable('raw-request', 'raw_request.c', dependencies: process)
raw_stream = executable('raw-stream', 'raw_stream.c', dependencies: process)

unsanitized = ['b_sanitize=none']
slow_clock = shared_module('slow-clock', 'slow_clock.c', override_options: unsanitized)
disk_stand_in = shared_module('disk-stand-in', 'disk_stand_in.c', override_options: unsanitized)
# It overruns its heap on purpose.
nvml_stand_in = shared_library(
  'nvidia-ml', 'nvml_stand_in.c', soversion: '1', override_options: unsanitized,
)
