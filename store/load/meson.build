store_sources += files(
  'compute.c', 'load.c', 'rollback.c',
)
