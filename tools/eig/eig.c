/* eigenport eig: its options, and the way from files to eigenvalues. */
#include "eig/eig.h"

#include "cli.h"
#include "formats/number.h"
#include "formats/writers.h"
#include "profile.h"

#include <eigenport/costs.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: eigenport eig A [B] [OPTION...]\n\n"
    "Prints the eigenvalues of A x = lambda B x in ascending order, one a line. A is symmetric\n"
    "or Hermitian, and B positive definite; each is Matrix Market (plain or gzip) or .npy.\n"
    "A 3-D .npy is a stack of pencils, which are printed with a blank line between them.\n\n"
    "  --vectors X.npy     write the eigenvectors, one a column\n"
    "  --values-only       compute no vectors, even for --check or --profile\n"
    "  --lowest K          only the K lowest\n"
    "  --index I:J         only those from I to J, counted from 0, both included\n"
    "  --interval LO:HI    only those with LO < lambda <= HI\n"
    "  --problem 1|2|3     A x = lambda B x (default), A B x = lambda x, or B A x = lambda x\n"
    "  --drop-tol T        for a nearly singular B: solve on its eigenvectors with values above\n"
    "                      T times the largest\n"
    "  --condense          for a B with zero rows: eliminate the massless unknowns\n"
    "  --accept-singular   take any B that has a Cholesky factor, as LAPACK does\n"
    "  --check             measure the accuracy; exit status 1 if it is too low\n"
    "  --engine E          for one pencil under mpirun: auto (default), elpa, scalapack or "
    "gathered\n" REDUCTION_HELP RUN_HELP;

static double parse_bound(const char *text) {
    double value = 0;
    if (!parse_number(text, &value) || isnan(value)) {
        fail(EXIT_BAD_INPUT, "--interval takes numbers, -inf or inf, not '%s'", text);
    }
    return value;
}

static void parse_range(egp_eig_options *solve, int option, char *text) {
    if (solve->range != EGP_ALL) {
        fail(EXIT_BAD_INPUT, "give only one of --lowest, --index and --interval");
    }
    solve->range = option == 'I' ? EGP_INTERVAL : EGP_INDEX;
    if (option == 'l') {
        solve->last = parse_integer("--lowest", text, 1, INT32_MAX) - 1;
    } else if (option == 'i') {
        const char *last = split_pair("--index", text, ':', "I:J");
        solve->first = parse_integer("I in --index I:J", text, 0, INT32_MAX);
        solve->last = parse_integer("J in --index I:J", last, solve->first, INT32_MAX);
    } else {
        solve->high = parse_bound(split_pair("--interval", text, ':', "LO:HI"));
        solve->low = parse_bound(text);
        if (solve->low >= solve->high) {
            fail(EXIT_BAD_INPUT, "--interval LO:HI needs LO below HI");
        }
    }
}

static void check_ways_out(const egp_eig_options *solve, bool has_b) {
    int given = (solve->drop_tolerance > 0) + solve->condense + solve->accept_singular;
    if (given > 1) {
        fail(EXIT_BAD_INPUT, "give only one of --drop-tol, --condense and --accept-singular");
    }
    if (given && !has_b) {
        fail(EXIT_BAD_INPUT, "--drop-tol, --condense and --accept-singular need a B");
    }
    if (solve->drop_tolerance >= 1) {
        fail(EXIT_BAD_INPUT,
             "--drop-tol is relative to B's largest eigenvalue, so must be below 1");
    }
    require_use(solve->condense, solve->problem == EGP_AX_LBX, "--condense", "--problem 1");
}

request parse_request(int argc, char **argv) {
    static const struct option options[] = {{"vectors", required_argument, nullptr, 'x'},
                                            {"values-only", no_argument, nullptr, 'v'},
                                            {"lowest", required_argument, nullptr, 'l'},
                                            {"index", required_argument, nullptr, 'i'},
                                            {"interval", required_argument, nullptr, 'I'},
                                            {"problem", required_argument, nullptr, 't'},
                                            {"reduction", required_argument, nullptr, 'R'},
                                            {"drop-tol", required_argument, nullptr, 'D'},
                                            {"condense", no_argument, nullptr, 'C'},
                                            {"accept-singular", no_argument, nullptr, 'S'},
                                            {"check", no_argument, nullptr, 'c'},
                                            {"engine", required_argument, nullptr, 'e'},
                                            {"help", no_argument, nullptr, 'h'},
                                            RUN_OPTIONS,
                                            {}};
    request r = {.run.precision = FROM_FILES};
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        switch (option) {
        case 'x':
            r.vectors_path = parse_vectors_path(optarg);
            break;
        case 'v':
            r.values_only = true;
            break;
        case 'l':
        case 'i':
        case 'I':
            parse_range(&r.solve, option, optarg);
            break;
        case 't':
            r.solve.problem = (egp_problem)parse_choice("--problem", optarg, "1|2|3");
            break;
        case 'R':
            r.solve.reduction = parse_reduction(optarg);
            break;
        case 'D':
            r.solve.drop_tolerance = parse_positive("--drop-tol", optarg);
            break;
        case 'C':
            r.solve.condense = true;
            break;
        case 'S':
            r.solve.accept_singular = true;
            break;
        case 'c':
            r.check = true;
            break;
        case 'e':
            r.engine = parse_choice("--engine", optarg, "auto|elpa|scalapack|gathered");
            break;
        default:
            take_run_option(&r.run, option, optarg);
        }
    }
    int files = argc - optind;
    if (files < 1 || files > 2) {
        fail(EXIT_BAD_INPUT, "eig takes one or two files; see '%s --help'", argv[0]);
    }
    if (files == 1 && r.solve.problem != EGP_AX_LBX) {
        fail(EXIT_BAD_INPUT, "--problem 2 and 3 need a B");
    }
    check_ways_out(&r.solve, files == 2);
    if (r.vectors_path && r.values_only) {
        fail(EXIT_BAD_INPUT, "give only one of --vectors and --values-only");
    }
    r.values_only = r.values_only || !(r.vectors_path || r.check || r.run.profile);
    r.solve.overwrite = !r.check;
    return r;
}

const char *in_command_terms(const char *message) {
    /* No name on the right is longer than its left. */
    static const char *const names[][2] = {{"options.drop_tolerance", "--drop-tol"},
                                           {"options.condense", "--condense"},
                                           {"options.accept_singular", "--accept-singular"}};
    static char text[1024];
    snprintf(text, sizeof text, "%s", message);
    for (int i = 0; i < COUNT_OF(names); i++) {
        size_t old = strlen(names[i][0]), new = strlen(names[i][1]);
        for (char *at; (at = strstr(text, names[i][0]));) {
            memcpy(at, names[i][1], new);
            memmove(at + new, at + old, strlen(at + old) + 1);
        }
    }
    return text;
}

int64_t most_pairs(const request *r, int64_t n) {
    return r->solve.range == EGP_INDEX ? r->solve.last - r->solve.first + 1 : n;
}

/* Refuses from the headers alone what would fail after minutes of reading. */
void require_room(egp_context *ctx, const request *r, egp_type type, int64_t n, int files) {
    char purpose[64];
    snprintf(purpose, sizeof purpose, "a problem of order %" PRId64, n);
    int64_t count = most_pairs(r, n);
    double bytes =
        files * matrix_bytes(type, n, n) + (r->values_only ? 0 : matrix_bytes(type, n, count));
    require_memory(bytes, purpose);

    egp_view a = egp_host_matrix(type, n, n, nullptr, larger(n, 1));
    egp_view w = egp_host_matrix(egp_real_type(type), count, 1, nullptr, a.ld);
    egp_view x = r->values_only ? egp_none() : egp_block(a, 0, 0, n, count);
    size_t workspace = 0;
    require(ctx,
            egp_eig_workspace(ctx, a, files == 2 ? a : egp_none(), w, x, &r->solve, &workspace));
    const egp_device_info *device = egp_device(ctx);
    if (device->memory == EGP_HOST) {
        bool projects = r->solve.drop_tolerance > 0 || r->solve.condense;
        double checker =
            r->check ? (projects ? 16 : 2 * files) * matrix_bytes(double_type(type), n, n) : 0;
        require_memory(bytes + (double)workspace + checker, purpose);
    } else if (workspace > device->memory_bytes) {
        fail(EXIT_UNAVAILABLE, "%s needs %.3g GB on the %s, which has %.3g GB; try --backend cpu",
             purpose, (double)workspace / 1e9, device->device, (double)device->memory_bytes / 1e9);
    }
}

void report_solve(const request *r, egp_type type, egp_eig_result result, double seconds) {
    fprintf(stderr, "%" PRId64 " of %" PRId64 " %s, %s %s, %s, in %.3g s", result.count,
            result.rank, r->values_only ? "eigenvalues" : "eigenpairs",
            egp_is_complex(type) ? "complex" : "real", is_single(type) ? "single" : "double",
            reduction_name(result.reduction), seconds);
}

void report_condition(egp_eig_result result, int64_t n) {
    fprintf(stderr, "B: rank %" PRId64 " of %" PRId64 ", condition estimate %.1e\n", result.rank, n,
            result.condition);
}

static int solve_and_report(egp_context *ctx, const request *r, pencil input, output *vectors) {
    egp_type type = input.a.type;
    int64_t n = input.a.rows;
    egp_view w = new_matrix(egp_real_type(type), most_pairs(r, n), 1);
    egp_view x = r->values_only ? egp_none() : new_matrix(type, n, w.rows);
    egp_eig_result result = {};
    egp_reset_profile(ctx, r->run.profile);
    double start = wall_seconds();
    egp_status status = egp_eig(ctx, input.a, input.b, w, x, &r->solve, &result);
    if (status != EGP_OK) {
        fail(exit_status_of(status), "%s", in_command_terms(explain(ctx, status)));
    }
    double seconds = wall_seconds() - start;
    w.rows = result.count;
    x.cols = result.count;

    print_values(w);
    if (vectors) {
        write_npy(vectors, x);
        commit_outputs();
    }
    report_solve(r, type, result, seconds);
    report_backend(ctx, &r->run.backend);
    if (input.b.batch) {
        report_condition(result, n);
    }
    if (r->run.profile) {
        report_profile(ctx);
    }
    egp_reset_profile(ctx, false);
    bool passed = !r->check || check_solution(ctx, input, &r->solve, w, x, result);
    free(w.data);
    free(x.data);
    return passed ? EXIT_SUCCESS : EXIT_NUMERICAL;
}

void open_pencil(pencil_files *files, const request *r, int count, char **paths) {
    *files = (pencil_files){.has_b = count == 2};
    matrix_file *a = &files->a, *b = files->has_b ? &files->b : a;
    for (int i = 0; i < count; i++) {
        protect_input(paths[i]);
        open_squares(i == 0 ? a : b, paths[i]);
    }
    if (b->rows != a->rows) {
        fail(EXIT_BAD_INPUT, "A (%s) has order %" PRId64 ", but B (%s) has order %" PRId64, a->path,
             a->rows, b->path, b->rows);
    }
    if (r->solve.range == EGP_INDEX && r->solve.last >= a->rows) {
        fail(EXIT_BAD_INPUT,
             "there are %" PRId64 " eigenvalues, and the range asked for needs %" PRId64, a->rows,
             r->solve.last + 1);
    }
    if (b->is_stack && !a->is_stack) {
        fail(EXIT_BAD_INPUT, "B (%s) is a stack, but A (%s) is one matrix", b->path, a->path);
    }
    if (b->is_stack && b->members != a->members) {
        fail(EXIT_BAD_INPUT, "A (%s) is a stack of %" PRId64 ", but B (%s) is one of %" PRId64,
             a->path, a->members, b->path, b->members);
    }
    require_use(r->engine != 0, !a->is_stack && launched_ranks() > 1, "--engine",
                "one pencil on several ranks");
    files->type = working_type(r->run.precision, a->type, b->type);
}

double gpu_gain(const request *r, const pencil_files *files, int64_t pencils) {
    return egp_eig_gpu_gain(files->type, files->a.rows, pencils, files->has_b,
                            !r->values_only && r->solve.range == EGP_ALL);
}

int eig_command(int argc, char **argv) {
    request r = parse_request(argc, argv);
    output *vectors = r.vectors_path ? begin_output(r.vectors_path) : nullptr;
    pencil_files files;
    open_pencil(&files, &r, argc - optind, argv + optind);
    if (files.a.is_stack) {
        return solve_stack(&r, &files, vectors);
    }
    egp_context *ctx = open_backend(&r.run.backend, gpu_gain(&r, &files, 1) >= 1);
    require_room(ctx, &r, files.type, files.a.rows, 1 + files.has_b);

    double start = wall_seconds();
    pencil input = {read_hermitian(&files.a, "A", files.type), egp_none(),
                    .problem = r.solve.problem};
    if (files.has_b) {
        input.b = read_hermitian(&files.b, "B", files.type);
    }
    report_reading(&r.run, start);
    int status = solve_and_report(ctx, &r, input, vectors);
    free(input.a.data);
    free(input.b.data);
    egp_destroy(ctx);
    return status;
}
