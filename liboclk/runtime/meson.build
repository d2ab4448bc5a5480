library_sources += files(
  'arg.c',
)
