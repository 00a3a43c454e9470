mount_tests += files('link_trees.c')
