protoc = find_program('protoc-c')
schemas = [
  'accounts',
  'agent',
  'call',
  'config',
  'host',
  'hook',
  'job',
  'mpi',
  'node',
  'notification',
  'ruling',
  'shepherd',
  'stream',
  'tasks',
]

generated = []
generated_headers = []
foreach name : schemas
  target = custom_target(
    name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  generated += target
  generated_headers += target[1]
endforeach

proto = declare_dependency(
  link_with: static_library(
    'proto', 'copy.c', 'message.c', 'pack_fast.c', 'unpack_fast.c', generated,
    include_directories: source_root,
    dependencies: [glib, protobuf],
  ),
  sources: generated_headers,
  include_directories: source_root,
  dependencies: [glib, protobuf],
)
