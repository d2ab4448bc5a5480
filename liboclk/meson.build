public_includes = include_directories('include')
private_includes = [public_includes, include_directories('.', '..')]

subdir('base')
subdir('ir')
subdir('front')
subdir('interpret')
subdir('schedule')
subdir('passes')
subdir('emit')
subdir('runtime')
