/* eigenport solve: its options, and the way from files to the solution of a sparse system. */
#include "formats/writers.h"
#include "profile.h"
#include "sparse/command.h"

#include <inttypes.h>
#include <stdlib.h>

static const char help[] =
    "Usage: eigenport solve A [b] [OPTION...]\n\n"
    "Solves A x = b for each column of b (default: A times ones). A is real, sparse and square;\n"
    "each file is Matrix Market (plain or gzip) or .npy. The report goes to standard error.\n\n"
    "  --output FILE       write x, as .npy, .mtx or .mtx.gz\n"
    "  --method M          auto (default), cg, gmres, bicgstab or jacobi\n"
    "  --precond P         auto (default), none, jacobi, ic, ilu, ilut, block-jacobi or ras\n"
    "  --tol T             on the true |b - A x| / |b| (default 1e-8; 1e-4 in single)\n"
    "  --max-iterations N  give up after that many\n"
    "  --guess FILE        start from this x\n"
    "  --restart R         gmres: iterations between restarts (default 30)\n"
    "  --damping W         --method jacobi: the length of a step (default 1)\n"
    "  --fill-level K      ilu, block-jacobi, ras: factor by ILU(K) (default 0)\n"
    "  --drop-tol T        ilut: drop below T times the row's norm (default 1e-4)\n"
    "  --row-fill N        ilut: most entries that a row of L or U gains (default 20)\n"
    "  --subdomains N      block-jacobi, ras: how many (default: by order and backend)\n"
    "  --overlap N         ras: layers of neighbours (default 1)\n"
    "  --unconsolidated    compose ICCG or Jacobi iteration from plain operators\n" HISTORY_HELP
        RUN_HELP;

typedef struct request {
    run_options run;
    egp_plan_options plan;
    egp_solve_options solve;
    const char *a_path, *b_path, *guess_path, *output_path, *history_path;
} request;

static int parse_count(const char *option, const char *text, int least) {
    return (int)parse_integer(option, text, least, INT32_MAX);
}

static void take_plan_option(request *r, int option, char *text) {
    egp_plan_options *plan = &r->plan;
    switch (option) {
    case 'm':
        plan->method = (egp_method)parse_choice("--method", text, METHODS);
        break;
    case 'c':
        plan->preconditioner = (egp_preconditioner)parse_choice("--precond", text, PRECONDITIONERS);
        break;
    case 'r':
        plan->restart = parse_count("--restart", text, 1);
        break;
    case 'w':
        plan->damping = parse_positive("--damping", text);
        break;
    case 'k':
        plan->fill_level = parse_count("--fill-level", text, 0);
        break;
    case 'd':
        plan->drop_tolerance = parse_positive("--drop-tol", text);
        break;
    case 'f':
        plan->row_fill = parse_count("--row-fill", text, 1);
        break;
    case 's':
        plan->subdomains = parse_count("--subdomains", text, 1);
        break;
    case 'v':
        plan->overlap = parse_count("--overlap", text, 1);
        break;
    case 'u':
        plan->unconsolidated = true;
        break;
    default:
        take_run_option(&r->run, option, text);
    }
}

/* The library passes over an option that it has no use for, which here would hide a mistake. */
static void require_uses(egp_plan_options plan) {
    const egp_preconditioner kind = plan.preconditioner;
    const bool in_parts = kind == EGP_BLOCK_JACOBI || kind == EGP_RAS;
    const bool open = plan.method == EGP_ANY_METHOD;
    require_use(plan.restart > 0, open || plan.method == EGP_GMRES, "--restart", "--method gmres");
    require_use(plan.damping > 0, plan.method == EGP_JACOBI, "--damping", "--method jacobi");
    require_use(plan.fill_level > 0, kind == EGP_ILU || in_parts, "--fill-level",
                "--precond ilu, block-jacobi and ras");
    require_use(plan.drop_tolerance > 0, kind == EGP_ILUT, "--drop-tol", "--precond ilut");
    require_use(plan.row_fill > 0, kind == EGP_ILUT, "--row-fill", "--precond ilut");
    require_use(plan.subdomains > 0, in_parts, "--subdomains", "--precond block-jacobi and ras");
    require_use(plan.overlap > 0, kind == EGP_RAS, "--overlap", "--precond ras");
}

static request parse_request(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, nullptr, 'o'},
                                            {"method", required_argument, nullptr, 'm'},
                                            {"precond", required_argument, nullptr, 'c'},
                                            {"tol", required_argument, nullptr, 't'},
                                            {"max-iterations", required_argument, nullptr, 'i'},
                                            {"guess", required_argument, nullptr, 'g'},
                                            {"restart", required_argument, nullptr, 'r'},
                                            {"damping", required_argument, nullptr, 'w'},
                                            {"fill-level", required_argument, nullptr, 'k'},
                                            {"drop-tol", required_argument, nullptr, 'd'},
                                            {"row-fill", required_argument, nullptr, 'f'},
                                            {"subdomains", required_argument, nullptr, 's'},
                                            {"overlap", required_argument, nullptr, 'v'},
                                            {"unconsolidated", no_argument, nullptr, 'u'},
                                            {"history", required_argument, nullptr, 'H'},
                                            {"help", no_argument, nullptr, 'h'},
                                            RUN_OPTIONS,
                                            {}};
    request r = {.run.precision = FROM_FILES};
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        switch (option) {
        case 'o':
            r.output_path = optarg;
            break;
        case 't':
            r.solve.tolerance = parse_positive("--tol", optarg);
            break;
        case 'i':
            r.solve.max_iterations = parse_count("--max-iterations", optarg, 1);
            break;
        case 'g':
            r.guess_path = optarg;
            r.solve.has_guess = true;
            break;
        case 'H':
            r.history_path = optarg;
            break;
        default:
            take_plan_option(&r, option, optarg);
        }
    }
    if (argc - optind < 1 || argc - optind > 2) {
        fail(EXIT_BAD_INPUT, "solve takes one or two files; see '%s --help'", argv[0]);
    }
    r.a_path = argv[optind];
    r.b_path = argv[optind + 1];
    require_uses(r.plan);
    return r;
}

/* ---- Input ---- */

typedef struct linear_system {
    egp_csr a;
    egp_view b, x;
    bool x_is_vector; /* to be saved with one dimension */
} linear_system;

static egp_view times_ones(egp_csr a) {
    egp_view ones = new_matrix(a.type, a.cols, 1);
    for (int64_t i = 0; i < a.cols; i++) {
        set_element(ones, i, 0, 1);
    }
    egp_view b = new_matrix(a.type, a.rows, 1);
    multiply_csr(a, ones, b);
    free(ones.data);
    for (int64_t i = 0; i < a.rows; i++) {
        if (!isfinite(creal(element(b, i, 0)))) {
            fail(EXIT_BAD_INPUT, "A times ones overflows, so it cannot serve as b; give a b");
        }
    }
    return b;
}

/* Every header is judged before any file is read. */
static linear_system read_system(const request *r) {
    matrix_file a;
    matrix_file b = {.cols = 1};
    matrix_file guess;
    protect_input(r->a_path);
    open_sparse(&a, r->a_path);
    require_filled_rows(&a);
    if (r->b_path) {
        protect_input(r->b_path);
        open_columns(&b, r->b_path, "b", a.rows);
    }
    if (r->guess_path) {
        open_columns(&guess, r->guess_path, "the guess", a.rows);
        if (guess.cols != b.cols) {
            fail(EXIT_BAD_INPUT, "%s: the guess has %" PRId64 " column(s), but b has %" PRId64,
                 guess.path, guess.cols, b.cols);
        }
    }
    require_use(r->history_path, b.cols == 1, "--history", "a b of one column");
    require_memory(matrix_bytes(EGP_F64, a.rows, 2 * b.cols), "b and x");

    egp_type type = working_type(r->run.precision, a.type, r->b_path ? b.type : a.type);
    linear_system s = {.x_is_vector = b.is_npy ? b.is_vector : b.cols == 1};
    s.a = read_sparse(&a, "A", type);
    s.b = r->b_path ? read_columns(&b, "b", type) : times_ones(s.a);
    s.x = r->guess_path ? read_columns(&guess, "x", type) : new_matrix(type, s.b.rows, s.b.cols);
    return s;
}

/* ---- The report ---- */

static void print_parameter(const char *name, double value) {
    if (value > 0) {
        fprintf(stderr, ", %s %g", name, value);
    }
}

/* What the plan ended with, which after a failed default is not what it began with. */
static void print_plan(egp_csr a, egp_plan_info info) {
    const egp_plan_options ran = info.options;
    fprintf(stderr, "matrix          order %" PRId64 ", %" PRId64 " entries, %ssymmetric, %s\n",
            a.rows, info.entries, info.symmetric ? "" : "not ",
            is_single(a.type) ? "single" : "double");
    fprintf(stderr, "method          %s%s", choice_name(METHODS, (int)ran.method).text,
            ran.unconsolidated ? ", unconsolidated" : "");
    print_parameter("restart", ran.restart);
    print_parameter("damping", ran.damping);
    fprintf(stderr, "\npreconditioner  %s",
            choice_name(PRECONDITIONERS, (int)ran.preconditioner).text);
    print_parameter("shift", info.shift);
    print_parameter("fill level", ran.fill_level);
    print_parameter("drop tolerance", ran.drop_tolerance);
    print_parameter("row fill", ran.row_fill);
    print_parameter("subdomains", ran.subdomains);
    print_parameter("overlap", ran.overlap);
    print_parameter("colours", (double)info.colours);
    print_parameter("levels", (double)info.levels);
    fputc('\n', stderr);
}

static void print_results(const egp_solve_result *results, int64_t count) {
    int64_t iterations = 0;
    double residual = 0;
    for (int64_t j = 0; j < count; j++) {
        iterations = larger(iterations, results[j].iterations);
        residual = worse(residual, results[j].residual);
    }
    char among[48] = "";
    if (count > 1) {
        snprintf(among, sizeof among, " (the largest of %" PRId64 " columns)", count);
    }
    fprintf(stderr, "iterations      %" PRId64 "%s\ntrue residual   %.2e%s\n", iterations, among,
            residual, among);
}

/* ---- Solving ---- */

static void solve_and_report(const request *r, linear_system s, output *solution, output *history) {
    egp_context *ctx = open_sparse_backend(&r->run.backend, s.a, s.b.cols);
    egp_solve_result *results = new_array(s.b.cols, sizeof *results);
    progress watcher = begin_progress(history);
    egp_solve_options options = r->solve;
    options.monitor = s.b.cols == 1 ? watcher.monitor : nullptr;
    options.monitor_data = &watcher;
    egp_plan *plan = nullptr;

    egp_reset_profile(ctx, r->run.profile);
    double start = wall_seconds();
    require(ctx, egp_plan_solve(ctx, s.a, &r->plan, &plan));
    double planned = wall_seconds();
    egp_status status = egp_solve(plan, s.b, s.x, &options, results);
    double solved = wall_seconds();
    end_progress(&watcher);

    if (status == EGP_OK || status == EGP_NO_CONVERGENCE) {
        print_plan(s.a, egp_describe_plan(plan));
        print_results(results, s.b.cols);
        fprintf(stderr, "time            set-up %.3g s, solve %.3g s", planned - start,
                solved - planned);
        report_backend(ctx, &r->run.backend);
        if (r->run.profile) {
            report_profile(ctx);
        }
    }
    require_converged(ctx, status, solution);
    if (solution) {
        write_columns(solution, s.x, s.x_is_vector);
    }
    commit_outputs();
    free(results);
    egp_destroy_plan(plan);
    egp_destroy(ctx);
}

int solve_command(int argc, char **argv) {
    request r = parse_request(argc, argv);
    output *history = r.history_path ? begin_output(r.history_path) : nullptr;
    if (r.guess_path) {
        protect_input(r.guess_path); /* from the history: the solution may replace it */
    }
    output *solution = r.output_path ? begin_matrix_output(r.output_path) : nullptr;
    double start = wall_seconds();
    linear_system s = read_system(&r);
    report_reading(&r.run, start);
    solve_and_report(&r, s, solution, history);
    free_csr(s.a);
    free(s.b.data);
    free(s.x.data);
    return EXIT_SUCCESS;
}
