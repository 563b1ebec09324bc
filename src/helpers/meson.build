executable('drover-anchor', 'anchor.c', install: true)
executable('drover-copy', 'copy.c', dependencies: model, install: true)
executable(
  'drover-hook', 'hook_main.c', 'hook_programs.c',
  dependencies: [node, link_local],
  install: true,
)
if lua.found()
  executable(
    'drover-lua', 'lua_job_fields.c', 'lua_library.c', 'lua_main.c', 'lua_record.c',
    'lua_site_fields.c',
    dependencies: [link_local, lua, node],
    install: true,
  )
endif
executable(
  'drover-gpu', 'amdgpu.c', 'gpu.c', 'nvml.c',
  dependencies: [model, cc.find_library('dl')],
  install: true,
)
executable('drover-probe', 'probe.c', dependencies: [proto, hwloc], install: true)

mpi_host = declare_dependency(
  link_with: static_library('mpi-host', 'mpi_host.c', dependencies: link_local),
  dependencies: link_local,
)

pmi = declare_dependency(
  link_with: static_library(
    'pmi', 'pmi_commands.c', 'pmi_greeting.c', 'pmi_mapping.c', 'pmi_server.c', 'pmi_wire.c',
    dependencies: model,
  ),
  dependencies: model,
)
executable('drover-pmi', 'pmi_main.c', dependencies: [mpi_host, pmi], install: true)

if pmix.found()
  executable(
    'drover-pmix', 'pmix_exchange.c', 'pmix_job.c', 'pmix_listener.c', 'pmix_main.c',
    dependencies: [mpi_host, pmix, threads],
    install_rpath: pmix.get_variable('libdir'),
    install: true,
  )
endif
