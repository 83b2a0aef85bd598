/* eigenport bench: its options, and the loop over cases. */
#include "bench/bench.h"

#include "bench/sparse.h"
#include "cli.h"
#include "element.h"
#include "sparse/problems.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: eigenport bench OP... [OPTION...]\n\n"
    "Times each op on generated data, and checks every result.\n\n"
    "  eig, eig-values, eig-lowest   all pairs; values only; the lowest tenth of the pairs\n"
    "  eig-interval                  the middle tenth of the pairs, asked for by value\n"
    "  eig-batch, eig-batch-values   k pencils in one call (default: enough to fill the device)\n"
    "  symv    y = A x          gemv    y = op(A) x, A is n x k\n"
    "  potrf   A = L L^H        gemm    C = op(A) B, inner dimension k\n"
    "  copy    B = A            syr2k   C -= A B^H + B A^H, of rank k\n"
    "                           symm    C = A B, A symmetric, B with k columns\n"
    "                           trsm    B = op(L)^-1 B, with k columns\n\n"
    "Sparse ops, which a run does not mix with the dense ones:\n"
    "  spmv                   Y = A X, with k columns (default 1)\n"
    "  sptrsv, sptrsv-upper   a solve with the lower or the upper triangle of A\n"
    "  jacobi                 one sweep with its residual norm, out of at most k (100)\n"
    "  iccg, iccg-unconsolidated, ilu-gmres   a solve to 1e-8, or 1e-4 in single precision\n"
    "  iccg-batch             k systems on one pattern, with their factorizations (1000)\n"
    "  modes                  the k lowest (10)\n\n"
    "  --n N,N,...         orders (default 2048; batches 64); sparse: edges of a 3-D grid (17)\n"
    "  --k K,K,...         the other dimension (default n; 64 for syr2k, 32 for symm)\n"
    "  --type T,T,...      s, d (default), c or z\n"
    "  --trans             op is the conjugate transpose\n"
    "  --standard          eig ops: no B\n"
    "  --upper             eig ops: read the upper triangles\n"
    "  --problem P         eig ops: 1, A x = l B x (default); 2, A B x = l x; 3, B A x = l x\n"
    "  --spectrum S        eig ops: random (default), clustered or graded\n"
    "  --host              eig ops: operands in host memory, transfers on the clock\n"
    "  --kind K,K,...      sparse ops: kinds of 'eigenport gen' (default stencil7)\n"
    "  --unstructured, --unsymmetric   as for 'eigenport gen'\n"
    "  --matrix FILE       sparse ops: time a file instead; may be repeated\n"
    "  --peer              also time cuSOLVER, cuBLAS or cuSPARSE on cuda, else LAPACK,\n"
    "                      BLAS or PETSc\n"
    "  --profile           times per stage and operator, from one more run\n"
    "  --repeat R          timed runs (default: fitted to the time that they take)\n"
    "  --json              one JSON object a line\n" REDUCTION_HELP BACKEND_HELP;

enum { DEFAULT_ORDER = 2048, DEFAULT_BATCH_ORDER = 64, MAX_REPEAT = 1000000 };

/* A peer's loop over pencils is cut to about this long. */
static const double loop_seconds = 0.1;

static list parse_list(const char *option, char *text) {
    list parsed = {0};
    while (text) {
        if (parsed.count == MAX_LIST) {
            fail(EXIT_BAD_INPUT, "%s takes at most %d items", option, MAX_LIST);
        }
        const char *item = strsep(&text, ",");
        parsed.items[parsed.count++] = strcmp(option, "--type") == 0 ? parse_type(item)
                                       : strcmp(option, "--kind") == 0
                                           ? parse_choice(option, item, SPARSE_KINDS)
                                           : parse_integer(option, item, 1, INT_MAX);
    }
    return parsed;
}

static void parse_options(bench *b, int argc, char **argv) {
    static const struct option options[] = {{"n", required_argument, NULL, 'n'},
                                            {"k", required_argument, NULL, 'k'},
                                            {"type", required_argument, NULL, 't'},
                                            {"trans", no_argument, NULL, 'T'},
                                            {"standard", no_argument, NULL, 's'},
                                            {"upper", no_argument, NULL, 'L'},
                                            {"problem", required_argument, NULL, 'i'},
                                            {"spectrum", required_argument, NULL, 'S'},
                                            {"host", no_argument, NULL, 'H'},
                                            {"reduction", required_argument, NULL, 'R'},
                                            {"kind", required_argument, NULL, 'K'},
                                            {"unstructured", no_argument, NULL, 'u'},
                                            {"unsymmetric", no_argument, NULL, 'U'},
                                            {"matrix", required_argument, NULL, 'm'},
                                            {"peer", no_argument, NULL, 'p'},
                                            {"profile", no_argument, NULL, 'P'},
                                            {"repeat", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            BACKEND_OPTIONS,
                                            {0}};
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        switch (option) {
        case 'n':
            b->orders = parse_list("--n", optarg);
            break;
        case 'k':
            b->ks = parse_list("--k", optarg);
            break;
        case 't':
            b->types = parse_list("--type", optarg);
            break;
        case 'T':
            b->dense.trans = true;
            break;
        case 's':
            b->dense.standard = true;
            break;
        case 'L':
            b->dense.eig.triangle = EGP_UPPER;
            break;
        case 'i':
            b->dense.eig.problem = (egp_problem)parse_choice("--problem", optarg, "1|2|3");
            break;
        case 'S':
            b->dense.spectrum = (spectrum)parse_choice("--spectrum", optarg, SPECTRA);
            break;
        case 'H':
            b->dense.host = true;
            break;
        case 'R':
            b->dense.eig.reduction = parse_reduction(optarg);
            break;
        case 'K':
            b->kinds = parse_list("--kind", optarg);
            break;
        case 'u':
            b->unstructured = true;
            break;
        case 'U':
            b->unsymmetric = true;
            break;
        case 'm':
            if (b->file_count == MAX_LIST) {
                fail(EXIT_BAD_INPUT, "--matrix may be given at most %d times", MAX_LIST);
            }
            b->files[b->file_count++] = optarg;
            break;
        case 'p':
            b->with_peer = true;
            break;
        case 'P':
            b->profile = true;
            break;
        case 'r':
            b->repeat = (int)parse_integer("--repeat", optarg, 1, MAX_REPEAT);
            break;
        case 'j':
            b->report.json = true;
            break;
        default:
            take_backend_option(&b->backend, option, optarg);
        }
    }
}

int64_t largest_item(const list *numbers) {
    int64_t largest = 0;
    for (int i = 0; i < numbers->count; i++) {
        largest = larger(largest, numbers->items[i]);
    }
    return largest;
}

void start_backend(bench *b, egp_context *ctx) {
    b->ctx = ctx;
    use_plugin(ctx, NULL); /* it is not to judge its own results */
    b->report.device = egp_device(ctx);
    if (!b->backend.options.backend) {
        b->backend.options.backend = b->report.device->backend;
    }
    b->report.portable = b->backend.options.portable_kernels;
    b->report.backend = &b->backend;
    if (b->report.json) {
        measure_ceilings(b);
    }
}

void count_case(bench *b, const outcome *ours, bool passed) {
    if (!passed && b->exit_status == EXIT_SUCCESS) {
        b->exit_status = ours->status ? exit_status_of(ours->status) : EXIT_NUMERICAL;
    }
}

/* Times as many of the first pencils as the loop has time for, and scales up. */
static outcome sample_peer_loop(const bench *b, const verifier *whole, bool host) {
    enum { FEW = 2 };
    int64_t all = whole->inputs.pencils;
    verifier v = *whole;
    v.inputs = some_pencils(whole->inputs, 0, smaller(FEW, all));
    outcome few = run_trial(&v, (trial_options){b->peer, host, .repeat = 1, .backend = b->backend});
    if (few.status != EGP_OK) {
        return few;
    }
    double fit = loop_seconds / few.seconds * (double)v.inputs.pencils;
    int64_t count = (int64_t)fmin(fmax(fit, 1), (double)all);
    v.inputs = some_pencils(whole->inputs, 0, count);
    outcome result =
        run_trial(&v, (trial_options){b->peer, host, .repeat = b->repeat, .backend = b->backend});
    result.seconds *= (double)all / (double)count;
    result.first_seconds += result.seconds * (1 - (double)count / (double)all);
    result.sampled = count < all ? count : 0;
    return result;
}

static void run_case(bench *b, bench_case c) {
    verifier v = {.ctx = b->ctx, .inputs = make_inputs(b->ctx, &c)};
    bench_row row = {.what = c, .theirs = {EGP_DECLINED, .message = "not run"}};
    trial_options ours = {
        .host = c.host, .profile = b->profile, .repeat = b->repeat, .backend = b->backend};
    row.ours = run_trial(&v, ours);
    if (b->backend.plugin && row.ours.status == EGP_OK) {
        ours.backend.plugin = NULL;
        ours.profile = false;
        set_builtin(&row.ours, run_trial(&v, ours));
    }
    row.passed = row.ours.status == EGP_OK && row.ours.error <= error_bound(&c);
    bool with_peer = b->peer && row.ours.status == EGP_OK;
    if (with_peer && c.op->batch && !c.standard && b->peer->loops_over_pencils) {
        row.theirs = sample_peer_loop(b, &v, c.host);
    } else if (with_peer) {
        row.theirs = run_trial(
            &v, (trial_options){b->peer, c.host, .repeat = b->repeat, .backend = b->backend});
    }
    if (row.theirs.status == EGP_OK) {
        row.passed = row.passed && row.theirs.error <= peer_error_bound(&c);
    }
    print_row(&b->report, &row);
    count_case(b, &row.ours, row.passed);
    json_decref(row.ours.profile);
    free_verifier(&v);
}

static void run_op(bench *b, const bench_op *op) {
    bool whole_solve = op->routine == ROUTINE_EIG;
    list orders =
        b->orders.count ? b->orders : (list){1, {op->batch ? DEFAULT_BATCH_ORDER : DEFAULT_ORDER}};
    bool listed_k = op->takes_k && b->ks.count > 0;
    bench_case c = whole_solve ? b->dense : (bench_case){0};
    c.op = op;
    c.trans = b->dense.trans && op->takes_trans;
    for (int t = 0; t < b->types.count; t++) {
        c.type = (egp_type)b->types.items[t];
        for (int i = 0; i < orders.count; i++) {
            c.n = orders.items[i];
            for (int j = 0; j < (listed_k ? b->ks.count : 1); j++) {
                c.k =
                    listed_k ? b->ks.items[j] : default_k(op, c.n, b->report.device->compute_units);
                run_case(b, c);
            }
        }
    }
}

static void run_dense(bench *b, int op_count, char **ops) {
    if (b->file_count > 0) {
        fail(EXIT_BAD_INPUT, "--matrix is for the sparse ops");
    }
    require_use(b->dense.eig.problem != EGP_AX_LBX, !b->dense.standard, "--problem",
                "a pencil, not to a --standard problem");
    bool batches = false;
    for (int i = 0; i < op_count; i++) {
        batches |= find_op(ops[i])->batch;
    }
    enum { GPU_FROM_ORDER = 1500 };
    start_backend(b, open_backend_for(&b->backend, batches || b->orders.count == 0 ||
                                                       largest_item(&b->orders) >= GPU_FROM_ORDER));
    if (b->with_peer) {
        bool cuda = strcmp(b->report.device->backend, "cuda") == 0;
        b->peer = load_peer(cuda ? "cuda" : "lapack", b->backend.options.device);
        b->report.peer = b->peer->name;
    }
    print_heading(&b->report);
    for (int i = 0; i < op_count; i++) {
        run_op(b, find_op(ops[i]));
    }
}

int bench_command(int argc, char **argv) {
    bench b = {.types = {1, {EGP_F64}}};
    parse_options(&b, argc, argv);
    if (optind == argc) {
        fail(EXIT_BAD_INPUT, "name an op to time; see 'eigenport bench --help'");
    }
    int sparse_count = 0;
    for (int i = optind; i < argc; i++) {
        if (find_sparse_op(argv[i])) {
            sparse_count++;
        } else {
            find_op(argv[i]); /* a misspelt op is refused before any is timed */
        }
    }
    if (sparse_count > 0 && sparse_count < argc - optind) {
        fail(EXIT_BAD_INPUT, "time dense and sparse ops in separate runs, as their --n differs");
    }
    (sparse_count > 0 ? run_sparse : run_dense)(&b, argc - optind, argv + optind);
    egp_destroy(b.ctx);
    if (b.exit_status != EXIT_SUCCESS) {
        fputs("eigenport: not every case passed\n", stderr);
    }
    return b.exit_status;
}
