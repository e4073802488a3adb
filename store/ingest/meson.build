store_sources += files(
  'batch.c', 'encode.c', 'feed.c', 'files.c', 'ingest.c', 'live.c', 'mapping.c', 'rejects.c',
  'reroute.c', 'resume.c', 'retract.c', 'sequence.c', 'source.c',
)
