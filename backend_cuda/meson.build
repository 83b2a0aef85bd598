nvcc = find_program('nvcc', dirs: '/usr/local/cuda/bin', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif

# The libraries come from the toolkit that nvcc belongs to.
cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout()))
cuda_library_dirs = [cuda_root / 'lib64', cuda_root / 'lib']
cudart = cc.find_library('cudart', dirs: cuda_library_dirs, required: get_option('cuda'))
cublas = cc.find_library('cublas', dirs: cuda_library_dirs, required: get_option('cuda'))
if not cudart.found() or not cublas.found()
  subdir_done()
endif
cuda_runtime = declare_dependency(
  dependencies: cudart,
  include_directories: include_directories(cuda_root / 'include', is_system: true),
)

cuda_command = [
  nvcc, '-x', 'cu', '-lineinfo', '--expt-relaxed-constexpr', '-Xcompiler=-fPIC,-Wall,-Wextra',
  '-I' + meson.current_source_dir(), '-DEGP_VENDOR_BLAS', '-DEGP_BACKEND_NAME="cuda"',
]
if get_option('werror')
  cuda_command += ['--Werror=all-warnings', '-Xcompiler=-Werror']
endif
foreach architecture : get_option('nvidia_architectures')
  cuda_command += '--generate-code=arch=@0@,code=[@0@,@1@]'.format(
    architecture.replace('sm_', 'compute_'), architecture)
endforeach

cuda_objects = []
foreach source : gpu_sources + gpu_blas_source
  cuda_objects += custom_target(input: source, kwargs: gpu_object_names,
    command: cuda_command + gpu_compile_flags)
endforeach

gpu_backends += {
  'cuda': {
    'objects': cuda_objects,
    'dependencies': [cudart, cublas],
    'library_dirs': cuda_library_dirs,
  },
}
