sched_mysql = dependency('libmariadb', required: get_option('mysql'))
sched_zstd = dependency('libzstd', required: get_option('mysql'))

binlog_sources = files('binlog.c', 'charset.c', 'column.c', 'json.c', 'layout.c',
                       'mapped.c', 'position.c', 'query.c', 'rows.c', 'shortest.cpp',
                       'statement.c', 'value.c')
binlog_dependencies = [sched_zstd, dependency('zlib'), dependency('nettle')]

if sched_mysql.found() and sched_zstd.found()
  dwsched_sources += [binlog_sources, files('connection.c', 'driver.c', 'settings.c', 'snapshot.c',
                                            'stream.c', 'tables.c', 'url.c')]
  dwsched_dependencies += [binlog_dependencies, sched_mysql]
  dwsched_c_args += '-DWITH_MYSQL'
endif

# The decoder touches no network, and is also built into its tests.
binlog_dep = declare_dependency(
  sources: [binlog_sources, files('../../log.c', '../upstream/bytes.c', '../upstream/catalog.c')],
  include_directories: '../..', dependencies: [binlog_dependencies, dependency('libuv')])
