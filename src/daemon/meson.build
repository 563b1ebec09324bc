# Commands need only the key's file, and must load neither an event loop nor cryptography.
key = declare_dependency(
  link_with: static_library('key', 'key.c', dependencies: base),
  dependencies: base,
)

daemon_sources = files(
  'address.c',
  'awake_clock.c',
  'channel.c',
  'daemon.c',
  'fair_queue.c',
  'keyring.c',
  'protocol.c',
  'quota.c',
  'request_kind.c',
  'tls.c',
)

daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: [key, process, libevent, openssl]),
  dependencies: [key, process, libevent, openssl],
)
