sched_sources = files(
  'demand.c',
  'distribute.c',
  'gres_demand.c',
  'gres_pool.c',
  'inventory.c',
  'offer.c',
  'opening.c',
  'placement.c',
  'plan.c',
  'selection.c',
  'step_demand.c',
  'step_placement.c',
  'step_pool.c',
  'switches.c',
  'verdict.c',
)

sched = declare_dependency(
  link_with: static_library('sched', sched_sources, dependencies: config),
  dependencies: config,
)
