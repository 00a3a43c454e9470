mount_tests += files()
