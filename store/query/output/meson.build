store_sources += files(
  'aligned.c', 'delimited.c', 'format.c', 'visible.c', 'write.c',
)
