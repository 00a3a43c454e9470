unit_tests += files('lock_ranges.c', 'lock_sharing.c', 'lock_waiting.c')
