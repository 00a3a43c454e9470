cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each area adds its sources to these lists; a file is one test program.
unit_tests = []
mount_tests = []
foreach area : ['fs', 'git', 'helper', 'locks', 'observe', 'policy', 'undo']
  subdir('unit' / area)
endforeach
foreach area : ['cache', 'git', 'locks', 'observe', 'sandbox', 'undo']
  subdir('mount' / area)
endforeach
subdir('bench')

foreach source : unit_tests
  name = import('fs').stem(source)
  test(name, executable(name, source, dependencies: [helper_dep, cmocka]), suite: 'unit')
endforeach
