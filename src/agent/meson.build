decisions = declare_dependency(
  link_with: static_library('decisions', 'decisions.c', dependencies: proto),
  dependencies: proto,
)

agent_sources = files(
  'attempt.c',
  'condition.c',
  'device_scan.c',
  'fork_server.c',
  'hooks.c',
  'host.c',
  'identity.c',
  'jobs_unit.c',
  'logins.c',
  'main.c',
  'relay.c',
  'user_cache.c',
  'worker.c',
  'net/background.c',
  'net/dialer.c',
  'net/uplink.c',
  'streams/connector.c',
  'streams/hop.c',
  'streams/peer_link.c',
  'streams/peers.c',
  'streams/streams.c',
  'streams/tree.c',
)

executable(
  'drover-agent', agent_sources,
  dependencies: [decisions, daemon, node, threads],
  install: true,
)
