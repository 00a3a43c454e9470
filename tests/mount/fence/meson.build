mount_tests += files(
  'hard_links.c',
  'inward_links.c',
  'large_trees.c',
  'operation_needs.c',
  'outside_paths.c',
  'renames.c',
  'rule_reach.c',
  'visibility.c',
)
