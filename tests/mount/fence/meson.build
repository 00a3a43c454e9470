mount_tests += files(
  'file_calls.c',
  'hard_links.c',
  'inward_links.c',
  'large_trees.c',
  'operation_needs.c',
  'outside_paths.c',
  'renames.c',
  'rule_reach.c',
  'stubs.c',
  'visibility.c',
)
