# These use only the installed interface.
example_dependencies = [oclk_dep, cc.find_library('m', required: false)]

executable('first', 'first.c', dependencies: example_dependencies)
executable('conjugate_gradient', 'conjugate_gradient.c', 'matrix_market.c', dependencies: example_dependencies)
executable('kmeans', 'kmeans.c', 'points.c', dependencies: example_dependencies)

mpi = dependency('mpi', language: 'c', required: false, include_type: 'system')
if mpi.found()
  executable('mpi_gemm', 'mpi_gemm.c', dependencies: [example_dependencies, mpi])
endif
