library_sources += files(
  'lay_out_stages.c',
)
