store_sources += files(
  'order.c', 'partitions.c', 'record.c', 'repeats.c', 'watermark.c',
)
