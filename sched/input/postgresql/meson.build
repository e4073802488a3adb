sched_postgresql = dependency('libpq', required: get_option('postgresql'))

pgoutput_sources = files('pgoutput.c', 'value.c')

if sched_postgresql.found()
  dwsched_sources += [pgoutput_sources, files('connection.c', 'driver.c', 'publication.c',
                                              'settings.c', 'slot.c', 'snapshot.c', 'stream.c',
                                              'tables.c')]
  dwsched_dependencies += [sched_postgresql, dependency('nettle')]
  dwsched_c_args += '-DWITH_POSTGRESQL'
endif
