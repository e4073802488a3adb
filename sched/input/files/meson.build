dwsched_sources += files('discover.c', 'file_set.c', 'follow.c', 'tail.c')
dwsched_dependencies += [dependency('libxxhash'), dependency('zlib')]
