fs_sources += files()
