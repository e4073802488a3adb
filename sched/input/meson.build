dwsched_sources += files('inputs.c', 'writer.c')

subdir('files')
subdir('kafka')
subdir('mysql')
subdir('postgresql')
subdir('upstream')
