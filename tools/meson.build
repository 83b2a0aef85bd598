accuracy_library = static_library('accuracy', 'accuracy.c', dependencies: [eigenport, openmp])
accuracy_dependency = declare_dependency(
  link_with: accuracy_library,
  include_directories: '.',
  dependencies: [eigenport, openmp, math],
)

zlib = dependency('zlib')
matrix_file_dependency = declare_dependency(
  link_with: static_library('matrix_file',
    'formats/matrix_file.c',
    'formats/matrix_market.c',
    'formats/npy.c',
    'formats/number.c',
    dependencies: [eigenport, openmp, zlib],
  ),
  include_directories: '.',
  dependencies: [eigenport, openmp, math, zlib],
)

# Each peer is a module, which peers/load.c finds beside the program or the library.
cc.has_header('lapack.h', dependencies: blas_lapack, required: true)
peers = {'lapack': {'dependencies': [blas_lapack], 'path': ''}}
if 'cuda' in gpu_backends
  cuda_peer_dependencies = [cuda_runtime]
  foreach name : ['cusolver', 'cublas']
    cuda_peer_dependencies += cc.find_library(name, dirs: cuda_library_dirs)
  endforeach
  peers += {'cuda': {'dependencies': cuda_peer_dependencies, 'path': ':'.join(cuda_library_dirs)}}
endif

peer_modules = []
foreach name, peer : peers
  peer_modules += shared_module('eigenport_peer_' + name, 'peers' / name + '.c',
    include_directories: public_includes,
    dependencies: peer['dependencies'],
    gnu_symbol_visibility: 'hidden',
    build_rpath: peer['path'],
    install_rpath: peer['path'],
    install: true,
  )
endforeach

command_dependencies = [accuracy_dependency, matrix_file_dependency, dependency('jansson'), dl]
eigenport_command = executable('eigenport',
  'bench/bench.c',
  'bench/cases.c',
  'bench/report.c',
  'bench/trial.c',
  'bench/verify.c',
  'cli.c',
  'eig/check.c',
  'eig/eig.c',
  'eig/input.c',
  'formats/output.c',
  'formats/writers.c',
  'gen.c',
  'generate.c',
  'info.c',
  'main.c',
  'peers/load.c',
  'profile.c',
  dependencies: command_dependencies,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
  install: true,
)
