library_sources += files(
  'estimate.c',
  'evaluate.c',
  'fold.c',
  'generate.c',
  'reference.c',
  'runner.c',
  'sample.c',
  'statement.c',
  'storage.c',
  'table.c',
  'tally.c',
  'tape.c',
)
