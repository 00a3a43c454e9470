mount_tests += files('view_locks.c')
