helper_sources += files(
  'background.c',
  'behind.c',
  'fusemount.c',
  'janitor.c',
  'mount_point.c',
)
