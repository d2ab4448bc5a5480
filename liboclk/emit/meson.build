library_sources += files(
  'access.c',
  'convert.c',
  'emit.c',
  'expression.c',
  'math.c',
  'math_double.c',
  'memory.c',
  'mma.c',
  'operation.c',
  'placement.c',
  'program.c',
  'sub_group.c',
)
