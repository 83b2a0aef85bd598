/* Eigenport's public calls behind the interface of a peer, so that one clock times both. */
#include "bench/sparse.h"

typedef struct side_state {
    backend_choice backend;
    egp_context *ctx;
    bool unconsolidated;
    egp_plan *plan;
    egp_solve_result *results;
    egp_status status;
} side_state;

static side_state ours;

static const char *outcome_of(egp_status status) {
    ours.status = ours.status ? ours.status : status;
    return status ? explain(ours.ctx, status) : NULL;
}

static const char *prepare(const sparse_job *task) {
    egp_plan_options options = {EGP_CG, EGP_IC, .unconsolidated = ours.unconsolidated};
    switch (task->routine) {
    case SPARSE_SPMV:
        return outcome_of(egp_plan_product(ours.ctx, task->a, &ours.plan));
    case SPARSE_SPTRSV:
        return outcome_of(
            egp_plan_triangular(ours.ctx, task->a, task->triangle, false, &ours.plan));
    case SPARSE_MODES:
        return NULL;
    case SPARSE_JACOBI:
        options = (egp_plan_options){.method = EGP_JACOBI};
        break;
    case SPARSE_ILU_GMRES:
        options = (egp_plan_options){EGP_GMRES, EGP_ILU, .restart = GMRES_RESTART};
        break;
    default:
        break;
    }
    ours.results = new_array(task->x.cols, sizeof *ours.results);
    return outcome_of(egp_plan_solve(ours.ctx, task->a, &options, &ours.plan));
}

static egp_status solve(const sparse_job *task, int64_t *iterations) {
    egp_solve_options options = {task->tolerance, .max_iterations = task->max_iterations};
    egp_status status =
        task->routine == SPARSE_ICCG_BATCH
            ? egp_solve_many(ours.plan, task->values, task->b, task->x, &options, ours.results)
            : egp_solve(ours.plan, task->b, task->x, &options, ours.results);
    *iterations = 0;
    for (int64_t j = 0; j < task->x.cols; j++) {
        *iterations += ours.results[j].iterations;
    }
    bool swept = task->routine == SPARSE_JACOBI && status == EGP_NO_CONVERGENCE &&
                 *iterations == task->max_iterations;
    return swept ? EGP_OK : status;
}

static egp_status find_modes(const sparse_job *task, int64_t *iterations) {
    egp_modes_result result = {0};
    egp_status status = egp_modes(ours.ctx, task->a, task->m.rows ? &task->m : NULL, task->b,
                                  task->x, NULL, &result);
    *iterations = result.iterations;
    return status;
}

static const char *run(const sparse_job *task, int64_t *iterations) {
    switch (task->routine) {
    case SPARSE_SPMV:
        return outcome_of(egp_multiply(ours.plan, 1, task->b, 0, task->x));
    case SPARSE_SPTRSV:
        return outcome_of(egp_substitute(ours.plan, task->b, task->x));
    case SPARSE_MODES:
        return outcome_of(find_modes(task, iterations));
    default:
        return outcome_of(solve(task, iterations));
    }
}

static const char *synchronize(void) {
    return outcome_of(egp_synchronize(ours.ctx));
}

static void release(void) {
    if (ours.plan) {
        egp_destroy_plan(ours.plan);
    }
    free(ours.results);
    ours.plan = NULL;
    ours.results = NULL;
}

static const char *open_context(int device, int threads) {
    (void)device, (void)threads;
    ours.ctx = open_backend_for(&ours.backend, true);
    return NULL;
}

static void close_context(void) {
    egp_destroy(ours.ctx);
    ours.ctx = NULL;
}

egp_context *our_context(void) {
    return ours.ctx;
}

sparse_peer our_side(const backend_choice *backend, egp_memory memory, const sparse_op *op) {
    ours = (side_state){*backend, .unconsolidated = op->unconsolidated};
    return (sparse_peer){.memory = memory,
                         .open = open_context,
                         .close = close_context,
                         .prepare = prepare,
                         .run = run,
                         .synchronize = synchronize,
                         .release = release};
}

egp_status our_status(void) {
    return ours.status;
}

egp_plan_info our_plan(void) {
    return ours.plan ? egp_describe_plan(ours.plan) : (egp_plan_info){0};
}
