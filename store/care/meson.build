store_sources += files(
  'copy.c', 'forget.c', 'parts.c', 'prune.c', 'verify.c', 'verify_deep.c', 'verify_events.c',
)
