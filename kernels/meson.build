# Every kernel in these files is a standard kernel, under its own name, unless that starts with `released_`.
standard_kernel_files = files(
  'convolve.oclk',
  'gemm.oclk',
  'map.oclk',
  'reduce.oclk',
  'scan.oclk',
  'scatter.oclk',
  'vector.oclk',
)

library_sources += custom_target(
  input: standard_kernel_files,
  output: 'standard_table.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
library_sources += files(
  'arrays.c',
  'blas.c',
  'caller.c',
  'convolve.c',
  'einsum.c',
  'fold.c',
  'integer_bins.c',
  'op.c',
  'standard.c',
)
