fs_sources += files('acts.c', 'ask.c', 'waiting.c', 'wire.c')
