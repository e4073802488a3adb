sched_http = dependency('libmicrohttpd', required: get_option('http'))
if sched_http.found()
  dwsched_sources += files('answer.c', 'health.c', 'http.c', 'listen.c', 'metrics.c', 'query.c',
                           'request.c', 'routes.c')
  dwsched_dependencies += [sched_http, dependency('nettle')]
  subdir('page')
else
  dwsched_sources += files('no_http.c')
endif
