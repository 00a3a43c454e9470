helper_sources += files(
  'flags.c',
  'host.c',
  'layers.c',
  'rules.c',
  'rules_file.c',
  'self_guard.c',
  'site.c',
  'snapshot.c',
  'sources.c',
  'tracked.c',
  'trust_record.c',
  'workspace.c',
)
