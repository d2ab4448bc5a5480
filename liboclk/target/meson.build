library_sources += files(
  'target.c',
)
