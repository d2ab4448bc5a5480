bench_sources = files(
  'baseline.c',
  'cases.c',
  'compiler.c',
  'gemm.c',
  'main.c',
  'overhead.c',
  'peers.c',
  'race.c',
  'report.c',
  'startup.c',
  'tuner.c',
)
