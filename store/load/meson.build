store_sources += files(
  'load.c', 'rollback.c',
)
