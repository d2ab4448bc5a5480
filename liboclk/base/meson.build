library_sources += files(
  'arena.c',
  'error.c',
  'number.c',
  'text.c',
)
