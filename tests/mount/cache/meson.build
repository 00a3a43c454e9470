mount_tests += files('host_changes.c', 'request_budget.c')
