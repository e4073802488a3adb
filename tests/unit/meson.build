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
