gpu_sources = files(
  '../runtime.hip',
  '../transfer.hip',
  'band_panel.hip',
  'chase.hip',
  'chase_back.hip',
  'divide_conquer.hip',
  'elementwise.hip',
  'gemv.hip',
  'householder.hip',
  'potrf.hip',
  'product.hip',
  'small_eig.hip',
  'symv.hip',
  'triangular.hip',
  'tridiagonal_panel.hip',
  'tridiagonalize.hip',
)
gpu_blas_source = files('../vendor_blas.hip')
