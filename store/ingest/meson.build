store_sources += files(
  'batch.c', 'census.c', 'convert.c', 'doubts.c', 'encode.c', 'feed.c', 'files.c', 'ingest.c',
  'inherit.c', 'live.c', 'mapping.c', 'reach.c', 'rejects.c', 'reroute.c', 'restore.c', 'resume.c',
  'retract.c', 'sequence.c', 'source.c', 'source_remove.c', 'whole.c',
)
