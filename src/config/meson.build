config_sources = files(
  'acct_gather.c',
  'cgroup.c',
  'cluster.c',
  'config.c',
  'container.c',
  'file.c',
  'gres.c',
  'hooks.c',
  'key.c',
  'merge.c',
  'node.c',
  'partition.c',
  'plugstack.c',
  'source.c',
  'topology.c',
  'tres_weights.c',
  'values.c',
)

config = declare_dependency(
  link_with: static_library('config', config_sources, dependencies: model),
  dependencies: model,
)
