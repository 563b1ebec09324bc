accounts_sources = files(
  'edit.c',
  'fair_share.c',
  'ledger.c',
  'listing.c',
  'registry.c',
  'rules.c',
  'selector.c',
)

accounts = declare_dependency(
  link_with: static_library('accounts', accounts_sources, dependencies: config),
  dependencies: config,
)
