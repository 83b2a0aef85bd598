# The command again, with one library call at a time made wrong, to show that its checks notice.
wrapped = []
foreach name : ['eig', 'eig_batch', 'symv', 'gemv', 'gemm', 'symm', 'syr2k', 'trsm', 'cholesky',
  'multiply', 'substitute', 'solve', 'solve_many', 'modes']
  wrapped += '-Wl,--wrap=egp_' + name
endforeach
spoiled_command = executable('eigenport-spoiled', 'spoil.c',
  objects: eigenport_command.extract_all_objects(recursive: false),
  dependencies: command_dependencies,
  link_args: wrapped,
)
# It looks for LAPACK beside itself.
spoiled_peer = custom_target(
  input: peer_modules[0],
  output: 'libeigenport_peer_lapack.so',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
)

example_plugin = shared_module('example_plugin', '../../docs/examples/symv_plugin.c',
  dependencies: eigenport)
faulty_plugin = shared_module('faulty_plugin', 'faulty_plugin.c', include_directories: '../../tools',
  dependencies: [eigenport, math])
emulated_module = emulated_backends.length() > 0 ? [emulated_backends[-1][1]] : []

pytest = find_program('pytest-3', 'pytest', required: false)
foreach name : ['bench', 'bench_sparse', 'compare', 'eig', 'figures', 'files', 'fuzz', 'gen', 'gen_sparse', 'limits', 'modes', 'plugins', 'singular', 'solve', 'sparse_files', 'stacks', 'usage']
  if not pytest.found()
    test('command ' + name, find_program('sh'), args: ['-c', 'echo needs pytest and NumPy; exit 77'],
      suite: 'command')
    continue
  endif
  test('command ' + name, pytest,
    args: ['-q', '-rs', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
    env: {
      'EIGENPORT': eigenport_command.full_path(),
      'EIGENPORT_SPOILED': spoiled_command.full_path(),
      'EIGENPORT_EXAMPLE_PLUGIN': example_plugin.full_path(),
      'EIGENPORT_FAULTY_PLUGIN': faulty_plugin.full_path(),
      'EIGENPORT_EMULATED': emulated_module.length() > 0 ? emulated_module[0].full_path() : '',
      'EIGENPORT_FUZZER': fuzzer.length() > 0 ? fuzzer[0].full_path() : '',
      'EIGENPORT_SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1',
      'PYTHONDONTWRITEBYTECODE': '1',
      'PYTHONPATH': meson.current_source_dir() / '../mpi',
    },
    depends: [eigenport_command, spoiled_command, spoiled_peer, peer_modules, petsc_worker,
      example_plugin, faulty_plugin, emulated_module, fuzzer],
    suite: 'command',
    timeout: 300,
  )
endforeach
