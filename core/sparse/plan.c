/* The life of a plan, and the calls that apply one without iterating. */
#include "plan.h"

#include <stdlib.h>

egp_plan *egp_new_plan(egp_context *ctx, egp_plan_kind kind, egp_csr a) {
    egp_plan *plan = egp_running(ctx) ? calloc(1, sizeof *plan) : nullptr;
    if (!plan) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
        return nullptr;
    }
    plan->ctx = ctx;
    plan->kind = kind;
    egp_begin_stage(ctx, EGP_STAGE_ANALYSE);
    egp_load_sparse(ctx, &plan->a, "A", a);
    return plan;
}

void egp_free_plan(egp_plan *plan) {
    if (plan) {
        egp_free_inverse(plan->ctx, &plan->inverse);
        egp_free_triangular(plan->ctx, &plan->triangular);
        egp_free_product(plan->ctx, &plan->product);
        egp_free_sparse(plan->ctx, &plan->a);
        free(plan);
    }
}

/* Leaves the last status and message alone, since it runs on error paths. */
void egp_destroy_plan(egp_plan *plan) {
    if (!plan) {
        return;
    }
    egp_context *ctx = plan->ctx;
    const egp_failure last = egp_failure_of(ctx);
    egp_enter(ctx);
    egp_free_plan(plan);
    if (egp_leave(ctx) == EGP_OK) {
        egp_fail_with(ctx, &last);
    }
}

/* null after a failure that came before loading A. */
static egp_plan *begin_planning(egp_context *ctx, const char *call, egp_plan_kind kind, egp_csr a,
                                egp_plan *const *result) {
    if (!result) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: plan is NULL", call);
    } else if (kind != EGP_PRODUCT_PLAN && a.rows != a.cols) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: A must be square, not " EGP_SHAPE, call, a.rows,
                 a.cols);
    }
    return egp_new_plan(ctx, kind, a);
}

static egp_status end_planning(egp_context *ctx, egp_plan *plan, egp_plan **result) {
    if (plan) {
        egp_forget_host(ctx, &plan->a);
        plan->usable = true;
    }
    if (!egp_running(ctx)) {
        egp_free_plan(plan);
        plan = nullptr;
    }
    if (result) {
        *result = plan;
    }
    return egp_leave(ctx);
}

static egp_status refuse_no_context(egp_plan **result) {
    if (result) {
        *result = nullptr;
    }
    return EGP_INVALID_ARGUMENT;
}

static void demand_pivots(egp_plan *plan) {
    if (!plan->unit_diagonal) {
        egp_refuse_flaw(plan->ctx, &plan->a, EGP_FLAW_ZERO_DIAGONAL, EGP_ZERO_PIVOT,
                        "so its triangle is singular");
    }
}

egp_status egp_plan_product(egp_context *ctx, egp_csr a, egp_plan **plan) {
    if (!ctx) {
        return refuse_no_context(plan);
    }
    egp_enter(ctx);
    egp_plan *made = begin_planning(ctx, __func__, EGP_PRODUCT_PLAN, a, plan);
    if (made) {
        egp_build_product(ctx, &made->product, &made->a, true);
    }
    return end_planning(ctx, made, plan);
}

egp_status egp_plan_triangular(egp_context *ctx, egp_csr a, egp_triangle triangle,
                               bool unit_diagonal, egp_plan **plan) {
    if (!ctx) {
        return refuse_no_context(plan);
    }
    egp_enter(ctx);
    if ((unsigned)triangle > EGP_UPPER) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: unknown triangle %d", __func__, (int)triangle);
    }
    egp_plan *made = begin_planning(ctx, __func__, EGP_TRIANGULAR_PLAN, a, plan);
    if (made && egp_running(ctx)) {
        made->unit_diagonal = unit_diagonal;
        demand_pivots(made);
        egp_build_triangular(ctx, &made->triangular, &made->a, triangle, unit_diagonal);
    }
    return end_planning(ctx, made, plan);
}

egp_status egp_plan_solve(egp_context *ctx, egp_csr a, const egp_plan_options *options,
                          egp_plan **plan) {
    if (!ctx) {
        return refuse_no_context(plan);
    }
    const egp_plan_options given = options ? *options : (egp_plan_options){};
    egp_enter(ctx);
    egp_check_plan_options(ctx, given);
    egp_plan *made = begin_planning(ctx, __func__, EGP_SOLVE_PLAN, a, plan);
    if (made) {
        made->given = given;
        egp_choose(made);
    }
    return end_planning(ctx, made, plan);
}

void egp_reload_plan(egp_plan *plan, egp_view values) {
    egp_context *ctx = plan->ctx;
    egp_begin_stage(ctx, EGP_STAGE_ANALYSE);
    egp_reload_sparse(ctx, &plan->a, values);
    if (plan->kind == EGP_TRIANGULAR_PLAN) {
        demand_pivots(plan);
        egp_refill_triangular(ctx, &plan->triangular, &plan->a);
    } else if (plan->kind == EGP_PRODUCT_PLAN || plan->has_product) {
        egp_refill_product(ctx, &plan->product, &plan->a);
    }
    if (plan->kind == EGP_SOLVE_PLAN) {
        egp_choose(plan);
    }
    egp_forget_host(ctx, &plan->a);
    plan->usable = egp_running(ctx);
}

egp_status egp_set_values(egp_plan *plan, egp_view values) {
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_context *ctx = plan->ctx;
    egp_enter(ctx);
    egp_check_operand(plan, __func__, "values", values, plan->a.given_entries, 1);
    egp_check_memory(ctx, __func__, "values", values);
    egp_reload_plan(plan, values);
    return egp_leave(ctx);
}

egp_plan_info egp_describe_plan(const egp_plan *plan) {
    if (!plan) {
        return (egp_plan_info){};
    }
    const egp_sparse *a = &plan->a;
    const egp_inverse *m = &plan->inverse;
    const egp_lu *lu = &m->ilu.lu;
    const bool is_ic = m->options.preconditioner == EGP_IC;
    const egp_triangular *lower = plan->kind == EGP_SOLVE_PLAN ? &lu->lower : &plan->triangular;
    return (egp_plan_info){
        .options = m->options,
        .entries = a->csr.entries,
        .diagonal_entries = plan->product.diagonal_entries,
        .symmetric = a->csr.rows == a->csr.cols && a->flaws[EGP_FLAW_ASYMMETRIC] < 0,
        .levels =
            egp_max(egp_group_count(lower->hec.pattern), egp_group_count(lu->upper.hec.pattern)),
        .colours = m->coloured.colours,
        .factor_entries = is_ic ? (a->csr.entries + a->csr.rows) / 2 : m->ilu.entries,
        .shift = m->shift,
        .bytes = sizeof *plan + a->pool.bytes + a->host_pool.bytes + plan->product.pool.bytes +
                 plan->triangular.pool.bytes + m->pool.bytes + m->coloured.pool.bytes +
                 m->ilu.pool.bytes + lu->lower.pool.bytes + lu->upper.pool.bytes,
    };
}

/* ---- Applying ---- */

egp_view egp_within_reach(egp_context *ctx, egp_view a) {
    if (a.memory == ctx->backend.info.memory) {
        return a;
    }
    const egp_view copy = egp_scratch(ctx, a.type, a.rows, a.cols);
    egp_transfer(ctx, a, copy);
    return copy;
}

/* Where an operator can write in the place of `output`. */
static egp_view home_of(egp_context *ctx, egp_view output) {
    return output.memory == ctx->backend.info.memory
               ? output
               : egp_scratch(ctx, output.type, output.rows, output.cols);
}

/* Enters the call, and returns whether there is work to do. `names` are those of the input, the
 * output and both. Like the operators, these calls trust a view of the backend's memory. */
static bool begin_applying(egp_plan *plan, const char *call, egp_plan_kind kind,
                           const char *const names[3], egp_view input, egp_view output) {
    egp_context *ctx = plan->ctx;
    egp_enter(ctx);
    egp_check_plan(plan, call, kind);
    egp_check_operand(plan, call, names[0], input, plan->a.csr.cols, input.cols);
    egp_check_operand(plan, call, names[1], output, plan->a.csr.rows, input.cols);
    egp_check_apart(ctx, call, names[2], input, output, kind == EGP_TRIANGULAR_PLAN);
    if (input.memory != ctx->backend.info.memory || output.memory != input.memory) {
        egp_check_memory(ctx, call, names[0], input);
        egp_check_memory(ctx, call, names[1], output);
    }
    return egp_running(ctx) && !egp_is_empty(output);
}

static void deliver(egp_context *ctx, egp_view home, egp_view output) {
    if (home.memory != output.memory) {
        egp_transfer(ctx, home, output);
    }
}

egp_status egp_multiply(egp_plan *plan, double alpha, egp_view x, double beta, egp_view y) {
    static const char *const names[] = {"X", "Y", "X and Y"};
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_context *ctx = plan->ctx;
    if (begin_applying(plan, __func__, EGP_PRODUCT_PLAN, names, x, y)) {
        const egp_view home = beta == 0 ? home_of(ctx, y) : egp_within_reach(ctx, y);
        egp_spmv(ctx, alpha, &plan->product.hdc, egp_within_reach(ctx, x), beta, home);
        deliver(ctx, home, y);
    }
    return egp_leave(ctx);
}

egp_status egp_substitute(egp_plan *plan, egp_view b, egp_view x) {
    static const char *const names[] = {"B", "X", "B and X"};
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_context *ctx = plan->ctx;
    if (begin_applying(plan, __func__, EGP_TRIANGULAR_PLAN, names, b, x)) {
        const egp_view home = home_of(ctx, x);
        egp_sptrsv(ctx, &plan->triangular.hec, egp_within_reach(ctx, b), home);
        deliver(ctx, home, x);
    }
    return egp_leave(ctx);
}

egp_status egp_precondition(egp_plan *plan, egp_view r, egp_view z) {
    static const char *const names[] = {"R", "Z", "R and Z"};
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_context *ctx = plan->ctx;
    if (begin_applying(plan, __func__, EGP_SOLVE_PLAN, names, r, z)) {
        const egp_view home = home_of(ctx, z);
        egp_apply_inverse(ctx, &plan->inverse, egp_within_reach(ctx, r), home);
        deliver(ctx, home, z);
    }
    return egp_leave(ctx);
}
