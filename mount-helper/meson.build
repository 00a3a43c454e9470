# Lowest first: a folder includes only those before it. .ci/layers checks that.
helper_sources = []
subdir('util')
subdir('config')
subdir('log')
subdir('prompt')
subdir('restore')
subdir('network')
subdir('review')
subdir('sandbox')
subdir('agent')
subdir('supervisor')
subdir('launcher')
subdir('cli')

helper_uses = [fs_dep, event, http_parser, parsers, seccomp]
helper_lib = static_library('helper', helper_sources, dependencies: helper_uses)
helper_dep = declare_dependency(link_with: helper_lib, dependencies: helper_uses)

hedgefs_exe = executable('hedgefs', 'cli/main.c', dependencies: helper_dep, install: true)
