helper_sources = files(
  'background.c',
  'channel.c',
  'check.c',
  'commands.c',
  'daemon.c',
  'explain.c',
  'fstab.c',
  'fusemount.c',
  'help.c',
  'host.c',
  'import.c',
  'init.c',
  'janitor.c',
  'layers.c',
  'list.c',
  'lookout.c',
  'mount.c',
  'mount_point.c',
  'options.c',
  'place.c',
  'prefetcher.c',
  'process.c',
  'reload.c',
  'rules.c',
  'rules_file.c',
  'say.c',
  'self_guard.c',
  'server.c',
  'services.c',
  'site.c',
  'snapshot.c',
  'sources.c',
  'tracked.c',
  'trust.c',
  'trust_record.c',
  'unmount.c',
  'wall.c',
  'workspace.c',
)
subdir('observe')
subdir('sandbox')
subdir('undo')

helper_lib = static_library('helper', helper_sources, dependencies: [fs_dep, seccomp])
helper_dep = declare_dependency(link_with: helper_lib, dependencies: [fs_dep, seccomp])

hedgefs_exe = executable('hedgefs', 'main.c', dependencies: helper_dep, install: true)
