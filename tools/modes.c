/* eigenport modes: its options, and the way from files to the lowest modes. */
#include "formats/writers.h"
#include "profile.h"
#include "sparse/command.h"

#include <inttypes.h>
#include <stdlib.h>

#define MODES_PRECONDITIONERS "auto|jacobi|ic|cholesky"

static const egp_preconditioner preconditioners[] = {EGP_ANY_PRECONDITIONER, EGP_DIAGONAL, EGP_IC,
                                                     EGP_CHOLESKY};

static const char help[] =
    "Usage: eigenport modes K [M] --lowest N [OPTION...]\n\n"
    "Prints the N lowest eigenvalues of K x = lambda M x in ascending order, one a line. K is\n"
    "real, sparse and symmetric, and M positive semidefinite (default: the identity); each is\n"
    "Matrix Market (plain or gzip) or .npy.\n\n"
    "  --lowest N          how many modes\n"
    "  --vectors X.npy     write the modes, one a column, with X^T M X = I\n"
    "  --tol T             on |K x - lambda M x| / ((|K| + |lambda| |M|) |x|), and on each\n"
    "                      eigenvalue's relative error (default 1e-8; 1e-5 in single)\n"
    "  --max-iterations N  give up after that many (default 500)\n"
    "  --precond P         auto (default), jacobi, ic or cholesky\n" HISTORY_HELP RUN_HELP;

typedef struct request {
    run_options run;
    egp_modes_options modes;
    int64_t lowest;
    const char *vectors_path, *history_path;
} request;

static request parse_request(int argc, char **argv) {
    static const struct option options[] = {{"lowest", required_argument, nullptr, 'l'},
                                            {"vectors", required_argument, nullptr, 'x'},
                                            {"tol", required_argument, nullptr, 't'},
                                            {"max-iterations", required_argument, nullptr, 'i'},
                                            {"precond", required_argument, nullptr, 'c'},
                                            {"history", required_argument, nullptr, 'H'},
                                            {"help", no_argument, nullptr, 'h'},
                                            RUN_OPTIONS,
                                            {}};
    request r = {.run.precision = FROM_FILES};
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        switch (option) {
        case 'l':
            r.lowest = parse_integer("--lowest", optarg, 1, INT32_MAX);
            break;
        case 'x':
            r.vectors_path = parse_vectors_path(optarg);
            break;
        case 't':
            r.modes.tolerance = parse_positive("--tol", optarg);
            break;
        case 'i':
            r.modes.max_iterations = parse_integer("--max-iterations", optarg, 1, INT32_MAX);
            break;
        case 'c':
            r.modes.preconditioner =
                preconditioners[parse_choice("--precond", optarg, MODES_PRECONDITIONERS)];
            break;
        case 'H':
            r.history_path = optarg;
            break;
        default:
            take_run_option(&r.run, option, optarg);
        }
    }
    if (argc - optind < 1 || argc - optind > 2 || r.lowest == 0) {
        fail(EXIT_BAD_INPUT, "modes takes one or two files, and --lowest N; see '%s --help'",
             argv[0]);
    }
    return r;
}

static void print_summary(const egp_context *ctx, const request *r, egp_csr k,
                          egp_modes_result result, double seconds) {
    int kind = 0;
    while (preconditioners[kind] != result.preconditioner) {
        kind++;
    }
    fprintf(stderr,
            "%" PRId64 " of %" PRId64 " modes, %s, with %s, %" PRId64
            " iterations, residual %.2e, in %.3g s",
            r->lowest, k.rows, is_single(k.type) ? "single" : "double",
            choice_name(MODES_PRECONDITIONERS, kind).text, result.iterations, result.residual,
            seconds);
    report_backend(ctx, &r->run.backend);
    if (r->run.profile) {
        report_profile(ctx);
    }
}

static void solve_and_report(const request *r, egp_csr k, const egp_csr *m, output *vectors,
                             output *history) {
    egp_context *ctx = open_sparse_backend(&r->run.backend, k, r->lowest);
    egp_view w = new_matrix(k.type, r->lowest, 1);
    egp_view x = vectors ? new_matrix(k.type, k.rows, r->lowest) : egp_none();
    progress watcher = begin_progress(history);
    egp_modes_options options = r->modes;
    options.monitor = watcher.monitor;
    options.monitor_data = &watcher;
    egp_modes_result result = {};

    egp_reset_profile(ctx, r->run.profile);
    double start = wall_seconds();
    egp_status status = egp_modes(ctx, k, m, w, x, &options, &result);
    double seconds = wall_seconds() - start;
    end_progress(&watcher);

    require_converged(ctx, status, vectors);
    print_values(w);
    if (vectors) {
        write_npy(vectors, x);
    }
    commit_outputs();
    print_summary(ctx, r, k, result, seconds);
    free(w.data);
    free(x.data);
    egp_destroy(ctx);
}

int modes_command(int argc, char **argv) {
    request r = parse_request(argc, argv);
    int count = argc - optind;
    output *vectors = r.vectors_path ? begin_output(r.vectors_path) : nullptr;
    output *history = r.history_path ? begin_output(r.history_path) : nullptr;
    matrix_file files[2] = {};
    for (int i = 0; i < count; i++) {
        const char *path = argv[optind + i];
        protect_input(path);
        open_sparse(&files[i], path);
    }
    require_filled_rows(&files[0]);
    int64_t n = files[0].rows;
    if (files[count - 1].rows != n) {
        fail(EXIT_BAD_INPUT, "K (%s) has order %" PRId64 ", but M (%s) has order %" PRId64,
             files[0].path, n, files[1].path, files[1].rows);
    }
    if (r.lowest > n) {
        fail(EXIT_BAD_INPUT, "there are %" PRId64 " eigenvalues, and --lowest asks for %" PRId64, n,
             r.lowest);
    }
    egp_type type = working_type(r.run.precision, files[0].type, files[count - 1].type);
    require_memory(matrix_bytes(type, n, 12 * r.lowest), "a block of that many modes");

    double start = wall_seconds();
    egp_csr k = read_sparse(&files[0], "K", type);
    egp_csr m = count == 2 ? read_sparse(&files[1], "M", type) : (egp_csr){};
    report_reading(&r.run, start);
    solve_and_report(&r, k, count == 2 ? &m : nullptr, vectors, history);
    free_csr(k);
    free_csr(m);
    return EXIT_SUCCESS;
}
