/* eigenport bench: its options, and the start of a run. */
#include "bench/bench.h"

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

enum { DEFAULT_EDGE = 17, GPU_FROM_ORDER = 1500, GPU_FROM_EDGE = 64, MAX_REPEAT = 1000000 };

static list parse_list(const char *option, char *text) {
    list parsed = {};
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
    static const struct option options[] = {{"n", required_argument, nullptr, 'n'},
                                            {"k", required_argument, nullptr, 'k'},
                                            {"type", required_argument, nullptr, 't'},
                                            {"trans", no_argument, nullptr, 'T'},
                                            {"standard", no_argument, nullptr, 's'},
                                            {"upper", no_argument, nullptr, 'L'},
                                            {"problem", required_argument, nullptr, 'i'},
                                            {"spectrum", required_argument, nullptr, 'S'},
                                            {"host", no_argument, nullptr, 'H'},
                                            {"reduction", required_argument, nullptr, 'R'},
                                            {"kind", required_argument, nullptr, 'K'},
                                            {"unstructured", no_argument, nullptr, 'u'},
                                            {"unsymmetric", no_argument, nullptr, 'U'},
                                            {"matrix", required_argument, nullptr, 'm'},
                                            {"peer", no_argument, nullptr, 'p'},
                                            {"profile", no_argument, nullptr, 'P'},
                                            {"repeat", required_argument, nullptr, 'r'},
                                            {"json", no_argument, nullptr, 'j'},
                                            {"help", no_argument, nullptr, 'h'},
                                            BACKEND_OPTIONS,
                                            {}};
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
            b->json = true;
            break;
        default:
            take_backend_option(&b->backend, option, optarg);
        }
    }
}

static void parse_ops(bench *b, int count, char **names) {
    if (count == 0) {
        fail(EXIT_BAD_INPUT, "name an op to time; see 'eigenport bench --help'");
    }
    b->op_count = count;
    b->ops = new_array(count, sizeof(const bench_op *));
    for (int i = 0; i < count; i++) {
        b->ops[i] = op_named(names[i]);
        if (!b->ops[i]) {
            fail(EXIT_BAD_INPUT, "'%s' is not an op; see 'eigenport bench --help'", names[i]);
        }
        b->sparse = is_sparse(b->ops[0]->routine);
        if (is_sparse(b->ops[i]->routine) != b->sparse) {
            fail(EXIT_BAD_INPUT,
                 "time dense and sparse ops in separate runs, as their --n differs");
        }
    }
    require_use(b->file_count > 0, b->sparse, "--matrix", "the sparse ops");
    require_use(b->dense.eig.problem != EGP_AX_LBX, !b->dense.standard, "--problem",
                "a pencil, not to a --standard problem");
}

/* Generated matrices are timed unless files alone are named. */
static void settle_sparse_options(bench *b) {
    for (int t = 0; t < b->types.count; t++) {
        if (egp_is_complex((egp_type)b->types.items[t])) {
            fail(EXIT_BAD_INPUT, "sparse ops take the real types, s and d");
        }
    }
    if (b->kinds.count == 0 && (b->file_count == 0 || b->orders.count > 0)) {
        b->kinds = (list){1,
                          {b->unstructured  ? LAPLACE
                           : b->unsymmetric ? QUASI_DIAGONAL
                                            : STENCIL_7}};
    }
    if (b->orders.count == 0) {
        b->orders = (list){1, {DEFAULT_EDGE}};
    }
}

static bool wants_gpu(const bench *b) {
    bool large = b->orders.count == 0;
    for (int i = 0; i < b->orders.count; i++) {
        large |= b->orders.items[i] >= (b->sparse ? GPU_FROM_EDGE : GPU_FROM_ORDER);
    }
    for (int i = 0; i < b->op_count; i++) {
        large |= b->ops[i]->batch && !b->sparse;
    }
    return large;
}

static void start(bench *b) {
    b->ctx = open_backend(&b->backend, wants_gpu(b));
    use_plugin(b->ctx, nullptr); /* it is not to judge its own results */
    const char *backend = egp_device(b->ctx)->backend;
    if (!b->backend.options.backend) {
        b->backend.options.backend = backend;
    }
    if (b->with_peer) {
        static const char *const peers[2][2] = {{"lapack", "cuda"}, {"petsc", "cusparse"}};
        b->peer =
            load_peer(peers[b->sparse][strcmp(backend, "cuda") == 0], b->backend.options.device);
    }
    if (b->json) {
        measure_ceilings(b);
    } else {
        print_heading(b);
    }
}

int bench_command(int argc, char **argv) {
    bench b = {.types = {1, {EGP_F64}}};
    parse_options(&b, argc, argv);
    parse_ops(&b, argc - optind, argv + optind);
    if (b.sparse) {
        settle_sparse_options(&b);
    }
    start(&b);
    (b.sparse ? run_sparse : run_dense)(&b);
    egp_destroy(b.ctx);
    free(b.ops);
    if (b.exit_status != EXIT_SUCCESS) {
        fputs("eigenport: not every case passed\n", stderr);
    }
    return b.exit_status;
}
