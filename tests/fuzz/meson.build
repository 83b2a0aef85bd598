# libFuzzer comes with Clang, whatever compiles the rest. The readers are compiled again with its
# instruments and without threads, and what else they call comes from the command's own objects.
sources = files('main.c', 'matrix.c', 'number.c', 'results.c')
# Only so that clang-tidy finds their flags.
static_library('fuzz', sources, dependencies: command_dependencies, build_by_default: false)

clang = find_program('clang-22', required: get_option('fuzz'))
fuzzer = []
if clang.found()
  foreach name : ['compare/floors', 'compare/machines', 'compare/match', 'compare/plots',
    'compare/results', 'compare/text', 'eig/input', 'formats/matrix_file', 'formats/mm_entries',
    'formats/mm_header', 'formats/mm_matrix', 'formats/mm_text', 'formats/npy', 'formats/number',
    'formats/transpose', 'sparse/csr']
    sources += files('../../tools/@0@.c'.format(name))
  endforeach
  rest = [
    static_library('command', objects: eigenport_command.extract_all_objects(recursive: false)),
    eig_library, problems_library, accuracy_library, libeigenport,
  ]
  fuzzer += custom_target(input: sources, output: 'fuzz-readers', build_by_default: true, command: [
    clang, '-std=c23', '-O1', '-g1', '-D_GNU_SOURCE', '-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION',
    '-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all',
    '-I@SOURCE_ROOT@/tools', '-I@SOURCE_ROOT@/core/include', '@INPUT@', rest, '-o', '@OUTPUT@',
    '-l:libgomp.so.1', '-ljansson', '-lz', '-Wl,-rpath,$ORIGIN/../..',
  ])
endif
