project('dwctl', 'c', 'cpp', version: '1.1.0', meson_version: '>=1.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'werror=true',
                    'buildtype=release', 'b_asneeded=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wconversion', '-Wshadow', '-Wformat=2', language: 'c')
if get_option('b_lto')
  # The assembler then runs when a program is linked, and must still find the presets.
  add_project_arguments('-Wa,-I' + meson.current_source_dir() / 'store', language: ['c', 'cpp'])
  # gcc would clear and copy small structs by x86's `rep` instructions, which are slow to start.
  strategy = '-strategy=vector_loop:256:noalign,libcall:-1:noalign'
  # It would also pack their members into vectors by way of the stack, where the load then stalls.
  tuning = cc.get_supported_arguments('-mmemset' + strategy, '-mmemcpy' + strategy,
                                      '-fno-tree-slp-vectorize')
  add_project_arguments(tuning, language: ['c', 'cpp'])
  add_project_link_arguments(tuning, language: ['c', 'cpp'])
endif
public_include = include_directories('include')
libexec = get_option('prefix') / get_option('libexecdir')

subdir('store')
subdir('sched')
subdir('cli')

# The programs are defined here so that they land side by side, at the top of the build folder.
dwctl = executable('dwctl', cli_sources, c_args: cli_args, dependencies: [cli_archives, store_dep],
  install: true)
custom_target(input: 'sched/dwctl@.service', output: 'dwctl@.service', capture: true,
  command: ['sed', 's|=/usr/bin/|=' + get_option('prefix') / get_option('bindir') + '/|', '@INPUT@'],
  install: true, install_dir: 'lib/systemd/system')

# What is installed of the library shows its users no name but those of include/. For the archive
# that takes one object, linked beforehand, whose other symbols are made local.
store_shared = shared_library('dwstore', link_whole: store_static, dependencies: store_deps,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'store/exports.map',
  link_depends: 'store/exports.map', version: meson.project_version(), install: true)
store_linked = custom_target(input: store_static, output: 'dwstore-linked.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@',
            get_option('b_lto') ? ['-flto=auto', '-flinker-output=nolto-rel'] : [],
            '-Wl,--force-group-allocation,--whole-archive', '@INPUT@'])
store_object = custom_target(input: store_linked, output: 'dwstore.o',
  command: ['objcopy', '--wildcard', '--keep-global-symbol=dw_*', '@INPUT@', '@OUTPUT@'])
custom_target(input: store_object, output: 'libdwstore.a',
  command: ['ar', 'crsD', '@OUTPUT@', '@INPUT@'], install: true, install_dir: get_option('libdir'))
# The daemon is large enough to have names in common with the library's insides, so it uses that too.
dwsched = executable('dwsched', dwsched_sources, store_object, c_args: dwsched_c_args,
  include_directories: public_include, dependencies: [store_deps, dwsched_dependencies],
  link_language: 'cpp', install: true, install_dir: libexec)
# Flags, not Requires.private, with which even a user of the shared library needs every header.
import('pkgconfig').generate(store_shared, description: 'A data warehouse in one folder',
  libraries_private: ['-llmdb', '-lcjson', '-lnettle', '-lz', '-lsqlite3', '-lsimdjson', '-lcctz',
                      '-lcsv', '-lzstd', '-lstdc++', '-lm', '-pthread'])
# Debian's Python looks here whatever its version; under /usr/local it looks in a folder of its own.
python = import('python').find_installation('python3', required: false)
install_data('cli/python/dwstore.py',
  install_dir: get_option('prefix') == '/usr' or not python.found() ? 'lib/python3/dist-packages'
    : 'lib/python' + python.language_version() / 'dist-packages')
install_data('cli/spark/load.py', install_dir: get_option('datadir') / 'dwctl/spark')
install_headers('include/dwstore.h', 'include/dwsync.h')

manual = get_option('datadir') / 'doc/dwctl'
install_data('README.md', install_dir: manual)
install_subdir('docs', install_dir: manual)

if get_option('tests')
  subdir('tests')
endif
