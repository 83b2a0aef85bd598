lapack_mock = shared_module('lapack-mock', 'mock.c', dependencies: [eigenport, dl])

mocks = lapack_mock.full_path() + ':' + shortage.full_path()
foreach name, preloaded : {'contract': mocks, 'programs': ''}
  if not pytest.found() or get_option('b_sanitize') != 'none'
    test('lapack ' + name, find_program('sh'), suite: 'lapack',
      args: ['-c', 'echo needs pytest, and a build without sanitizers; exit 77'])
    continue
  endif
  test('lapack ' + name, pytest,
    args: ['-q', '-rs', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
    env: {
      'EIGENPORT_LAPACK': libeigenport_lapack.full_path(),
      'LD_PRELOAD': preloaded,
      'OMP_NUM_THREADS': '2',
      'PYTHONDONTWRITEBYTECODE': '1',
    },
    depends: [libeigenport_lapack, lapack_mock, shortage],
    suite: 'lapack',
    timeout: 300,
  )
endforeach
