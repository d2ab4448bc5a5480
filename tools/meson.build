subdir('command')
oclk_command = executable('oclk', command_sources, dependencies: command_support, install: true, build_by_default: false)
