store_sources += files(
  'canal.c', 'debezium.c', 'debezium_values.c', 'dialect.c', 'draft/guess.c', 'draft/infer.c',
  'draft/survey.c', 'fields.c', 'folder.c', 'format.c', 'input.c', 'maxwell.c', 'reader.c',
  'text_stream.c',
)
