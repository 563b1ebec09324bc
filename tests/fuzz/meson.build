fuzzers = declare_dependency(
  sources: files('commands.c', 'fuzz.c', 'model.c', 'wire.c'),
  dependencies: [pmi, commands],
  link_args: '-Wl,--wrap=getopt_long,--wrap=glob,--wrap=glob64,--wrap=host_file_read',
)
test(
  'fuzz-seeds', executable('replay', 'replay.c', dependencies: fuzzers, build_by_default: false),
  protocol: 'tap', suite: 'unit', timeout: 120,
)
# Only clang links this: see ./dev fuzz.
executable(
  'fuzzer', 'libfuzzer.c',
  dependencies: fuzzers, link_args: '-fsanitize=fuzzer', build_by_default: false,
)
