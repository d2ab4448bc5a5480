library_sources += files(
  'matrix_units.c',
  'target.c',
)
