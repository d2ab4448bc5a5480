library_sources += files(
  'group.c',
  'group_walk.c',
  'kernel.c',
  'layout.c',
)
