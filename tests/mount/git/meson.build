mount_tests += files('git_descriptors.c')
