mount_tests += files('undo_kills.c', 'undo_random.c')
