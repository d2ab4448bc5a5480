# What the benchmark and the tests share with the command.
command_library = static_library(
  'oclk_command',
  'channel.c',
  'command.c',
  'einsum.c',
  'files.c',
  'npy.c',
  'pinning.c',
  'problem.c',
  'results.c',
  'session.c',
  'source.c',
  'values.c',
  'work.c',
  dependencies: internal,
)
command_support = declare_dependency(link_with: command_library, dependencies: internal)

command_sources = files(
  'bench.c',
  'cache.c',
  'check.c',
  'compile.c',
  'devices.c',
  'drawing.c',
  'emit.c',
  'main.c',
  'profile.c',
  'run.c',
  'tune.c',
  'tune_report.c',
  'worker.c',
  'worker_main.c',
  'workload.c',
)
