library_sources += files(
  'bind_width.c',
  'coalesce.c',
  'coalesce_merge.c',
  'coalesce_widths.c',
  'lay_out_stages.c',
  'lower_accesses.c',
  'passes.c',
  'pattern.c',
  'remove_dead.c',
  'simplify.c',
  'unroll.c',
)
