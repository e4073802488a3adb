# libFuzzer comes with clang: tests/fuzz/run configures a build for it.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', 'binlog.c', 'main.c', 'pgoutput.c', 'readers.c', 'values.c', pgoutput_sources,
    include_directories: store_include, dependencies: [store_dep, binlog_dep],
    link_args: '-fsanitize=fuzzer')
endif
