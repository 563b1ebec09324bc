testbed = declare_dependency(
  link_with: static_library('testbed', 'testbed.c', dependencies: core),
  dependencies: core,
)

simulate_sources = files(
  'main.c',
  'plot.c',
  'replay.c',
  'report.c',
  'trace.c',
)

executable('drover-simulate', simulate_sources, dependencies: [testbed, commands], install: true)
