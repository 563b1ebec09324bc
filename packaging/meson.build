# systemd looks beneath lib on every platform, whatever libdir is.
paths = {'bindir': get_option('prefix') / get_option('bindir')}
foreach unit : ['drover-agent', 'drover-controller', 'drover-jobs']
  configure_file(
    input: unit + '.service.in', output: '@BASENAME@', configuration: paths,
    install_dir: 'lib/systemd/system',
  )
endforeach
install_data('sysusers.conf', rename: 'drover.conf', install_dir: 'lib/sysusers.d')
install_data('tmpfiles.conf', rename: 'drover.conf', install_dir: 'lib/tmpfiles.d')
install_subdir(
  '../docs', install_dir: get_option('datadir') / 'doc/drover', strip_directory: true,
)
if meson.can_run_host_binaries()
  meson.add_install_script('help-install', get_option('bindir'), get_option('datadir'))
endif
