library_sources += files(
  'divided.c',
  'flatten.c',
  'folds.c',
  'fuse.c',
  'guards.c',
  'hazards.c',
  'import.c',
  'pin.c',
  'scans.c',
  'short_axis.c',
  'updates.c',
  'wide_updates.c',
)
