helper_sources += files(
  'place.c',
  'process.c',
  'say.c',
)
