unit_tests += files('backing_links.c')
