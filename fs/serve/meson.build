fs_sources += files('counts.c', 'pool.c', 'session.c')
