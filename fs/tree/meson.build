fs_sources += files('freshness.c', 'handle.c', 'node.c', 'place.c', 'query.c', 'table.c', 'tree.c')
