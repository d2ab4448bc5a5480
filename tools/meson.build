subdir('command')
oclk_command = executable('oclk', command_sources, dependencies: command_support, install: true)

subdir('bench')
bench_program = executable('oclk-bench', bench_sources, dependencies: [command_support, dependency('dl')])
