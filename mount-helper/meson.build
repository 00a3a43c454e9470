helper_sources = files('say.c')
subdir('observe')
subdir('sandbox')
subdir('undo')

helper_lib = static_library('helper', helper_sources, dependencies: [fs_dep, seccomp])
helper_dep = declare_dependency(link_with: helper_lib, dependencies: [fs_dep, seccomp])
