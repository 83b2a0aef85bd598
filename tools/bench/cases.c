/* What bench can time: each op's inputs, cost and call. */
#include "bench/bench.h"
#include "cli.h"
#include "generate.h"

#include <string.h>

enum { DEFAULT_RANK = 64 };

static const bench_op ops[] = {
    {"eig", .routine = ROUTINE_EIG},
    {"eig-values", ROUTINE_EIG, .values_only = true},
    {"eig-lowest", ROUTINE_EIG, .range = EGP_INDEX},
    {"eig-interval", ROUTINE_EIG, .range = EGP_INTERVAL},
    {"eig-batch", ROUTINE_EIG, .takes_k = true, .batch = true},
    {"eig-batch-values", ROUTINE_EIG, .takes_k = true, .values_only = true, .batch = true},
    {"symv", .routine = ROUTINE_SYMV},
    {"gemv", ROUTINE_GEMV, .takes_k = true, .takes_trans = true},
    {"gemm", ROUTINE_GEMM, .takes_k = true, .takes_trans = true},
    {"symm", ROUTINE_SYMM, .takes_k = true},
    {"syr2k", ROUTINE_SYR2K, .takes_k = true},
    {"potrf", .routine = ROUTINE_POTRF},
    {"trsm", ROUTINE_TRSM, .takes_k = true, .takes_trans = true},
    {"copy", .routine = ROUTINE_COPY},
};

const bench_op *op_named(const char *name) {
    for (int i = 0; i < COUNT_OF(ops); i++) {
        if (strcmp(name, ops[i].name) == 0) {
            return &ops[i];
        }
    }
    return NULL;
}

const bench_op *find_op(const char *name) {
    if (!op_named(name)) {
        fail(EXIT_BAD_INPUT, "'%s' is not an op; see 'eigenport bench --help'", name);
    }
    return op_named(name);
}

/* Pencils for every compute unit, but fewer where each is work enough by itself. */
static int64_t default_pencils(int64_t n, int compute_units) {
    enum { ELEMENTS_PER_UNIT = 1 << 17, MOST_PER_UNIT = 128 };
    const int64_t most_cubed = INT64_C(1) << 35;
    int64_t each = larger(smaller(ELEMENTS_PER_UNIT / n / n, MOST_PER_UNIT), 1);
    return larger(smaller(each * compute_units, most_cubed / n / n / n), 1);
}

int64_t default_k(const bench_op *op, int64_t n, int compute_units) {
    return op->batch                      ? default_pencils(n, compute_units)
           : op->routine == ROUTINE_SYR2K ? DEFAULT_RANK
           : op->routine == ROUTINE_SYMM  ? EGP_BANDWIDTH
                                          : n;
}

/* Matrices side by side, each with a key of its own. */
static egp_view generate_batch(recipe r, int64_t count) {
    egp_view all = new_matrix(r.type, r.rows, r.cols * count);
#pragma omp parallel for if (all.rows * all.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < all.cols; j++) {
        recipe member = r;
        member.key = mix(r.key + (uint64_t)(j / r.cols));
        for (int64_t i = 0; i < r.rows; i++) {
            set_element(all, i, j, recipe_element(&member, i, j % r.cols));
        }
    }
    return all;
}

/* Outputs start as noise, so that a call that writes nothing fails its check. */
job make_inputs(egp_context *ctx, const bench_case *c) {
    egp_type type = c->type;
    int64_t n = c->n;
    int64_t k = c->k;
    job task = {.routine = c->op->routine, .trans = c->trans ? EGP_ADJOINT : EGP_PLAIN};
    recipe symmetric = pencil_a(type, n, n, DEFAULT_SEED);
    recipe definite = pencil_b(type, n, n, DEFAULT_SEED);
    recipe operands[3] = {0};
    switch (task.routine) {
    case ROUTINE_EIG:
        task.pencils = c->op->batch ? k : 0;
        task.vectors = !c->op->values_only;
        task.count = c->op->range == EGP_ALL ? n : larger(n / 10, 1);
        task.eig = c->eig;
        task.eig.range = c->op->range;
        task.eig.last = task.count - 1;
        task.eig.overwrite = true;
        operands[0] = symmetric;
        operands[1] = c->standard ? (recipe){0} : definite;
        operands[2] = random_matrix(egp_real_type(type), n, 1, 2);
        break;
    case ROUTINE_SYMV:
    case ROUTINE_GEMV:
        operands[0] = task.routine == ROUTINE_SYMV ? symmetric : random_matrix(type, n, k, 0);
        operands[1] = random_matrix(type, c->trans ? n : k, 1, 1);
        operands[2] = random_matrix(type, c->trans ? k : n, 1, 2);
        break;
    case ROUTINE_GEMM:
        operands[0] = random_matrix(type, c->trans ? k : n, c->trans ? n : k, 0);
        operands[1] = random_matrix(type, k, n, 1);
        operands[2] = random_matrix(type, n, n, 2);
        break;
    case ROUTINE_SYMM:
        operands[0] = symmetric;
        operands[1] = random_matrix(type, n, k, 1);
        operands[2] = random_matrix(type, n, k, 2);
        break;
    case ROUTINE_SYR2K:
        operands[0] = random_matrix(type, n, k, 0);
        operands[1] = random_matrix(type, n, k, 1);
        operands[2] = symmetric;
        break;
    case ROUTINE_POTRF:
        operands[2] = definite;
        break;
    case ROUTINE_TRSM:
        /* Near I, so that a train of solves in place neither overflows nor underflows. */
        definite.shift = 1;
        definite.scale /= 4;
        operands[0] = definite;
        operands[2] = random_matrix(type, n, k, 2);
        break;
    case ROUTINE_COPY:
        operands[0] = random_matrix(type, n, n, 0);
        operands[2] = random_matrix(type, n, n, 2);
        break;
    }
    double bytes = 0;
    for (int i = 0; i < 3; i++) {
        bytes += matrix_bytes(operands[i].type, operands[i].rows, operands[i].cols);
    }
    /* Inputs and results; on the host also the working copies and the workspace. */
    require_memory((egp_device(ctx)->memory == EGP_HOST ? 4 : 2) * bytes *
                       (double)larger(task.pencils, 1),
                   c->op->name);
    egp_view *views[] = {&task.a, &task.b, &task.c};
    for (int i = 0; i < 3; i++) {
        *views[i] = !operands[i].rows ? egp_none()
                    : task.pencils    ? generate_batch(operands[i], k)
                                      : generate(operands[i]);
    }
    if (c->spectrum != RANDOM) {
        impose_spectrum(ctx, &task, c->spectrum);
    }
    if (c->op->range == EGP_INTERVAL) {
        choose_interval(ctx, &task);
    }
    return task;
}

double case_bytes(const bench_case *c) {
    switch (c->op->routine) {
    case ROUTINE_SYMV:
        return matrix_bytes(c->type, c->n, c->n + 1) / 2;
    case ROUTINE_GEMV:
        return matrix_bytes(c->type, c->n, c->k);
    case ROUTINE_COPY:
        return 2 * matrix_bytes(c->type, c->n, c->n);
    default:
        return 0;
    }
}

double case_flops(const bench_case *c) {
    double product = (egp_is_complex(c->type) ? 8 : 2) * (double)c->n * (double)c->n * (double)c->k;
    switch (c->op->routine) {
    case ROUTINE_GEMM:
    case ROUTINE_SYMM:
    case ROUTINE_SYR2K:
        return product;
    case ROUTINE_TRSM:
        return product / 2;
    case ROUTINE_POTRF:
        return product / 6;
    default:
        return 0;
    }
}

egp_view as_batch(egp_view all, int64_t count) {
    egp_view first = egp_block(all, 0, 0, all.rows, all.cols / count);
    return all.batch ? egp_batch(first, count, first.rows * first.cols) : all;
}

egp_status solve_pencils(egp_context *ctx, const job *task, egp_view x, egp_eig_result *result) {
    int64_t k = task->pencils;
    return k ? egp_eig_batch(ctx, as_batch(task->a, k), as_batch(task->b, k), as_batch(task->c, k),
                             as_batch(x, k), &task->eig, NULL)
             : egp_eig(ctx, task->a, task->b, task->c,
                       egp_block(x, 0, 0, x.rows, smaller(x.cols, task->count)), &task->eig,
                       result);
}

egp_status run_eigenport(egp_context *ctx, const job *task, egp_eig_result *result) {
    switch (task->routine) {
    case ROUTINE_EIG:
        return solve_pencils(ctx, task, task->vectors ? task->a : egp_none(), result);
    case ROUTINE_SYMV:
        return egp_symv(ctx, 1, task->a, task->b, 0, task->c);
    case ROUTINE_GEMV:
        return egp_gemv(ctx, task->trans, 1, task->a, task->b, 0, task->c);
    case ROUTINE_GEMM:
        return egp_gemm(ctx, task->trans, EGP_PLAIN, 1, task->a, task->b, 0, task->c);
    case ROUTINE_SYMM:
        return egp_symm(ctx, 1, task->a, task->b, 0, task->c);
    case ROUTINE_SYR2K:
        return egp_syr2k(ctx, -1, task->a, task->b, 1, task->c);
    case ROUTINE_POTRF:
        return egp_cholesky(ctx, task->c, NULL);
    case ROUTINE_TRSM:
        return egp_trsm(ctx, EGP_LEFT, task->trans, task->a, task->c);
    default:
        return egp_transfer(ctx, task->a, task->c);
    }
}
