store_sources += files(
  'export.c', 'export_declare.c', 'export_events.c', 'export_folder.c', 'export_hive.c',
  'export_parquet.c', 'export_sqlite.c', 'import.c', 'import_list.c', 'import_read.c',
)
