library_sources += files(
  'compile.c',
  'model.c',
  'partition.c',
  'scratch.c',
  'sharing.c',
)
