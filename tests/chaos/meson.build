test(
  'chaos', runner, args: files('chaos.sh'),
  protocol: 'tap', suite: 'chaos', timeout: 600,
  depends: slow_clock, env: {'SLOW_CLOCK': slow_clock.full_path(), 'TEST_SECONDS': '500'},
)
