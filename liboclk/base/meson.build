library_sources += files(
  'arena.c',
  'deep.c',
  'error.c',
  'names.c',
  'number.c',
  'text.c',
)
