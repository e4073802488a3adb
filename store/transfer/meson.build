store_sources += files(
  'export.c', 'export_declare.c', 'import.c', 'import_list.c', 'import_read.c',
)
