mount_tests += files('forked_descriptors.c', 'private_home.c', 'seccomp_filter.c')
