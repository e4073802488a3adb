store_sources += files(
  'check.c', 'directory.c', 'entry.c', 'env.c', 'names.c', 'part.c', 'txn.c', 'write_lock.c',
  'writeback.c',
)
