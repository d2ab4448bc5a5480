unit_tests += {'recipes': files('recipes.c')}

if cc.has_header('dlpack/dlpack.h')
  test('dlpack', executable('test_dlpack', 'dlpack.c', dependencies: runtime_fixture), timeout: 600)
endif
