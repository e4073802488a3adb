dwsched_sources += custom_target('page.c', input: 'page.html', output: 'page.c', depfile: 'page.d',
  command: [find_program('python3'), files('embed.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@'])
