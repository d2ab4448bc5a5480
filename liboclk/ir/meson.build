library_sources += files(
  'bind.c',
  'group.c',
  'group_walk.c',
  'kernel.c',
  'layout.c',
)
