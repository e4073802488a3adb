store_sources += files(
  'check.c', 'directory.c', 'discard.c', 'entry.c', 'env.c', 'names.c', 'part.c', 'presence.c',
  'readers.c', 'txn.c', 'view.c', 'write_lock.c', 'writeback.c',
)
