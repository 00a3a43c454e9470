helper_sources += files(
  'background.c',
  'fusemount.c',
  'janitor.c',
  'mount_point.c',
)
