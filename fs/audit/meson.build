fs_sources += files(
  'audit.c',
  'fold.c',
  'jsonl.c',
  'keeper.c',
  'logfile.c',
  'record.c',
  'scribe.c',
  'tally.c',
)
