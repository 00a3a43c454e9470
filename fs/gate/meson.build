fs_sources += files(
  'fair_lock.c',
  'gate.c',
  'hardlinks.c',
  'move.c',
  'needs.c',
  'reads.c',
  'ruling.c',
  'scene.c',
  'trial.c',
)
