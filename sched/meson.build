dwsched_sources = files('child.c', 'decide.c', 'log.c', 'main.c', 'monitor.c', 'options.c',
                        'schedule.c')
dwsched_dependencies = [
  declare_dependency(include_directories: '.'),
  dependency('libuv'), dependency('threads'), dependency('libcjson'),
]
dwsched_c_args = []

subdir('input')
subdir('http')
