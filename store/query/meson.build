store_sources += files(
  'answer.c', 'calendar.c', 'describe.c', 'diff.c', 'diff_file.c', 'diff_rows.c',
  'get.c', 'key_batch.c', 'keys.c', 'lookup.c', 'scan.c', 'scan_check.c',
  'scan_rows.c', 'schedule.c', 'shown.c', 'status.c',
)
subdir('output')
subdir('sql')
