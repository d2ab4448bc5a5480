library_sources += files(
  'compile.c',
)
