/* eigenport gen */
#include "cli.h"
#include "formats/writers.h"

#include <limits.h>
#include <stdlib.h>

static const char help[] =
    "Usage: eigenport gen random|banded A [B] --n N [OPTION...]\n\n"
    "Writes a symmetric or Hermitian A, uniform in [-1/2, 1/2], and a positive definite B.\n"
    "Each name ends in .npy, .mtx or .mtx.gz.\n\n"
    "  --n N           the order\n"
    "  --bandwidth W   banded: diagonals on each side of the main one (default 1)\n"
    "  --type T        s, d (default), c or z\n"
    "  --seed S        default 1\n";

static output *begin_matrix_output(const char *path) {
    if (!has_suffix(path, ".npy") && !has_suffix(path, ".mtx") && !has_suffix(path, ".mtx.gz")) {
        fail(EXIT_BAD_INPUT, "%s: the name must end in .npy, .mtx or .mtx.gz", path);
    }
    return begin_output(path);
}

static void write_matrix(output *out, const char *path, recipe matrix) {
    if (has_suffix(path, ".npy")) {
        egp_view a = generate(matrix);
        write_npy(out, a);
        free(a.data);
    } else {
        write_matrix_market(out, &matrix);
    }
}

int gen_command(int argc, char **argv) {
    static const struct option options[] = {
        {"n", required_argument, NULL, 'n'},    {"bandwidth", required_argument, NULL, 'w'},
        {"type", required_argument, NULL, 't'}, {"seed", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},       {0}};
    int64_t n = -1;
    int64_t bandwidth = -1;
    egp_type type = EGP_F64;
    uint64_t seed = DEFAULT_SEED;
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        if (option == 'n') {
            n = parse_integer("--n", optarg, 0, INT_MAX);
        } else if (option == 'w') {
            bandwidth = parse_integer("--bandwidth", optarg, 0, INT_MAX);
        } else if (option == 't') {
            type = parse_type(optarg);
        } else {
            seed = (uint64_t)parse_integer("--seed", optarg, 0, INT64_MAX);
        }
    }
    int files = argc - optind - 1;
    if (files < 1 || files > 2 || n < 0) {
        fail(EXIT_BAD_INPUT, "gen takes a kind, one or two files, and --n; see '%s --help'",
             argv[0]);
    }
    bool banded = parse_choice("gen", argv[optind], "random|banded") == 1;
    if (!banded && bandwidth >= 0) {
        fail(EXIT_BAD_INPUT, "--bandwidth belongs to 'gen banded'");
    }
    bandwidth = !banded ? n : bandwidth < 0 ? 1 : bandwidth;

    char **paths = argv + optind + 1;
    output *a = begin_matrix_output(paths[0]);
    output *b = files == 2 ? begin_matrix_output(paths[1]) : NULL;
    write_matrix(a, paths[0], pencil_a(type, n, bandwidth, seed));
    if (b) {
        write_matrix(b, paths[1], pencil_b(type, n, bandwidth, seed));
    }
    commit_outputs();
    return EXIT_SUCCESS;
}
