store_tool_sources = files(
  'import.c',
  'main.c',
  'sacct_file.c',
)

executable('drover-store', store_tool_sources, dependencies: [accounts, store, commands], install: true)
