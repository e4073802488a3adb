store_sources += files(
  'arena.c', 'buf.c', 'calendar.c', 'day.c', 'error.c', 'folder.c', 'json.cpp', 'json_text.c',
  'pipeline.c', 'request.c', 'sorter.c', 'suggest.c', 'thread.c', 'zone.cpp',
)
