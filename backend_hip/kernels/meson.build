gpu_sources = files(
  '../runtime.hip',
  'divide_conquer.hip',
  'elementwise.hip',
  'gemv.hip',
  'householder.hip',
  'potrf.hip',
  'product.hip',
  'symv.hip',
  'triangular.hip',
  'tridiagonal_panel.hip',
)
gpu_blas_source = files('../vendor_blas.hip')
