mount_tests += files('busy_changes.c', 'link_texts.c', 'link_trees.c', 'slow_escapes.c')
