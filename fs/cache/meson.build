fs_sources += files('notifier.c', 'prefetch.c', 'watcher.c')
