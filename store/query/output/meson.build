store_sources += files(
  'aligned.c', 'arrow.c', 'batch.c', 'delimited.c', 'format.c', 'parquet.c', 'parquet_column.c',
  'visible.c', 'widen.c', 'write.c', 'xlsx.c', 'zip.c',
)
