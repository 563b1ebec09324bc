# Each finds the last release in build/released/bin: see `./dev build --released`.
foreach name : ['sqlite', 'postgres']
  test(
    'upgrade-' + name, runner, args: files(name + '.sh'),
    protocol: 'tap', suite: 'upgrade', timeout: 600,
  )
endforeach
