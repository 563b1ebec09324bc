node_sources = files(
  'cgroup.c',
  'cgroup_dir.c',
  'cgroup_pids.c',
  'cgroup_place.c',
  'cgroup_processes.c',
  'cgroup_root.c',
  'cgroup_usage.c',
  'cgroup_watch.c',
  'descendants.c',
  'device_access.c',
  'device_filter.c',
  'file_loan.c',
  'governor.c',
  'gpu_binding.c',
  'kernel.c',
  'launch.c',
  'launch_stages.c',
  'login_shell.c',
  'postmortem.c',
  'private_dirs.c',
  'probe.c',
  'process_memory.c',
  'scratch.c',
  'task_binding.c',
  'tcp_owner.c',
  'topology.c',
  'user.c',
)

node = declare_dependency(
  link_with: static_library('node', node_sources, dependencies: model),
  dependencies: model,
)

hook = declare_dependency(
  link_with: static_library('hook', 'hook.c', dependencies: link_local),
  dependencies: link_local,
)

# What an agent and its shepherds share besides.
spool = declare_dependency(
  link_with: static_library('spool', 'fork_request.c', 'spool.c', dependencies: link_local),
  dependencies: [node, hook, link_local],
)
