library_sources += files(
  'arena.c',
  'deep.c',
  'error.c',
  'names.c',
  'number.c',
  host_machine.system() == 'windows' ? 'os_windows.c' : 'os_posix.c',
  'text.c',
)
