runtime_fixture = declare_dependency(
  link_with: static_library('runtime_fixture', 'fixture.c', dependencies: [internal, cmocka]),
  dependencies: [internal, cmocka, threads],
)

unit_tests += {'overlap': files('overlap.c'), 'search': files('search.c')}

foreach name : ['arguments', 'binaries', 'contexts', 'devices', 'fold_traps', 'gemm_traps', 'plans', 'settings', 'sharing', 'threads']
  test(name, executable('test_' + name, name + '.c', dependencies: runtime_fixture), timeout: 600)
endforeach

if host_machine.system() == 'linux'
  dl = dependency('dl')
  failing = declare_dependency(
    sources: 'failing.c',
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free',
    dependencies: [runtime_fixture, dl],
  )
  test('faults', executable('test_faults', 'faults.c', dependencies: failing), timeout: 600)
  executable('endurance', 'endurance.c', dependencies: failing, build_by_default: false)
  foreach name : ['bad_driver', 'other_driver']
    shared_module(name, name + '.c', dependencies: [opencl, dl], override_options: 'b_sanitize=none')
  endforeach
endif
