cmocka = dependency('cmocka', required: false, disabler: true)

foreach module : ['api', 'base', 'catalog', 'decide', 'definition', 'json', 'kv', 'migrate',
                  'output', 'query', 'reach', 'schedule',
                  'value', 'verify']
  name = 'test_' + module
  test(name, executable(name, name + '.c', include_directories: store_include,
    dependencies: [store_dep, cmocka]), suite: 'unit', timeout: 120)
endforeach

test('test_binlog', executable('test_binlog', 'test_binlog.c',
  dependencies: [store_dep, binlog_dep, cmocka]), suite: 'unit')

# What the test does not call is dropped, and needs no other source.
test('test_health', executable('test_health', 'test_health.c', '../../sched/http/health.c',
  '../../sched/log.c', '../../sched/monitor.c', store_object, include_directories: public_include,
  dependencies: [store_deps, dwsched_dependencies, cmocka, sched_http.found() ? [] : disabler()],
  c_args: '-ffunction-sections', link_args: '-Wl,--gc-sections,--wrap=dw_check',
  link_language: 'cpp'), suite: 'unit')
