cmocka = dependency('cmocka')

# Each folder adds cmocka programs here, as name: sources.
unit_tests = {}
subdir('ir')
subdir('front')
subdir('interpret')
subdir('passes')
subdir('emit')
subdir('runtime')
subdir('schedule')
subdir('ops')

foreach name, sources : unit_tests
  test(name, executable('test_' + name, sources, dependencies: [internal, cmocka]), timeout: 600)
endforeach

# Programs that the Python tests drive.
executable('random_worker', 'random/host_call.c', 'random/worker.c', dependencies: command_support)
executable('reference', 'interpret/reference.c', dependencies: command_support)
