store_sources += files(
  'convert.c', 'exact.c', 'functions.c', 'index.c', 'plan.c', 'query.c', 'range.c', 'statement.c',
  'table.c', 'token.c',
)
