unit_tests += files('journal_format.c')
