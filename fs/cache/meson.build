fs_sources += files('notifier.c', 'watcher.c')
