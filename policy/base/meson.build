base_sources = files('path.c', 'problem.c', 'text.c')
