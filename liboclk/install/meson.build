# What applications link: a shared and a static library, which both export only the oclk_ functions.

exports = {}
if is_windows
  headers = []
  foreach name : ['arg', 'builder', 'inspect', 'oclk', 'ops', 'tune', 'types']
    headers += files('../include/oclk' / name + '.h')
  endforeach
  exports = {
    'vs_module_defs': custom_target(
      input: headers,
      output: 'oclk.def',
      command: [find_program('exports.py'), '@OUTPUT@', 'liboclk-1.dll', '@INPUT@'],
      install: true,
      install_dir: get_option('libdir'),
    ),
  }
endif

shared = shared_library(
  'oclk',
  kwargs: exports,
  link_whole: internal_library,
  dependencies: [opencl, private_dependencies],
  version: meson.project_version(),
  soversion: 1,
  install: true,
)

# Hidden symbols of an archive still clash with an application's. So where the toolchain can, the objects are linked
# into one, in which those symbols are then made local.
objcopy = find_program('objcopy', required: false)
can_localize = (
  objcopy.found()
  and cc.get_linker_id() in ['ld.bfd', 'ld.gold', 'ld.lld', 'ld.mold']
  and not is_windows
  and not get_option('b_lto')
)
if can_localize
  prelinked = custom_target(
    input: internal_library,
    output: 'prelinked.o',
    command: [cc.cmd_array(), '-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
  )
  localized = custom_target(
    input: prelinked,
    output: 'oclk.o',
    command: [objcopy, '--localize-hidden', '@INPUT@', '@OUTPUT@'],
  )
  static = static_library('oclk', localized, link_language: 'c', install: true)
else
  static = static_library('oclk', objects: internal_library.extract_all_objects(recursive: true), install: true)
endif

install_subdir('../include/oclk', install_dir: get_option('includedir'))

import('pkgconfig').generate(
  name: 'oclk',
  description: 'Kernels in index notation, compiled and tuned for OpenCL devices',
  libraries: ['-L${libdir}', '-loclk', is_macos ? '-Wl,-framework,OpenCL' : []],
  requires: is_macos ? [] : 'OpenCL',
  requires_private: ['jansson', 'libxxhash'],
  libraries_private: is_windows ? [] : ['-pthread', '-lm'],
)

from_lib = {}
foreach name, folder : {'include': 'includedir', 'shared': is_windows ? 'bindir' : 'libdir'}
  relative = run_command(
    find_program('python3'),
    '-c',
    'import os, sys; print(os.path.relpath(*sys.argv[1:]).replace(os.sep, "/"))',
    get_option('prefix') / get_option(folder),
    get_option('prefix') / get_option('libdir'),
    check: true,
  )
  from_lib += {name: relative.stdout().strip()}
endforeach
foreach name : ['oclkConfig.cmake', 'oclkConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'SHARED': from_lib['shared'] / import('fs').name(shared.full_path()),
      'INCLUDE_FROM_LIB': from_lib['include'],
    },
    install_dir: get_option('libdir') / 'cmake' / 'oclk',
  )
endforeach

oclk_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? static : shared,
  include_directories: public_includes,
  dependencies: get_option('default_library') == 'static' ? [opencl, private_dependencies] : opencl,
)
meson.override_dependency('oclk', oclk_dep)
