runtime_fixture = declare_dependency(link_with: static_library('runtime_fixture', 'fixture.c', dependencies: [internal, cmocka]))

unit_tests += {'overlap': files('overlap.c')}

foreach name : ['arguments', 'binaries', 'devices', 'gemm_traps', 'plans']
  test(name, executable('test_' + name, name + '.c', dependencies: [runtime_fixture, internal, cmocka]), timeout: 600)
endforeach
