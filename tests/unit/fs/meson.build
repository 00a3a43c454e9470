unit_tests += files('backing_links.c', 'deferred_closes.c', 'event_batches.c')
