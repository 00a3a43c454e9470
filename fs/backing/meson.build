fs_sources += files('mutate.c', 'open.c', 'read.c', 'replace.c')
