store_sources += files(
  'codec.c', 'key.c', 'list.c', 'mask.c', 'md5.c', 'moment.c', 'numeral.c', 'rows.c',
  'type_decimal.c', 'type_number.c', 'type_text.c', 'type_time.c', 'value.c', 'widen.c',
)
