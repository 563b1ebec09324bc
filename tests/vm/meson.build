# The tests that depend on how cgroups are mounted, once on each layout.
foreach layout : ['v2', 'container', 'v1']
  test(
    'cgroup-' + layout, files('run'),
    args: [
      layout, unit_programs['node/cgroup'], unit_programs['node/launch'],
      files('../node/containment.sh', '../node/binding.sh', '../node/devices.sh'),
      files('../shepherd/process-limit.sh'),
    ],
    protocol: 'tap', suite: 'vm', timeout: 900, is_parallel: false,
  )
endforeach

test(
  'systemd', files('run'), args: ['systemd', files('units')],
  protocol: 'tap', suite: 'vm', timeout: 900, is_parallel: false,
)
