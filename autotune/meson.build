library_sources += files(
  'explore.c',
  'job.c',
  'race.c',
  'harness.c',
  'search.c',
  'space.c',
  'store.c',
  'tune.c',
)
