/* What bench can time, what each op costs, and the error that it may have. */
#include "accuracy.h"
#include "bench/bench.h"
#include "element.h"

#include <string.h>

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
    {"symm", ROUTINE_SYMM, .takes_k = true, .default_k = EGP_BANDWIDTH},
    {"syr2k", ROUTINE_SYR2K, .takes_k = true, .default_k = 64},
    {"potrf", .routine = ROUTINE_POTRF},
    {"trsm", ROUTINE_TRSM, .takes_k = true, .takes_trans = true},
    {"copy", .routine = ROUTINE_COPY},
    {"spmv", ROUTINE_SPMV, .takes_k = true, .default_k = 1},
    {"sptrsv", ROUTINE_SPTRSV, .triangle = EGP_LOWER},
    {"sptrsv-upper", ROUTINE_SPTRSV, .triangle = EGP_UPPER},
    {"jacobi", ROUTINE_JACOBI, .takes_k = true, .default_k = 100},
    {"iccg", .routine = ROUTINE_ICCG},
    {"iccg-unconsolidated", ROUTINE_ICCG, .unconsolidated = true},
    {"iccg-batch", ROUTINE_ICCG_BATCH, .takes_k = true, .default_k = 1000, .batch = true},
    {"ilu-gmres", .routine = ROUTINE_ILU_GMRES},
    {"modes", ROUTINE_MODES, .takes_k = true, .default_k = 10},
};

const bench_op *op_named(const char *name) {
    for (int i = 0; i < COUNT_OF(ops); i++) {
        if (strcmp(name, ops[i].name) == 0) {
            return &ops[i];
        }
    }
    return nullptr;
}

/* Pencils for every compute unit, but fewer where each is work enough by itself. */
static int64_t default_pencils(int64_t n, int compute_units) {
    enum { ELEMENTS_PER_UNIT = 1 << 17, MOST_PER_UNIT = 128 };
    const int64_t most_cubed = INT64_C(1) << 35;
    int64_t each = larger(smaller(ELEMENTS_PER_UNIT / n / n, MOST_PER_UNIT), 1);
    return larger(smaller(each * compute_units, most_cubed / n / n / n), 1);
}

int64_t default_k(const bench_op *op, int64_t n, int compute_units) {
    return op->default_k ? op->default_k : op->batch ? default_pencils(n, compute_units) : n;
}

double case_bytes(const bench_case *c) {
    switch (c->op->routine) {
    case ROUTINE_SYMV:
        return matrix_bytes(c->type, c->n, c->n + 1) / 2;
    case ROUTINE_GEMV:
        return matrix_bytes(c->type, c->n, c->k);
    case ROUTINE_COPY:
        return 2 * matrix_bytes(c->type, c->n, c->n);
    case ROUTINE_SPMV: /* in CSR, whatever the format */
        return matrix_bytes(EGP_I32, c->matrix.entries + c->n + 1, 1) +
               matrix_bytes(c->type, c->matrix.entries + 2 * c->n * c->k, 1);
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

double error_bound(const bench_case *c) {
    routine work = c->op->routine;
    if (solves_to_tolerance(work) || work == ROUTINE_MODES) {
        return c->inputs.tolerance;
    }
    int64_t terms = work == ROUTINE_JACOBI            ? c->n * c->inputs.max_iterations
                    : is_sparse(work) || c->op->batch ? c->n
                                                      : larger(c->n, c->k);
    return accuracy_bound(c->type, terms);
}
