project('eigenport', 'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.13',
  default_options: ['c_std=c23', 'cpp_std=c++23', 'warning_level=2', 'buildtype=release'],
)

fs = import('fs')
cc = meson.get_compiler('c')
least_compiler = {'gcc': '16', 'clang': '22'}.get(cc.get_id(), '0')
assert(cc.version().version_compare('>=' + least_compiler),
  'Eigenport needs GCC 16 or Clang 22, and found @0@ @1@'.format(cc.get_id(), cc.version()))
add_project_arguments('-D_GNU_SOURCE', language: 'c')
math = cc.find_library('m')
dl = cc.find_library('dl', required: false)
openmp = dependency('openmp')
metis = cc.find_library('metis', has_headers: 'metis.h')
amd = cc.find_library('amd', has_headers: 'suitesparse/amd.h')

# Filled in by the backends: those linked into the library, and those loaded when asked for.
linked_backends = []
gpu_backends = {}

public_includes = include_directories('core/include')
core_includes = include_directories('core/include', 'core')

subdir('backend_cpu')
subdir('backend_hip')
subdir('backend_cuda')
subdir('core')

exports = meson.current_source_dir() / 'exports.map'

# Before version 1, each minor version has its own ABI.
version_parts = meson.project_version().split('.')
abi = version_parts[0] + '.' + version_parts[1]
module_install = {'install': true}
library_install = module_install + {'version': meson.project_version(), 'soversion': abi}
if get_option('python')
  subdir('bindings/python')
  module_install += {'install_dir': python_package}
  library_install = module_install # a wheel cannot hold the links to a versioned name
endif

# The library looks for backend modules in its own directory, so both are built in this one.
libeigenport = shared_library('eigenport', core_sources,
  include_directories: core_includes,
  link_whole: backend_cpu,
  dependencies: [backend_cpu_dependencies, metis, amd, math, dl],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + exports,
  link_depends: exports,
  kwargs: library_install,
)
eigenport = declare_dependency(link_with: libeigenport, include_directories: public_includes)
meson.override_dependency('eigenport', eigenport)

gpu_modules = []
foreach name, backend : gpu_backends
  gpu_modules += shared_library('eigenport-' + name, backend['objects'],
    link_with: libeigenport,
    dependencies: [backend['dependencies'], cc.find_library('stdc++'), math, dl],
    link_args: '-Wl,--version-script=' + exports,
    link_depends: exports,
    install_rpath: ':'.join(['$ORIGIN'] + backend['library_dirs']),
    kwargs: module_install,
  )
endforeach

summary('Backends', linked_backends + gpu_backends.keys(), list_sep: ', ')

# A wheel or another project wants the library alone, and need not have what the rest depends on.
if get_option('python') or meson.is_subproject()
  subdir_done()
endif

subdir('packaging')
subdir('bindings/lapack')
subdir('bindings/mpi')
subdir('tools')
subdir('bindings/petsc')
if get_option('tests')
  subdir('tests/audits')
  subdir('tests')
  subdir('docs/examples')
endif
