/* Offers small problems to a backend that solves them whole, since the steps of eig.c would take
 * longer to call than to do. What it leaves, they solve, or refuse with the reason. */
#include "dense.h"

static bool is_offered(const egp_context *ctx, const egp_eig_options *options, int64_t n) {
    return ctx->backend.solve_small && !ctx->replaced && 0 < n &&
           n <= ctx->backend.tuning.small_eig_up_to && options->reduction == EGP_AUTOMATIC &&
           !egp_wants_basis(options);
}

/* The backend's estimate is low by less than n. */
static double most_condition(egp_view a) {
    return egp_singular_condition(a.type) / (double)a.rows;
}

/* The view itself, if it is in the backend's memory; else scratch for at most n × n of it. */
static egp_view within_reach(egp_context *ctx, egp_view view, int64_t n, bool is_input) {
    if (!egp_is_present(view) || view.memory == ctx->backend.info.memory) {
        return view;
    }
    const egp_view there =
        egp_scratch(ctx, view.type, egp_min(view.rows, n), egp_min(view.cols, n));
    if (is_input) {
        egp_transfer(ctx, view, there);
    }
    return there;
}

static void offer(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results) {
    const int64_t n = egp_max(job->a.rows, job->b.rows);
    const egp_mark before = egp_mark_scratch(ctx);
    egp_begin_stage(ctx, EGP_STAGE_SMALL_EIG);
    egp_small_pencils there = *job;
    there.a = within_reach(ctx, job->a, n, true);
    there.b = within_reach(ctx, job->b, n, true);
    there.w = within_reach(ctx, job->w, n, false);
    there.x = within_reach(ctx, job->x, n, false);

    ctx->operator_depth++;
    const egp_mark mark = egp_mark_scratch(ctx);
    ctx->backend.solve_small(ctx, &there, results);
    egp_release(ctx, mark);
    ctx->operator_depth--;

    const int64_t count = results->count;
    if (results->status == EGP_OK && there.w.memory != job->w.memory) {
        egp_transfer(ctx, egp_rows(there.w, 0, count), egp_rows(job->w, 0, count));
    }
    if (results->status == EGP_OK && there.x.memory != job->x.memory) {
        egp_transfer(ctx, egp_columns(there.x, 0, count), egp_columns(job->x, 0, count));
    }
    egp_release(ctx, before);
}

bool egp_solves_whole(const egp_context *ctx, const egp_eig_problem *problem) {
    return is_offered(ctx, &problem->options, problem->a.rows);
}

void egp_solve_whole(egp_context *ctx, const egp_eig_problem *problem, const egp_b_factor *given,
                     egp_eig_result *results) {
    const egp_small_pencils job = {.a = problem->a,
                                   .b = given ? (egp_view){} : problem->b,
                                   .l = given ? given->matrix : (egp_view){},
                                   .w = problem->w,
                                   .x = problem->x,
                                   .options = &problem->options,
                                   .most_condition = most_condition(problem->a)};
    if (egp_running(ctx) && egp_solves_whole(ctx, problem) &&
        (!given || (given->exponent == 0 && given->condition <= job.most_condition))) {
        offer(ctx, &job, results);
    }
    if (given) {
        results->condition = given->condition;
    }
}

bool egp_factor_whole(egp_context *ctx, const egp_eig_options *options, egp_view b,
                      egp_b_factor *factor) {
    egp_eig_result result = {.condition = 1, .status = EGP_DECLINED};
    if (egp_running(ctx) && is_offered(ctx, options, b.rows)) {
        const egp_small_pencils job = {
            .b = b, .l = factor->matrix, .options = options, .most_condition = most_condition(b)};
        offer(ctx, &job, &result);
    }
    factor->condition = result.condition;
    return result.status == EGP_OK;
}
