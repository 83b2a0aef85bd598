# Debian and its relatives keep the reference libraries in directories of their own, and point
# -llapack and -lblas at whichever implementation is the system's alternative.
netlib_lapack = dependency('lapack-netlib', required: get_option('blas') == 'netlib')
if netlib_lapack.found()
  netlib_directory = netlib_lapack.get_variable('libdir')
endif

if get_option('blas') == 'netlib'
  netlib_arguments = []
  foreach name : ['lapack', 'blas']
    netlib_arguments += [
      netlib_directory / name / 'lib@0@.so'.format(name),
      '-Wl,-rpath,' + netlib_directory / name,
    ]
  endforeach
  blas_lapack = declare_dependency(link_args: netlib_arguments)
else
  blas_lapack = dependency(get_option('blas') == 'generic' ? '' : 'openblas',
    required: get_option('blas') == 'openblas')
  if not blas_lapack.found()
    blas_lapack = declare_dependency(dependencies: [dependency('lapack'), dependency('blas')])
  endif
endif

linked_backends += ['cpu', 'reference']
backend_cpu_dependencies = [blas_lapack, openmp]

typed_sources = [
  'blas_typed.c',
  'chase_typed.c',
  'reference_typed.c',
  'steps_typed.c',
]
real_sources = ['iccg_typed.c', 'spmv_typed.c', 'sptrsv_typed.c', 'vectors_typed.c']

kernel_sources = files(
  'kernels/chase.c',
  'kernels/chase_back.c',
  'kernels/elementwise.c',
  'kernels/gemv.c',
  'kernels/product.c',
  'kernels/reflectors.c',
  'kernels/small_pencils.c',
  'kernels/symv.c',
  'kernels/triangular.c',
)
more_kernel_sources = {
  'F32': files('kernels/divide_conquer.c'),
  'F64': files(
    'kernels/bisection.c',
    'kernels/divide_conquer.c',
    'kernels/leaves.c',
    'kernels/secular.c',
  ),
}

# egp_kernel_build chooses among these at run time.
kernel_builds = {'portable': ['-DVECTOR_BYTES=16']}
if host_machine.cpu_family() == 'x86_64'
  kernel_builds += {
    'avx2': ['-DVECTOR_BYTES=32', '-mavx2', '-mfma'],
    'avx512': ['-DVECTOR_BYTES=64', '-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma'],
  }
endif
kernel_arguments = ['-ffp-contract=fast', '-fno-math-errno']
if cc.get_id() == 'gcc'
  # Else a lone sum is not fused as several are, and a pencil's bits depend on its place in a batch.
  kernel_arguments += '--param=avoid-fma-max-bits=0'
endif
if get_option('optimization') == '3'
  kernel_arguments += ['-O2', '-ftree-vectorize'] # the kernels say what to unroll
endif

# Each row is a name, sources, and the arguments that say which copy of them this is.
backend_cpu_parts = [
  ['host', ['backend.c', 'sparse_setup.c'], []],
  ['cpu', 'by_type.c', ['-DBACKEND=cpu', '-DIS_REFERENCE=0']],
  ['reference', 'by_type.c', ['-DBACKEND=reference', '-DIS_REFERENCE=1']],
]
foreach type : ['F32', 'F64', 'C32', 'C64']
  is_real = type.startswith('F')
  backend_cpu_parts += [[type, typed_sources + (is_real ? real_sources : []), '-DSCALAR_' + type]]
  foreach build, arguments : kernel_builds
    backend_cpu_parts += [[
      type + '_' + build,
      kernel_sources + more_kernel_sources.get(type, []),
      ['-DSCALAR_' + type, '-DBUILD=' + build] + arguments + kernel_arguments,
    ]]
  endforeach
endforeach

backend_cpu = []
foreach part : backend_cpu_parts
  backend_cpu += static_library('backend_' + part[0].to_lower(), part[1],
    c_args: part[2],
    include_directories: core_includes,
    dependencies: openmp,
    gnu_symbol_visibility: 'hidden',
  )
endforeach
