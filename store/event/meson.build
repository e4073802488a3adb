store_sources += files(
  'flips.c', 'identity.c', 'logs.c', 'order.c', 'partitions.c', 'record.c', 'repeats.c',
  'watermark.c',
)
