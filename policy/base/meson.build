base_sources = files('list.c', 'path.c', 'problem.c', 'text.c')
