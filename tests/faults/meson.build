workloads = declare_dependency(
  link_with: static_library('workloads', 'workloads.c', dependencies: eigenport),
  dependencies: [eigenport, math, dl, dependency('threads')],
)
interposing = {'sources': 'interpose.c', 'dependencies': workloads, 'export_dynamic': true}
allocations = executable('test-allocations', 'test_allocations.c', kwargs: interposing)
endurance = executable('test-endurance', 'test_endurance.c', kwargs: interposing)
concurrency = executable('test-concurrency', 'test_concurrency.c', dependencies: workloads)

foreach backend : ['cpu'] + gpu_backends.keys()
  on_backend = {
    'env': {'EIGENPORT_TEST_BACKEND': backend},
    'suite': backend == 'cpu' ? 'faults' : backend,
    'timeout': 900,
  }
  test('allocations', allocations, kwargs: on_backend)
  test('endurance', endurance, kwargs: on_backend)
  foreach rivals : ['threads', 'processes']
    test(rivals, concurrency, args: rivals, is_parallel: false, kwargs: on_backend)
  endforeach
endforeach

# The patterns, and the one allocation in how many that an emulator has time for.
if emulated_backends.length() > 0
  emulated = emulated_backends[-1]
  foreach name, sample : {
    'dense': [['context*', 'eig*', 'factor*', 'batch*'], '1'],
    'sparse': [['sparse*'], '7'],
    'modes': [['modes*'], '61'],
  }
    test(name + ' allocations', allocations, args: sample[0], suite: emulated[0],
      depends: emulated[1], timeout: 900, env: {
        'EIGENPORT_TEST_BACKEND': emulated[1].full_path(),
        'EIGENPORT_TEST_ORDER': '16',
        'EIGENPORT_TEST_ONE_IN': sample[1],
        'OMP_NUM_THREADS': '1',
      })
  endforeach
endif

shortage = shared_module('shortage', 'shortage.c', dependencies: dl,
  override_options: 'b_sanitize=none')
no_unnamed_files = shared_module('no_unnamed_files', 'no_unnamed_files.c',
  override_options: 'b_sanitize=none')
if pytest.found()
  test('outputs', pytest, args: ['-q', '-p', 'no:cacheprovider', files('test_outputs.py')],
    env: {
      'EIGENPORT': eigenport_command.full_path(),
      'EIGENPORT_NO_UNNAMED_FILES': no_unnamed_files.full_path(),
      'PYTHONDONTWRITEBYTECODE': '1',
    },
    depends: [eigenport_command, no_unnamed_files], suite: 'faults', timeout: 300)
else
  test('outputs, for want of pytest', find_program('sh'), args: ['-c', 'exit 77'], suite: 'faults')
endif
