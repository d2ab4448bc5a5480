unit_tests += {'hashes': files('hashes.c')}

if cc.has_header('dlpack/dlpack.h')
  test('dlpack', executable('test_dlpack', 'dlpack.c', dependencies: runtime_fixture), timeout: 600)
endif
