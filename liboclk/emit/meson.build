library_sources += files(
  'access.c',
  'convert.c',
  'emit.c',
  'expression.c',
  'memory.c',
  'operation.c',
  'placement.c',
  'program.c',
)
