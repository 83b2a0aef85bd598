/* The inputs of the dense ops. */
#include "bench/bench.h"
#include "generate.h"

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

void make_dense_inputs(egp_context *ctx, bench_case *c) {
    egp_type type = c->type;
    int64_t n = c->n;
    int64_t k = c->k;
    job task = {.routine = c->op->routine, .trans = c->trans ? EGP_ADJOINT : EGP_PLAIN};
    recipe symmetric = pencil_a(type, n, n, DEFAULT_SEED);
    recipe definite = pencil_b(type, n, n, DEFAULT_SEED);
    recipe operands[3] = {};
    switch (task.routine) {
    case ROUTINE_EIG:
        task.members = c->op->batch ? k : 0;
        task.vectors = !c->op->values_only;
        task.count = c->op->range == EGP_ALL ? n : larger(n / 10, 1);
        task.eig = c->eig;
        task.eig.range = c->op->range;
        task.eig.last = task.count - 1;
        task.eig.overwrite = true;
        operands[0] = symmetric;
        operands[1] = c->standard ? (recipe){} : definite;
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
    default:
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
                       (double)larger(task.members, 1),
                   c->op->name);
    egp_view *views[] = {&task.a, &task.b, &task.c};
    for (int i = 0; i < 3; i++) {
        *views[i] = !operands[i].rows ? egp_none()
                    : task.members    ? generate_batch(operands[i], k)
                                      : generate(operands[i]);
    }
    if (c->spectrum != RANDOM) {
        impose_spectrum(ctx, &task, c->spectrum);
    }
    if (c->op->range == EGP_INTERVAL) {
        choose_interval(ctx, &task);
    }
    c->inputs = task;
}
