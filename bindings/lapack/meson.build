# It links LAPACK for xerbla, ilaenv and the drivers that it leaves calls to. Threads call back into
# it as they end, so it cannot be unloaded.
libeigenport_lapack = shared_library('eigenport_lapack',
  'arguments.c', 'drivers.c', 'route.c', 'solve.c',
  dependencies: [eigenport, blas_lapack, openmp, dependency('threads'), math, dl],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,-z,nodelete',
  install_rpath: '$ORIGIN',
  kwargs: library_install,
)
