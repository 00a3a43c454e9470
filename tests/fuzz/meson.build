fuzz_targets = [
  'agent',
  'alternates',
  'answers',
  'cgroup',
  'command_line',
  'counters',
  'dns',
  'editor_settings',
  'endpoint',
  'fstab',
  'git_commands',
  'git_config',
  'git_index',
  'git_objects',
  'git_pointers',
  'git_sequencer',
  'git_settings',
  'git_urls',
  'gitignore',
  'held_record',
  'hints',
  'history',
  'hook',
  'hosts',
  'http',
  'identity',
  'import',
  'index_marks',
  'journal',
  'ledger',
  'log',
  'login',
  'mask',
  'mountinfo',
  'options',
  'patch',
  'patterns',
  'policy',
  'process_name',
  'profile',
  'protocol',
  'proxy',
  'quantities',
  'reflog',
  'relay_event',
  'reverts',
  'rules',
  'shown',
  'snmp',
  'staged',
  'tls',
  'tool_settings',
  'trust',
  'xattrs',
]

# The functions that a target replaces with STAND_IN().
fuzz_stand_ins = {
  'alternates': ['hints_is_absent', 'say'],
  'fstab': ['commands_find', 'say'],
  'git_settings': ['trusted_has'],
  'hints': ['sandbox_pin', 'say'],
  'history': ['ledger_read', 'object_read'],
  'hosts': ['fopen64', 'gethostname'],
  'ledger': ['plumbing_run'],
  'patch': ['isatty', 'tempdir_run_git'],
  'relay_event': ['audit_record'],
  'snmp': ['fopen64'],
  'staged': ['plumbing_run'],
  'xattrs': ['backing_chmod', 'backing_removexattr', 'backing_setxattr'],
}

# With -Dfuzzing=true libFuzzer drives each target; otherwise it is a test that replays its corpus.
fuzzing = get_option('fuzzing')
fuzz_dep = declare_dependency(dependencies: [helper_dep, cmocka])
fuzz_lib = static_library('fuzz', 'target.c', fuzzing ? [] : 'replay.c', dependencies: fuzz_dep)
fuzz_builds = []
foreach target : fuzz_targets
  link_args = fuzzing ? ['-fsanitize=fuzzer'] : []
  foreach function : fuzz_stand_ins.get(target, [])
    link_args += '-Wl,--wrap=' + function
  endforeach
  fuzz_builds += [['fuzz_' + target, files('fuzz_' + target + '.c'), link_args]]
endforeach
