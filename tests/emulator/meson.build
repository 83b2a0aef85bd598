add_languages('cpp', native: false)
boost_context = dependency('boost', modules: 'context', required: get_option('emulator'))
if not boost_context.found()
  test('emulator, for want of Boost.Context', find_program('sh'), args: ['-c', 'exit 77'],
    suite: 'emulator')
  subdir_done()
endif

# Meson gives only files named as C++ to the C++ compiler.
as_cpp = generator(find_program('printf'),
  arguments: ['#include "%s"', '@INPUT@'],
  output: '@BASENAME@.cpp',
  capture: true,
)

# Kernels take the most time to compile, and -O3 runs them no faster here.
emulated_options = get_option('optimization') == '3' ? ['optimization=2'] : []

# Device code has its own pragmas, and GCC cannot know that threadIdx keeps its value.
device_code_flags = meson.get_compiler('cpp').get_supported_arguments(
  '-Wno-unknown-pragmas', '-Wno-maybe-uninitialized', '-fno-strict-aliasing')

# The slower comes first, so that the other's tests run beside it.
foreach lanes : get_option('emulator_lanes')
  lanes_flag = '-D__AMDGCN_WAVEFRONT_SIZE=' + lanes
  emulator = declare_dependency(
    link_with: static_library('emulator' + lanes,
      'block.cpp',
      'grid.cpp',
      'memory.cpp',
      'runtime.cpp',
      cpp_args: lanes_flag,
      dependencies: [boost_context, dependency('threads')],
      gnu_symbol_visibility: 'hidden',
    ),
    compile_args: [lanes_flag, device_code_flags],
    include_directories: '.',
  )

  self_test = executable('test-emulator' + lanes, 'test_emulator.cpp',
    dependencies: [emulator, check])
  test(lanes + ' lanes', self_test, suite: 'emulator')

  # A plug-in must share the backend's emulator, so the module is also the GPU example's plug-in.
  example = static_library('example' + lanes, as_cpp.process('../../docs/examples/symv_plugin.hip'),
    cpp_args: [gpu_include_flags, '-D__HIPCC__', '-DEGP_PLUGIN_BACKEND="emulated"'],
    include_directories: include_directories('../..'),
    dependencies: [emulator, eigenport],
    gnu_symbol_visibility: 'hidden',
  )
  module = shared_library('eigenport-emulated' + lanes, as_cpp.process(gpu_sources),
    cpp_args: [amd_include_flag, gpu_include_flags, '-DEGP_BACKEND_NAME="emulated"'],
    include_directories: include_directories('../..'),
    dependencies: [emulator, eigenport],
    gnu_symbol_visibility: 'hidden',
    link_whole: example,
    override_options: emulated_options,
  )
  foreach order : ['forward', 'reverse']
    emulated_backends += [
      ['emulated@0@-@1@'.format(lanes, order), module, {'EIGENPORT_EMULATOR_ORDER': order}],
    ]
  endforeach
endforeach
