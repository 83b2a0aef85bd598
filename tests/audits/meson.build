python = find_program('python3')
audit_environment = {'PYTHONDONTWRITEBYTECODE': '1'}

# Each row is a script's arguments, and the class in test_audits.py that shows it failing.
audits = {
  'portability': [[meson.project_source_root()], 'Portability'],
  'linkage': [[libeigenport, gpu_modules], 'Linkage'],
}

faulty_kernels = []
if 'hip' in gpu_backends and 'gfx906' in get_option('amd_architectures')
  faulty_kernels = custom_target(input: 'faulty_kernels.hip', kwargs: gpu_object_names,
    command: [hipcc, '--offload-arch=gfx906', gpu_compile_flags], build_by_default: true)
  audit_environment += {'HIPCC': hipcc.full_path(), 'FAULTY_KERNELS': faulty_kernels.full_path()}
  lean_objects = ['--lean=symv', '--lean=gemv', '--lean=tridiagonal_panel']
  audits += {
    'machine_code': [['--hipcc', hipcc.full_path(), lean_objects, hip_objects], 'MachineCode'],
  }
else
  test('machine_code, for want of gfx906 objects', find_program('sh'), args: ['-c', 'exit 77'],
    suite: 'audits')
endif

foreach name, row : audits
  test(name, python, args: [files(name + '.py'), row[0]], env: audit_environment, suite: 'audits')
  test(name + ' can fail', python, args: [files('test_audits.py'), row[1]], env: audit_environment,
    depends: faulty_kernels, suite: 'audits')
endforeach
