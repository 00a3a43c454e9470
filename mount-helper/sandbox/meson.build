helper_sources += files()
