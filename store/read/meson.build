store_sources += files(
  'canal.c', 'debezium.c', 'debezium_values.c', 'dialect.c', 'draft/declared.c', 'draft/draft.c',
  'draft/guess.c', 'draft/infer.c', 'draft/survey.c', 'fields.c', 'folder.c', 'format.c', 'input.c',
  'maxwell.c', 'mysql_type.c', 'mysqldump/charset.c', 'mysqldump/dump.c', 'mysqldump/lexer.c',
  'mysqldump/statements.c', 'mysqldump/tables.c', 'mysqldump/values.c', 'reader.c', 'text_stream.c',
  'exported.c',
)
