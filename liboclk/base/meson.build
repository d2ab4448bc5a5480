library_sources += files(
  'arena.c',
  'error.c',
  'text.c',
)
