library_sources += files(
  'kernel.c',
)
