dwsched_sources += files('captures.c', 'catalog.c', 'command.c', 'draft.c', 'input.c', 'notes.c',
                         'reading.c', 'stream.c', 'upstream.c')
dwsched_dependencies += dependency('libxxhash')
