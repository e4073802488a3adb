store_sources += files(
  'check.c',
  'daily.c', 'derived.c', 'past.c', 'reads.c', 'ends.c', 'fold.c', 'lookup_index.c', 'recent.c', 'replay.c', 'restate.c',
  'snapshot.c', 'step.c', 'table.c', 'zipper.c',
)
