library_sources += files(
  'compile.c',
  'scratch.c',
)
