runtime_fixture = declare_dependency(
  link_with: static_library('runtime_fixture', 'fixture.c', dependencies: [internal, cmocka]),
  dependencies: [internal, cmocka],
)

unit_tests += {'overlap': files('overlap.c'), 'search': files('search.c')}

foreach name : ['arguments', 'binaries', 'devices', 'gemm_traps', 'plans', 'settings']
  test(name, executable('test_' + name, name + '.c', dependencies: runtime_fixture), timeout: 600)
endforeach

if host_machine.system() == 'linux'
  dl = dependency('dl')
  faults = executable(
    'test_faults',
    'faults.c',
    'failing.c',
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free',
    dependencies: [runtime_fixture, dl],
  )
  test('faults', faults, timeout: 600)
  shared_module('bad_driver', 'bad_driver.c', dependencies: [opencl, dl], override_options: 'b_sanitize=none')
endif
