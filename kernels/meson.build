# Every kernel in these files is a standard kernel, under its own name, unless that starts with `_` or `released_`.
standard_kernel_files = files(
  'convolve.oclk',
  'gemm.oclk',
  'level1.oclk',
  'map.oclk',
  'network.oclk',
  'products.oclk',
  'random.oclk',
  'reduce.oclk',
  'scan.oclk',
  'scatter.oclk',
  'small_solvers.oclk',
  'solvers.oclk',
  'sort.oclk',
  'vector.oclk',
)

library_sources += custom_target(
  input: standard_kernel_files,
  output: 'standard_table.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
library_sources += files(
  'arrays.c',
  'attention.c',
  'caller.c',
  'convolve.c',
  'einsum.c',
  'fold.c',
  'integer_bins.c',
  'level1.c',
  'op.c',
  'products.c',
  'random.c',
  'solvers.c',
  'sort.c',
  'standard.c',
  'views.c',
)
