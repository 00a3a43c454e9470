subdir('base')

policy_lib = static_library(
  'policy',
  base_sources,
  include_directories: top,
  dependencies: [inih, json],
)
policy_dep = declare_dependency(
  link_with: policy_lib,
  include_directories: top,
  dependencies: [inih, json],
)
