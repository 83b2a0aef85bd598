/* Eigenport's public calls behind the interface of a peer, so that one clock times both. */
#include "bench/bench.h"
#include "element.h"
#include "profile.h"

static struct {
    backend_choice backend;
    egp_context *ctx;
    egp_plan *plan;
    egp_solve_result *results;
    egp_eig_result solve;
    egp_status status; /* the first failure */
} ours;

static const char *outcome_of(egp_status status) {
    ours.status = ours.status ? ours.status : status;
    return status ? explain(ours.ctx, status) : nullptr;
}

static egp_status plan(const job *task) {
    egp_plan_options options = {EGP_CG, EGP_IC, .unconsolidated = task->unconsolidated};
    switch (task->routine) {
    case ROUTINE_SPMV:
        return egp_plan_product(ours.ctx, task->matrix, &ours.plan);
    case ROUTINE_SPTRSV:
        return egp_plan_triangular(ours.ctx, task->matrix, task->triangle, false, &ours.plan);
    case ROUTINE_JACOBI:
        options = (egp_plan_options){.method = EGP_JACOBI};
        break;
    case ROUTINE_ILU_GMRES:
        options = (egp_plan_options){EGP_GMRES, EGP_ILU, .restart = GMRES_RESTART};
        break;
    case ROUTINE_ICCG:
    case ROUTINE_ICCG_BATCH:
        break;
    default:
        return EGP_OK;
    }
    ours.results = new_array(task->c.cols, sizeof *ours.results);
    return egp_plan_solve(ours.ctx, task->matrix, &options, &ours.plan);
}

static const char *prepare(const job *task) {
    return outcome_of(plan(task));
}

egp_view as_batch(egp_view all, int64_t count) {
    egp_view first = egp_block(all, 0, 0, all.rows, all.cols / count);
    return all.batch ? egp_batch(first, count, first.rows * first.cols) : all;
}

egp_status solve_pencils(egp_context *ctx, const job *task, egp_view x, egp_eig_result *result) {
    int64_t k = task->members;
    return k ? egp_eig_batch(ctx, as_batch(task->a, k), as_batch(task->b, k), as_batch(task->c, k),
                             as_batch(x, k), &task->eig, nullptr)
             : egp_eig(ctx, task->a, task->b, task->c,
                       egp_block(x, 0, 0, x.rows, smaller(x.cols, task->count)), &task->eig,
                       result);
}

static egp_status solve(const job *task, int64_t *iterations) {
    egp_solve_options options = {task->tolerance, .max_iterations = task->max_iterations};
    egp_status status =
        task->routine == ROUTINE_ICCG_BATCH
            ? egp_solve_many(ours.plan, task->a, task->b, task->c, &options, ours.results)
            : egp_solve(ours.plan, task->b, task->c, &options, ours.results);
    *iterations = 0;
    for (int64_t j = 0; j < task->c.cols; j++) {
        *iterations += ours.results[j].iterations;
    }
    bool swept = task->routine == ROUTINE_JACOBI && status == EGP_NO_CONVERGENCE &&
                 *iterations == task->max_iterations;
    return swept ? EGP_OK : status;
}

static egp_status find_modes(const job *task, int64_t *iterations) {
    egp_modes_result result = {};
    egp_status status = egp_modes(ours.ctx, task->matrix, task->mass.rows ? &task->mass : nullptr,
                                  task->c, task->a, nullptr, &result);
    *iterations = result.iterations;
    return status;
}

static egp_status call(const job *task, int64_t *iterations) {
    egp_context *ctx = ours.ctx;
    switch (task->routine) {
    case ROUTINE_EIG:
        return solve_pencils(ctx, task, task->vectors ? task->a : egp_none(), &ours.solve);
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
        return egp_cholesky(ctx, task->c, nullptr);
    case ROUTINE_TRSM:
        return egp_trsm(ctx, EGP_LEFT, task->trans, task->a, task->c);
    case ROUTINE_COPY:
        return egp_transfer(ctx, task->a, task->c);
    case ROUTINE_SPMV:
        return egp_multiply(ours.plan, 1, task->b, 0, task->c);
    case ROUTINE_SPTRSV:
        return egp_substitute(ours.plan, task->b, task->c);
    case ROUTINE_MODES:
        return find_modes(task, iterations);
    default:
        return solve(task, iterations);
    }
}

static const char *run(const job *task, int64_t *iterations) {
    return outcome_of(call(task, iterations));
}

static const char *synchronize(void) {
    return outcome_of(egp_synchronize(ours.ctx));
}

static void release(void) {
    if (ours.plan) {
        egp_destroy_plan(ours.plan);
    }
    free(ours.results);
    ours.plan = nullptr;
    ours.results = nullptr;
}

static const char *open_context(int, int) {
    ours.status = EGP_OK;
    ours.ctx = open_backend(&ours.backend, true);
    return nullptr;
}

static void close_context(void) {
    egp_destroy(ours.ctx);
    ours.ctx = nullptr;
}

egp_context *our_context(void) {
    return ours.ctx;
}

const peer *our_side(const backend_choice *backend, egp_memory memory) {
    static peer side = {.open = open_context,
                        .close = close_context,
                        .prepare = prepare,
                        .run = run,
                        .synchronize = synchronize,
                        .release = release};
    side.memory = memory;
    ours.backend = *backend;
    return &side;
}

void describe_ours(outcome *tried) {
    tried->status = ours.status ? ours.status : tried->status;
    tried->reduction = ours.solve.reduction;
    tried->plan_bytes = ours.plan ? egp_describe_plan(ours.plan).bytes : 0;
    tried->plugin_used = replacement_ran(ours.ctx);
}
