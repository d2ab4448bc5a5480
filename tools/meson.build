subdir('command')
oclk_command = executable('oclk', command_sources, dependencies: command_support, install: true)
configure_file(
  input: 'command/oclk.1.in',
  output: 'oclk.1',
  configuration: {'VERSION': meson.project_version(), 'DOCS': get_option('prefix') / documents},
  install_dir: get_option('mandir') / 'man1',
)

if meson.is_subproject()
  subdir_done()
endif

# It loads its peers, and measures processes, in Linux's ways.
if host_machine.system() == 'linux'
  subdir('bench')
  bench_program = executable(
    'oclk-bench',
    bench_sources,
    c_args: '-DBENCH_FOLDER="@0@"'.format(meson.current_source_dir() / 'bench'),
    dependencies: [command_support, dependency('dl')],
  )
  executable('hopper-probe', 'hopper_probe.c', dependencies: opencl)
endif

subdir('examples')
