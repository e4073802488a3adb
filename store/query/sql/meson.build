store_sources += files(
  'declare.c', 'exact.c', 'functions.c', 'join_text.c', 'mistake.c', 'query.c', 'quick.c', 'regexp.c', 'resolve.c',
  'right_join.c', 'series.c', 'session.c', 'statement.c', 'statistics.c', 'text.c', 'token.c', 'value.c',
  'vtab/cursor.c', 'vtab/index.c', 'vtab/plan.c', 'vtab/range.c', 'vtab/table.c',
)
