unit_tests += files(
  'address_classes.c',
  'host_rules.c',
  'inspection.c',
  'proxy_choice.c',
  'relay_bounds.c',
)
