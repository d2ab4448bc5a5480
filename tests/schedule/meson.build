test('huge', executable('test_huge', 'huge.c', dependencies: runtime_fixture), timeout: 600)

# test_contract_gpu.py runs this under Oclgrind.
executable('test_matrix_check', 'matrix_check.c', dependencies: runtime_fixture)
