fs_sources += files('keep.c', 'mutate.c', 'open.c', 'read.c', 'replace.c')
