subdir('command')
oclk_command = executable('oclk', command_sources, dependencies: command_support, install: true)

subdir('bench')
bench_program = executable(
  'oclk-bench',
  bench_sources,
  c_args: '-DPEERS_SCRIPT="@0@"'.format(meson.current_source_dir() / 'bench' / 'peers.py'),
  dependencies: [command_support, dependency('dl')],
)
