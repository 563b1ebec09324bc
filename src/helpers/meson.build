executable('drover-anchor', 'anchor.c', install: true)
executable('drover-copy', 'copy.c', dependencies: model, install: true)
executable(
  'drover-hook', 'hook/main.c', 'hook/programs.c',
  dependencies: node,
  install: true,
)
if lua.found()
  executable(
    'drover-lua', 'lua/job_fields.c', 'lua/library.c', 'lua/main.c', 'lua/record.c',
    'lua/site_fields.c',
    dependencies: [config, lua, node],
    install: true,
  )
endif
executable(
  'drover-gpu', 'gpu/amdgpu.c', 'gpu/main.c', 'gpu/nvml.c',
  dependencies: [model, cc.find_library('dl')],
  install: true,
)
executable('drover-probe', 'probe.c', dependencies: [proto, hwloc], install: true)

mpi_host = declare_dependency(
  link_with: static_library('mpi-host', 'mpi_host.c', dependencies: process),
  dependencies: process,
)

pmi = declare_dependency(
  link_with: static_library(
    'pmi', 'pmi/commands.c', 'pmi/greeting.c', 'pmi/mapping.c', 'pmi/server.c', 'pmi/wire.c',
    dependencies: model,
  ),
  dependencies: model,
)
executable('drover-pmi', 'pmi/main.c', dependencies: [mpi_host, pmi], install: true)

if pmix.found()
  executable(
    'drover-pmix', 'pmix/exchange.c', 'pmix/job.c', 'pmix/listener.c', 'pmix/main.c',
    dependencies: [mpi_host, pmix, threads],
    install_rpath: pmix.get_variable('libdir'),
    install: true,
  )
endif
