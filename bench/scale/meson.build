fast_clock = shared_module(
  'fast-clock', 'fast_clock.c', dependencies: cc.find_library('dl'), build_by_default: false,
)
scale = executable(
  'scale',
  'crowd.c',
  'figures.c',
  'fleet.c',
  'history.c',
  'listings.c',
  'main.c',
  'nodes.c',
  'queue.c',
  'rig.c',
  'sample.c',
  'soak.c',
  c_args: '-DFAST_CLOCK_PATH="@0@"'.format(fast_clock.full_path()),
  dependencies: [daemon, store, threads],
  build_by_default: false,
)
alias_target('bench-scale', scale, fast_clock)
