store_sources += files(
  'exact.c', 'functions.c', 'mistake.c', 'query.c', 'session.c', 'statement.c', 'text.c', 'token.c', 'value.c',
  'vtab/cursor.c', 'vtab/index.c', 'vtab/plan.c', 'vtab/range.c', 'vtab/table.c',
)
