fs_sources += files('closer.c', 'keep.c', 'mutate.c', 'open.c', 'read.c', 'replace.c')
