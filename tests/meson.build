cmocka = dependency('cmocka')
if is_windows
  # Its header declares Microsoft's dialect of printf() for its messages.
  cmocka = declare_dependency(dependencies: cmocka, compile_args: '-Wno-format')
endif
threads = dependency('threads')

# Each folder adds cmocka programs here, as name: sources. The suite 'host' has those that need no device.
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
  test(
    name,
    executable('test_' + name, sources, dependencies: [internal, cmocka, threads]),
    suite: emit_device[0] in sources or name == 'einsum' ? [] : 'host',
    timeout: 600,
  )
endforeach

# Programs that the Python tests drive.
executable('random_worker', 'random/host_call.c', 'random/worker.c', dependencies: command_support)
executable('reference', 'interpret/reference.c', dependencies: command_support)
