store_sources += files(
  'askers.c', 'check.c', 'daily.c', 'derived.c', 'ends.c', 'fold.c', 'fold_ahead.c', 'levels.c',
  'lookup_index.c', 'past.c', 'reads.c', 'recent.c', 'replay.c', 'restate.c', 'snapshot.c',
  'step.c', 'table.c', 'zipper.c',
)
