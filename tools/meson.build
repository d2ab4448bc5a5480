subdir('command')
oclk_command = executable('oclk', command_sources, dependencies: command_support, install: true, build_by_default: false)

subdir('bench')
bench_program = executable('oclk-bench', bench_sources, dependencies: [command_support, dependency('dl')], build_by_default: false)
