check = dependency('check', required: false)
if not check.found() or not netlib_lapack.found()
  warning('The tests need Check and reference LAPACK: check, liblapack-dev and libblas-dev.')
  test('all, for want of Check or reference LAPACK', find_program('sh'), args: ['-c', 'exit 77'])
  subdir_done()
endif

# Each row is a label, a backend module, and more environment.
emulated_backends = []
subdir('emulator')

# Debian's static archives of the reference libraries, with every symbol of theirs hidden.
lapack_oracle = shared_library('lapack-oracle', 'library/lapack_oracle.c',
  include_directories: public_includes,
  link_args: [
    netlib_directory / 'lapack/liblapack.a',
    netlib_directory / 'blas/libblas.a',
    '-l:libgfortran.so.5',
    '-Wl,--exclude-libs,ALL',
  ],
  dependencies: math,
  gnu_symbol_visibility: 'hidden',
)

# library/main.c describes the patterns and the environment that this program takes.
test_program = executable('eigenport-tests',
  'library/batches.c',
  'library/contexts.c',
  'library/data_files.c',
  'library/main.c',
  'library/pencils.c',
  'library/test_arguments.c',
  'library/test_batches.c',
  'library/test_context.c',
  'library/test_factor.c',
  'library/test_hard_inputs.c',
  'library/test_matrix_files.c',
  'library/modes_support.c',
  'library/test_modes.c',
  'library/test_modes_pencils.c',
  'library/test_modes_properties.c',
  'library/test_properties.c',
  'library/test_replacement.c',
  'library/test_singular.c',
  'library/test_solves.c',
  'library/test_sparse_hard_inputs.c',
  'library/test_sparse_preconditioners.c',
  'library/test_sparse_properties.c',
  'library/test_sparse_solves.c',
  link_with: lapack_oracle,
  dependencies: [cases_dependency, check, dependency('threads')],
)

# Each suite, with the largest order and the one-in-how-many that a slow emulator has time for.
suites = {
  'operators': ['130', '8'],
  'formats': ['180', '2'],
  'whole': ['40', '3'],
  'solves': ['100', '50'],
  'hard': ['50', '18'],
  'files': ['40', '2'],
  'batches': ['100', '6'],
  'factor': ['40', '4'],
  'singular': ['40', '6'],
  'properties': ['40', '12'],
  'large': ['1', '1'],
  'sparse': ['40', '8'],
  'sparse-hard': ['50', '8'],
  'sparse-properties': ['40', '3'],
  'modes': ['64', '8'],
  'api': ['70', '1'],
}

backend_runs = {
  'cpu': {'EIGENPORT_TEST_BACKEND': 'cpu'},
  'reference': {'EIGENPORT_TEST_BACKEND': 'reference', 'EIGENPORT_TEST_MAX_ORDER': '200'},
}
foreach name, _ : gpu_backends
  backend_runs += {
    name: {'EIGENPORT_TEST_BACKEND': name},
    name + '-portable': {'EIGENPORT_TEST_BACKEND': name, 'EIGENPORT_TEST_PORTABLE': '1'},
  }
endforeach

# Two OpenMP teams can share the cores only if neither spins.
passive = {'OMP_WAIT_POLICY': 'passive'}

foreach suite, sample : suites
  foreach label, environment : backend_runs
    # Processes that share a GPU take turns, which makes small cases many times slower.
    test(suite, test_program, args: suite, suite: label, env: environment + passive,
      is_parallel: label in linked_backends, timeout: 900)
  endforeach
  foreach emulated : emulated_backends
    environment = {
      'EIGENPORT_TEST_BACKEND': emulated[1].full_path(),
      'EIGENPORT_TEST_MAX_ORDER': sample[0],
      'EIGENPORT_TEST_ONE_IN': sample[1],
      'OMP_NUM_THREADS': '1',
    }
    test(suite, test_program, args: suite, suite: emulated[0], env: environment + emulated[2],
      depends: emulated[1], timeout: 900)
  endforeach
endforeach

# A sample of the dense cases on the CPU's other builds, on BLAS, and on more threads than cores.
cpu_variants = {
  'avx2': {'EIGENPORT_TEST_VECTOR_BITS': '256'},
  'portable': {'EIGENPORT_TEST_PORTABLE': '1'},
  'blas': {'EIGENPORT_TEST_BLAS': '1'},
  'crowded': {'OMP_NUM_THREADS': '12'},
}
foreach name, environment : cpu_variants
  test(name, test_program, args: ['operators', 'solves', 'hard', 'properties'], suite: 'cpu-variants',
    env: environment + passive + {'EIGENPORT_TEST_ONE_IN': '7'}, timeout: 900)
endforeach

# With AVX2, these end a QL sweep early, just after a rotation that changes an entry's sign.
foreach seed : ['72612', '330267']
  test('seed ' + seed, test_program, args: 'properties', suite: 'cpu',
    env: {'EIGENPORT_TEST_SEED': seed, 'EIGENPORT_TEST_SEEDS': '1'})
endforeach

add_languages('cpp', native: false)
# Programs keep their own standard, from the oldest that is promised to the newest.
foreach standard : ['c11', 'c23', 'c++11', 'c++23']
  language = standard.contains('+') ? 'cpp' : 'c'
  foreach header : [
    'eigenport.h', 'eigenport/sparse.h', 'eigenport/formats.h', 'eigenport/operators.h',
    'eigenport/backend.h', 'eigenport/plugin.h', 'eigenport/costs.h',
  ]
    test('@0@ as @1@'.format(header, standard), find_program('env'), suite: 'headers',
      args: meson.get_compiler(language).cmd_array() + [
        '-std=' + standard, '-Wall', '-Wextra', '-Wpedantic', '-Werror', '-fsyntax-only',
        '-I' + meson.project_source_root() / 'core/include', '-include', header,
        '-x', language == 'c' ? 'c' : 'c++', '/dev/null',
      ])
  endforeach
endforeach

subdir('fuzz')
subdir('command')
subdir('faults')
subdir('python')
subdir('lapack')
subdir('petsc')
subdir('mpi')
