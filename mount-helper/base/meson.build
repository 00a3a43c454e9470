helper_sources += files(
  'list.c',
  'place.c',
  'process.c',
  'say.c',
)
