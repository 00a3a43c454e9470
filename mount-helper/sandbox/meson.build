# Process 1 of the sandbox travels inside hedgefs as an array of bytes. It runs where only the C
# library is sure to be, so it is never instrumented.
plain = cc.get_supported_arguments('-fno-sanitize=all')
sandbox_init = executable(
  'hedgefs-init',
  files('init/connections.c', 'init/init.c', 'init/saves.c', 'init/start.c', '../util/message.c'),
  include_directories: top,
  c_args: plain,
  link_args: plain + ['-s'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
helper_sources += custom_target(
  'init_image',
  input: sandbox_init,
  output: 'init_image.inc',
  command: [find_program('init/bytes.sh'), '@INPUT@'],
  capture: true,
)

helper_sources += files(
  'bubblewrap.c',
  'caches.c',
  'cgroup.c',
  'devices.c',
  'environment.c',
  'filter.c',
  'formats/ini.c',
  'formats/judge.c',
  'formats/lines.c',
  'formats/maven.c',
  'formats/yaml.c',
  'git_settings.c',
  'hints.c',
  'home.c',
  'installs.c',
  'leftovers.c',
  'mount_plan.c',
  'mounts.c',
  'namespaces.c',
  'outdated.c',
  'remedy.c',
  'repository_hints.c',
  'rootfs.c',
  'sandbox.c',
  'settings.c',
  'stdio/excerpt.c',
  'stdio/relay.c',
  'stdio/screen.c',
  'stdio/streams.c',
  'stdio/terminal.c',
  'trusted.c',
)
