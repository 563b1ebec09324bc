format_sources = files(
  'cell.c',
  'field.c',
  'json_record.c',
  'ordering.c',
  'record.c',
  'sacct_reader.c',
  'table.c',
  'table_parse.c',
)

format = declare_dependency(
  link_with: static_library('format', format_sources, dependencies: client),
  dependencies: client,
)
