dwsched_sources += files('bytes.c', 'captures.c', 'catalog.c', 'command.c', 'draft.c', 'input.c',
                         'notes.c', 'reading.c', 'stream.c', 'upstream.c', 'watch.c')
dwsched_dependencies += [dependency('libxxhash'), dependency('nettle'), dependency('zlib')]
