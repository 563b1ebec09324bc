store_libraries = [config, openssl, sqlite]
postgres_sources = []
if libpq.found()
  # Its headers only: see libpq.h.
  store_libraries += [libpq.partial_dependency(compile_args: true), cc.find_library('dl')]
  postgres_sources = ['libpq.c', 'postgres.c']
endif

store_sources = files(
  'batch.c',
  'copy.c',
  'database.c',
  'document.c',
  'environments.c',
  'history.c',
  'lease.c',
  'lookup.c',
  'notifications.c',
  'outages.c',
  'owners.c',
  'page.c',
  'purge.c',
  'resizes.c',
  'schema.c',
  'sqlite.c',
  'statements.c',
  'submit_line.c',
  'transactions.c',
)

store = declare_dependency(
  link_with: static_library(
    'store', store_sources, postgres_sources,
    c_args: libpq.found() ? ['-DHAVE_POSTGRES'] : [],
    dependencies: store_libraries,
  ),
  dependencies: store_libraries,
)
