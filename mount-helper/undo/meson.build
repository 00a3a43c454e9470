helper_sources += files(
  'archive.c',
  'checkpoint.c',
  'diff.c',
  'patch.c',
  'progress.c',
  'recording.c',
  'rewinder.c',
  'scratch.c',
  'turns.c',
  'undo.c',
)
