sched_http = dependency('libmicrohttpd', required: get_option('http'))
if sched_http.found()
  dwsched_sources += files('api.c', 'http.c', 'listen.c', 'metrics.c')
  dwsched_sources += custom_target('page.c', input: 'page.html', output: 'page.c',
    command: [find_program('python3'), files('embed.py'), '@INPUT@', '@OUTPUT@'])
  dwsched_dependencies += [sched_http, dependency('nettle')]
else
  dwsched_sources += files('no_http.c')
endif
