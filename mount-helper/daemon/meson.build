helper_sources += files(
  'channel.c',
  'daemon.c',
  'lookout.c',
  'prefetcher.c',
  'reload.c',
  'server.c',
  'services.c',
  'wall.c',
)
