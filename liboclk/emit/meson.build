library_sources += files(
  'access.c',
  'convert.c',
  'emit.c',
  'expression.c',
  'math.c',
  'memory.c',
  'mma.c',
  'operation.c',
  'placement.c',
  'program.c',
  'sub_group.c',
)
