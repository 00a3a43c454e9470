helper_sources += files(
  'leases.c',
  'limits.c',
  'notices.c',
  'records.c',
  'sessions.c',
  'settler.c',
  'status.c',
  'supervisor.c',
  'traffic.c',
  'views.c',
)
