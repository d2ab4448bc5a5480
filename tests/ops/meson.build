unit_tests += {'hashes': files('hashes.c')}

if cc.has_header('dlpack/dlpack.h')
  test('dlpack', executable('test_dlpack', 'dlpack.c', dependencies: runtime_fixture), timeout: 600)
endif

if host_machine.system() == 'linux'
  shared_module('blas_shim', 'blas_shim.c', dependencies: internal, override_options: 'b_sanitize=none')
endif
