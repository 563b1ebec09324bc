cli_sources = files(
  'impersonation.c',
  'input.c',
  'json_document.c',
  'options.c',
  'task_output.c',
  'terminal.c',
  'tool.c',
  'writer.c',
)

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: format),
  dependencies: format,
)
