project(
  'oclk',
  'c',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-Wconversion', '-D_XOPEN_SOURCE=700', '-DCL_TARGET_OPENCL_VERSION=120', language: 'c')
# Enumerators serve as constants, also in floating-point expressions.
add_project_arguments(cc.get_supported_arguments('-Wno-enum-float-conversion'), language: 'c')
# The interpreter and the constant folder must round as the language says, whatever the host compiler prefers.
add_project_arguments('-ffp-contract=off', language: 'c')
add_project_arguments('-DOCLK_VERSION_TEXT="@0@"'.format(meson.project_version()), language: 'c')

is_windows = host_machine.system() == 'windows'
is_macos = host_machine.system() == 'darwin'
if is_windows
  add_project_arguments('-D_WIN32_WINNT=0x0a00', '-D__USE_MINGW_ANSI_STDIO=1', language: 'c')
  # MinGW's isnan() and its like mention their argument as a float, in a branch that is not taken.
  add_project_arguments('-Wno-float-conversion', language: 'c')
  add_project_link_arguments('-static-libgcc', language: 'c')
elif is_macos
  add_project_arguments('-DCL_SILENCE_DEPRECATION', language: 'c')
endif

opencl = is_macos ? dependency('appleframeworks', modules: 'OpenCL') : dependency('OpenCL')
private_dependencies = [
  dependency('jansson'),
  dependency('libxxhash'),
  is_windows ? declare_dependency() : dependency('threads'),
  cc.find_library('m', required: false),
]

library_sources = []
subdir('liboclk')
subdir('kernels')
subdir('autotune')

# The command and the tests link this, since they reach past the public interface.
internal_library = static_library(
  'oclk_internal',
  library_sources,
  include_directories: private_includes,
  dependencies: [opencl, private_dependencies],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal = declare_dependency(
  link_with: internal_library,
  include_directories: private_includes,
  dependencies: [opencl, private_dependencies],
)

if get_option('python')
  subdir('tools/python')
  subdir_done()
endif

documents = get_option('datadir') / 'doc' / 'oclk'
subdir('liboclk/install')
subdir('tools')
install_data('README.md', 'LICENSE', install_dir: documents)
install_subdir('docs', install_dir: documents)
if get_option('tests') and not meson.is_subproject()
  subdir('tests')
endif
