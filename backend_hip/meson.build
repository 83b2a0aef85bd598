subdir('kernels')
install_headers('eigenport/launch.h', subdir: 'eigenport')

# What every build of these sources shares: hipcc's, nvcc's and the emulator's.
gpu_include_flags = []
foreach directory : ['backend_hip', 'core/include', 'core']
  gpu_include_flags += '-I' + meson.project_source_root() / directory
endforeach
# C++20 is the newest standard that nvcc has.
gpu_compile_flags = gpu_include_flags + [
  '-std=c++20', '-O3', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
gpu_object_names = {'output': '@BASENAME@.o', 'depfile': '@BASENAME@.d'}
amd_include_flag = '-I' + meson.current_source_dir() / 'amd'

hipcc = find_program('hipcc', dirs: '/opt/rocm/bin', required: get_option('hip'))
if not hipcc.found()
  subdir_done()
endif
rocm_root = fs.parent(fs.parent(run_command('realpath', hipcc.full_path(), check: true).stdout()))
rocm_library_dirs = [rocm_root / 'lib']
hip_runtime = cc.find_library('amdhip64', dirs: rocm_library_dirs, required: get_option('hip'))
if not hip_runtime.found()
  subdir_done()
endif

hip_command = [hipcc, '-x', 'hip', '-fPIC', '-Wall', '-Wextra', amd_include_flag]
if get_option('werror')
  hip_command += '-Werror'
endif
foreach architecture : get_option('amd_architectures')
  hip_command += '--offload-arch=' + architecture
endforeach

hip_sources = gpu_sources
hipblas = cc.find_library('hipblas', dirs: rocm_library_dirs, required: get_option('hipblas'),
  has_headers: 'hipblas/hipblas-version.h', header_args: '-I' + rocm_root / 'include')
if hipblas.found()
  hip_sources += gpu_blas_source
  hip_command += '-DEGP_VENDOR_BLAS'
endif
roctx = cc.find_library('roctx64', dirs: rocm_library_dirs, required: false,
  has_headers: 'roctracer/roctx.h', header_args: '-I' + rocm_root / 'include')
if roctx.found()
  hip_command += '-DEGP_ROCTX'
endif

hip_objects = []
foreach source : hip_sources
  hip_objects += custom_target(input: source, kwargs: gpu_object_names,
    command: hip_command + '-DEGP_BACKEND_NAME="hip"' + gpu_compile_flags)
endforeach

gpu_backends += {
  'hip': {
    'objects': hip_objects,
    'dependencies': [hip_runtime, hipblas, roctx],
    'library_dirs': rocm_root == '/usr' ? [] : rocm_library_dirs,
  },
}
