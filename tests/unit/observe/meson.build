unit_tests += files('ask_acts.c', 'ask_client.c', 'log_format.c', 'log_writer.c')
