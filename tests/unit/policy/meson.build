unit_tests += files('policy_rules.c')
