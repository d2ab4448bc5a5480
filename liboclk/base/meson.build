library_sources += files(
  'arena.c',
  'error.c',
  'names.c',
  'number.c',
  'text.c',
)
