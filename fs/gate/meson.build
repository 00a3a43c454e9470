fs_sources += files('gate.c', 'hardlinks.c', 'move.c', 'needs.c', 'scene.c', 'trial.c')
