helper_sources += files(
  'commands.c',
  'help.c',
  'options.c',
)
