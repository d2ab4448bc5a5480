library_sources += files(
  'divided.c',
  'flatten.c',
  'folds.c',
  'fuse.c',
  'hazards.c',
  'import.c',
  'pin.c',
  'short_axis.c',
  'updates.c',
)
