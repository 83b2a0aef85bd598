if not scalapack.found() or not pytest.found() or get_option('b_sanitize') != 'none'
  test('mpi', find_program('sh'), suite: 'mpi',
    args: ['-c', 'echo needs ScaLAPACK, pytest, and a build without sanitizers; exit 77'])
  subdir_done()
endif

mpi_files = [
  libeigenport, libeigenport_mpi, eigenport_command, ranks_module, peer_modules[0], shortage,
  executable('mpi-example', '../../docs/examples/mpi.c', dependencies: eigenport_mpi),
  executable('mpi-overhead', 'overhead.c', c_args: has_elpa,
    dependencies: [eigenport_mpi, eig_dependency, scalapack, elpa]),
] + emulated_module
paths = []
foreach file : mpi_files
  paths += file.full_path()
endforeach

foreach name : ['library', 'command']
  test('mpi ' + name, pytest,
    args: ['-q', '-rs', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
    env: {
      'EIGENPORT_MPI_FILES': ':'.join(paths),
      'EIGENPORT_HAS_ELPA': elpa.found().to_string(),
      'PYTHONDONTWRITEBYTECODE': '1',
    },
    depends: mpi_files,
    suite: 'mpi',
    timeout: 300,
  )
endforeach
