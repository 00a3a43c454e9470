scdoc = find_program('scdoc', required: get_option('man-pages'))
if scdoc.found()
  foreach page : ['hedgefs.1', 'hedgefs.ini.5']
    custom_target(
      page,
      input: 'man' / page + '.scd',
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
  endforeach
endif

data = get_option('datadir')
install_data(
  'completions/hedgefs.bash',
  rename: 'hedgefs',
  install_dir: data / 'bash-completion/completions',
)
install_data(
  'completions/hedgefs.zsh',
  rename: '_hedgefs',
  install_dir: data / get_option('zsh-completions'),
)
install_data('completions/hedgefs.fish', install_dir: data / 'fish/vendor_completions.d')
