store_sources += files('differences.c', 'follow.c', 'listing.c', 'merge.c', 'reading.c', 'spool.c', 'standing.c',
                       'sync.c', 'sync_table.c', 'transaction.c')
