random_lib = static_library(
  'random',
  files('calls.c', 'campaign.c', 'step.c', 'world.c'),
  dependencies: harness_dep,
)
mount_tests += files('differential.c', 'invariants.c')
