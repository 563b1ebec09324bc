# A cluster's core and the agents' conduct, among fake shepherds and a fake store.
sim = declare_dependency(
  link_with: static_library(
    'sim', 'sim.c', 'sim_requests.c', 'sim_steps.c', 'sim_store.c',
    dependencies: [cluster, conduct], build_by_default: false,
  ),
  dependencies: [cluster, conduct],
)

# Random clusters and workloads on the testbed.
world = declare_dependency(
  link_with: static_library(
    'world', 'world.c', 'world_limits.c', 'world_reservations.c',
    dependencies: testbed, build_by_default: false,
  ),
  dependencies: testbed,
)

# Each NAME is tests/unit/NAME.c, with what it links.
unit_tests = {
  'cgroup': node,
  'clock': sim,
  'cluster_big_requests': sim,
  'cluster_dependencies': sim,
  'cluster_jobs': sim,
  'cluster_nodes': sim,
  'node_life': sim,
  'cluster_property': sim,
  'cluster_steps': sim,
  'absences': sim,
  'step_layout': sim,
  'link': link,
  'store': store,
  'config': model,
  'config_merge': model,
  'fair_queue': declare_dependency(
    sources: files('../../src/controller/workers.c'), dependencies: [cluster, link, store],
  ),
  'fence_hub': tools,
  'governor': node,
  'gpu_binding': node,
  'hostlist': model,
  'job_environment': model,
  'job_request': tools,
  'launch': node,
  'mpi_detect': tools,
  'outline': model,
  'pmi': [pmi, tools],
  'placement': sched,
  'placement_property': sched,
  'policy_property': world,
  'preemption': sim,
  'preemption_property': sim,
  'gang': sim,
  'priority': testbed,
  'recurrence': world,
  'registry': accounts,
  'requeue': sim,
  'reservations': world,
  'session': link_local,
  'shepherd': shepherd,
  'skim': model,
  'table': tools,
  'task_binding': node,
  'task_set': model,
  'topology': node,
  'units': model,
}

unit_programs = {}
foreach name, libraries : unit_tests
  program = executable(name, name + '.c', dependencies: libraries, build_by_default: false)
  unit_programs += {name: program}
  test(
    name, program,
    protocol: 'tap', suite: 'unit', timeout: 120,
    env: {'G_TEST_SRCDIR': meson.current_source_dir()},
  )
endforeach
