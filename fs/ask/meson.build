fs_sources += files('acts.c', 'ask.c', 'wire.c')
