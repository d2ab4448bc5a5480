# The Python package, as pip builds it. It calls a private copy of the library through ctypes.
python = import('python').find_installation(pure: false)
package = python.get_install_dir() / 'oclk'
install_subdir('oclk', install_dir: python.get_install_dir(), exclude_directories: '__pycache__')

is_linux = host_machine.system() == 'linux'
shared_library(
  'oclk',
  name_prefix: 'lib',
  link_whole: internal_library,
  dependencies: [opencl, private_dependencies],
  link_args: is_linux ? '-Wl,-rpath,$ORIGIN' : [],
  install: true,
  install_dir: package,
)

# A wheel brings the two small libraries that this needs, so that it runs wherever there is a driver. Debian's static
# ones cannot be linked into a shared library.
if is_linux
  foreach name, file : {'jansson': 'libjansson.so.4', 'libxxhash': 'libxxhash.so.0'}
    custom_target(
      input: dependency(name).get_variable('libdir') / file,
      output: file,
      command: [python, '-c', 'import shutil, sys; shutil.copyfile(*sys.argv[1:])', '@INPUT@', '@OUTPUT@'],
      install: true,
      install_dir: package,
    )
  endforeach
endif
