cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif
subdir('mount/harness')

# Each area adds its sources to these lists; a file is one test program.
unit_tests = []
mount_tests = []
foreach area : ['git', 'import', 'network', 'policy', 'undo']
  subdir('unit' / area)
endforeach
pure_tests = unit_tests  # no user's rights bear on these
unit_tests = []
foreach area : ['audit', 'fs', 'helper', 'locks']
  subdir('unit' / area)
endforeach
foreach area : ['cache', 'fence', 'git', 'locks', 'random', 'sandbox', 'undo', 'view']
  subdir('mount' / area)
endforeach
subdir('fuzz')

# The program under test: hedgefs itself, or when sanitized, with a hook that keeps the reports.
tested = hedgefs_exe
if get_option('b_sanitize') != 'none'
  tested = executable(
    'hedgefs',
    sanitizer_hook_source,
    objects: hedgefs_exe.extract_all_objects(recursive: true),
    dependencies: helper_dep,
    export_dynamic: true,
  )
endif

# A row for each file: its name, its suite, what to run, and 'once' or 'alone' if they apply.
test_files = []
foreach group : [
  [pure_tests, 'unit', ['once'], []],
  [unit_tests, 'unit', [], []],
  [mount_tests, 'mount', [], random_lib],
]
  foreach source : group[0]
    name = import('fs').stem(source)
    program = executable(name, source, dependencies: harness_dep, link_with: group[3])
    test_files += [[name, group[1], program, group[2]]]
  endforeach
endforeach

fuzzers = []
foreach build : fuzz_builds
  name = build[0]
  program = executable(
    name,
    build[1],
    dependencies: fuzz_dep,
    link_whole: fuzz_lib,
    link_args: build[2],
  )
  fuzzers += program
  test_files += fuzzing ? [] : [[name, 'unit', program, ['once']]]
endforeach
alias_target('fuzzers', fuzzers)

# tests/run configures anew when this list is out of date.
list_bats = find_program('runner/list-bats')
configure_file(command: list_bats, capture: true, output: 'bats-files')
foreach line : run_command(list_bats, check: true).stdout().strip().split('\n')
  words = line.split()
  test_files += [[words[0], 'e2e', meson.current_source_dir() / 'e2e' / words[0], words]]
endforeach

# These start first, so that no core is left waiting for one of them at the end.
slow_files = [
  'git_guard.bats',
  'install.bats',
  'invariants',
  'run_offline.bats',
  'shortages.bats',
  'undo_kills',
  'undo_model',
]

run_file = find_program('runner/run-file')
run_file_as_nobody = find_program('runner/run-file-as-nobody')
is_root = run_command('id', '-u', check: true).stdout().strip() == '0'
foreach file : test_files
  priority = file[0] in slow_files ? 2 : (file[1] == 'e2e').to_int()
  settings = {
    'args': [tested, file[2]],
    'protocol': 'tap',
    'timeout': 0,  # run-file has its own, and keeps the output
    'is_parallel': 'alone' not in file[3],
    'priority': 'alone' in file[3] ? -1 : priority,
  }
  test(file[0], run_file, suite: file[1], kwargs: settings)
  if is_root and 'once' not in file[3]
    test(file[0] + ' as nobody', run_file_as_nobody, suite: [file[1], 'nobody'], kwargs: settings)
  endif
endforeach
