unit_tests += files('backing_links.c', 'closer_batches.c')
