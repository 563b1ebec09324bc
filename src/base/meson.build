base_sources = files(
  'bitmap.c',
  'date.c',
  'fault.c',
  'filesystem.c',
  'heap.c',
  'hostlist.c',
  'json.c',
  'names.c',
  'text.c',
  'units.c',
)

base = declare_dependency(
  link_with: static_library('base', base_sources, dependencies: proto),
  dependencies: proto,
)
