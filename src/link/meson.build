# Commands and shepherds link only this part, which needs no event loop and no cryptography.
link_local = declare_dependency(
  link_with: static_library(
    'link-local', 'descriptors.c', 'frame.c', 'key.c', 'local.c', 'log.c', 'pid_file.c', 'session.c', 'tunnels.c', 'wire.c',
    dependencies: model,
  ),
  dependencies: model,
)

link_libraries = [link_local, libevent, openssl]
link = declare_dependency(
  link_with: static_library(
    'link', 'address.c', 'awake.c', 'channel.c', 'daemon.c', 'fair_queue.c', 'keyring.c', 'protocol.c', 'quota.c', 'request_kind.c', 'tls.c',
    dependencies: link_libraries,
  ),
  dependencies: link_libraries,
)
