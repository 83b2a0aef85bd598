# GPU backends come first: a context that names none takes the first that opens.
entries = []
foreach name, _ : gpu_backends
  entries += 'MODULE(@0@)'.format(name)
endforeach
foreach name : linked_backends
  entries += 'LINKED(@0@)'.format(name)
endforeach

config = configuration_data()
config.set_quoted('EGP_VERSION', meson.project_version())
config.set('EGP_BACKENDS(MODULE, LINKED)', ' '.join(entries))
config.set('EGP_HOST_BACKEND', 'egp_open_' + linked_backends[0])
configure_file(output: 'config.h', configuration: config)

core_sources = files(
  'arena.c',
  'context.c',
  'costs.c',
  'dispatch.c',
  'loader.c',
  'memory.c',
  'profile.c',
  'replacement.c',
  'settings.c',
  'view.c',
  'dense/back_transform.c',
  'dense/band.c',
  'dense/basis.c',
  'dense/batch.c',
  'dense/batch_device.c',
  'dense/cholesky.c',
  'dense/condition.c',
  'dense/divide_conquer.c',
  'dense/eig.c',
  'dense/eig_arguments.c',
  'dense/factor.c',
  'dense/factoring.c',
  'dense/graded.c',
  'dense/look_ahead.c',
  'dense/operators.c',
  'dense/scaling.c',
  'dense/small.c',
  'dense/spectrum.c',
  'dense/standard_form.c',
  'dense/standard_problem.c',
  'dense/subspace.c',
  'dense/tridiagonalize.c',
  'modes/costs.c',
  'modes/elimination.c',
  'modes/factor.c',
  'modes/inverse.c',
  'modes/lanczos.c',
  'modes/lobpcg.c',
  'modes/mass.c',
  'modes/measure.c',
  'modes/modes.c',
  'modes/pencil.c',
  'modes/probe.c',
  'modes/ritz.c',
  'modes/search.c',
  'modes/shift.c',
  'modes/sum.c',
  'sparse/arguments.c',
  'sparse/bicgstab.c',
  'sparse/bursts.c',
  'sparse/causes.c',
  'sparse/cg.c',
  'sparse/cpjds.c',
  'sparse/defaults.c',
  'sparse/diagonals.c',
  'sparse/escalate.c',
  'sparse/fill.c',
  'sparse/gmres.c',
  'sparse/hdc.c',
  'sparse/hec.c',
  'sparse/ilu.c',
  'sparse/jacobi.c',
  'sparse/matching.c',
  'sparse/matrix.c',
  'sparse/metis_guard.c',
  'sparse/operators.c',
  'sparse/partition.c',
  'sparse/pattern.c',
  'sparse/plan.c',
  'sparse/pool.c',
  'sparse/preconditioner.c',
  'sparse/refine.c',
  'sparse/schwarz.c',
  'sparse/slices.c',
  'sparse/solve.c',
  'sparse/tiles.c',
)

install_headers('include/eigenport.h')
install_headers(
  'include/eigenport/backend.h',
  'include/eigenport/costs.h',
  'include/eigenport/formats.h',
  'include/eigenport/operators.h',
  'include/eigenport/plugin.h',
  'include/eigenport/sparse.h',
  subdir: 'eigenport',
)
