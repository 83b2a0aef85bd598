accuracy_library = static_library('accuracy', 'accuracy.c', dependencies: [eigenport, openmp])
accuracy_dependency = declare_dependency(
  link_with: accuracy_library,
  include_directories: '.',
  dependencies: [eigenport, openmp, math],
)

zlib = dependency('zlib')
# Reading and making matrices, which the tests do as the command does.
problems_library = static_library('problems',
  'backend.c',
  'cli.c',
  'formats/matrix_file.c',
  'formats/mm_entries.c',
  'formats/mm_header.c',
  'formats/mm_matrix.c',
  'formats/mm_text.c',
  'formats/npy.c',
  'formats/number.c',
  'formats/transpose.c',
  'memory.c',
  'options.c',
  'sparse/assemble.c',
  'sparse/csr.c',
  'sparse/mesh.c',
  'sparse/problems.c',
  dependencies: [eigenport, openmp, zlib],
)
problems_dependency = declare_dependency(
  link_with: problems_library,
  include_directories: '.',
  # Clang's OpenMP sums long doubles through libatomic.
  dependencies: [eigenport, openmp, math, zlib, cc.find_library('atomic')],
)

# The cases of `eigenport check`, which the test program runs too.
cases_dependency = declare_dependency(
  link_with: static_library('cases',
    'check/band.c',
    'check/batches.c',
    'check/blas.c',
    'check/case.c',
    'check/formats.c',
    'check/host_matrix.c',
    'check/merge.c',
    'check/solving.c',
    'check/sparse_solving.c',
    'check/sparse_steps.c',
    'check/sparse_support.c',
    'check/steps.c',
    'check/trial.c',
    'check/vectors.c',
    'check/whole.c',
    dependencies: [accuracy_dependency, problems_dependency],
  ),
  dependencies: [accuracy_dependency, problems_dependency],
)

# Each peer is a module, which peers/load.c finds beside the program or the library.
cc.has_header('lapack.h', dependencies: blas_lapack, required: true)
peers = {'lapack': {'sources': 'peers/lapack.c', 'dependencies': [blas_lapack, openmp]}}
if 'cuda' in gpu_backends
  cuda_peer = {'path': ':'.join(cuda_library_dirs)}
  peers += {
    'cuda': cuda_peer + {
      'sources': 'peers/cuda.c',
      'dependencies': [cuda_runtime, cublas, cc.find_library('cusolver', dirs: cuda_library_dirs)],
    },
    'cusparse': cuda_peer + {
      'sources': ['peers/cusparse/calls.c', 'peers/cusparse/routines.c'],
      'dependencies': [
        cuda_runtime, cublas, cc.find_library('cusparse', dirs: cuda_library_dirs), openmp, math,
      ],
    },
  }
endif

petsc = dependency('PETSc', required: get_option('petsc'), include_type: 'system')
mpi = dependency('mpi', required: get_option('petsc'), include_type: 'system')
petsc_worker = []
if petsc.found() and mpi.found()
  peers += {
    'petsc': {
      'sources': 'peers/petsc/launch.c',
      'arguments': '-DPEER_VERSION="@0@"'.format(petsc.version()),
    },
  }
  petsc_worker += executable('eigenport-petsc-worker', 'peers/petsc/worker.c', 'bench/clock.c',
    include_directories: public_includes,
    dependencies: [petsc, mpi, math],
    install: true,
    install_dir: get_option('libdir'),
  )
endif

peer_modules = []
foreach name, peer : peers
  peer_modules += shared_module('eigenport_peer_' + name, peer['sources'],
    c_args: peer.get('arguments', []),
    include_directories: public_includes,
    dependencies: peer.get('dependencies', []),
    gnu_symbol_visibility: 'hidden',
    build_rpath: peer.get('path', ''),
    install_rpath: peer.get('path', ''),
    install: true,
  )
endforeach

jansson = dependency('jansson')
# eig, which is both in the command and in the module that it loads under mpirun.
eig_library = static_library('eig',
  'eig/check.c',
  'eig/eig.c',
  'eig/input.c',
  'eig/project.c',
  'eig/stack.c',
  'formats/input.c',
  'formats/output.c',
  'formats/writers.c',
  'generate.c',
  'peers/load.c',
  'profile.c',
  'ranks/launch.c',
  dependencies: [accuracy_dependency, problems_dependency, jansson],
)
eig_dependency = declare_dependency(
  link_with: eig_library,
  dependencies: [accuracy_dependency, problems_dependency, jansson, dl],
)

if libmpi.found()
  ranks_module = shared_library('eigenport_ranks',
    'ranks/files.c', 'ranks/pencil.c', 'ranks/ranks.c', 'ranks/stack.c',
    dependencies: [eig_dependency, eigenport_mpi],
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--exclude-libs,ALL',
    install_rpath: '$ORIGIN',
    install: true,
  )
endif

command_dependencies = [eig_dependency, cases_dependency]
eigenport_command = executable('eigenport',
  'bench/bench.c',
  'bench/clock.c',
  'bench/dense_inputs.c',
  'bench/dense_verify.c',
  'bench/machine.c',
  'bench/ops.c',
  'bench/ours.c',
  'bench/report.c',
  'bench/run.c',
  'bench/sparse_inputs.c',
  'bench/sparse_verify.c',
  'bench/spectrum.c',
  'bench/table.c',
  'bench/trial.c',
  'check/command.c',
  'compare/compare.c',
  'compare/floors.c',
  'compare/machines.c',
  'compare/match.c',
  'compare/page.c',
  'compare/plots.c',
  'compare/results.c',
  'compare/text.c',
  'gen.c',
  'info.c',
  'main.c',
  'modes.c',
  'solve.c',
  'sparse/input.c',
  'sparse/progress.c',
  dependencies: command_dependencies,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
  install: true,
)
