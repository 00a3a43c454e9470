mount_tests += files('private_home.c', 'seccomp_filter.c')
