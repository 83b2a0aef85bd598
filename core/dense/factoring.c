/* Fills in a factor of B, in steps between which a solve queues its work on A. */
#include "dense.h"

static bool is_pending(const egp_factoring *job) {
    return egp_is_present(job->info);
}

egp_factoring egp_begin_factoring(egp_context *ctx, const egp_eig_options *options, egp_view b,
                                  egp_b_factor *factor) {
    egp_factoring job = {.b = b, .options = options, .factor = factor};
    if (factor->kind != EGP_TRIANGULAR) {
        egp_find_basis(ctx, options, b, factor);
        return job;
    }
    job.info = egp_new_info(ctx);
    job.probes = egp_new_probes(ctx, b);
    job.before_copy = egp_mark_scratch(ctx);
    if (factor->is_in_b) {
        factor->matrix = egp_aligned_scratch(ctx, b.type, b.rows, b.cols);
    }
    factor->exponent = egp_load_now(ctx, "B", options->triangle, b, factor->matrix).exponent / 2;
    egp_begin_stage(ctx, EGP_STAGE_CHOLESKY);
    egp_join(ctx, EGP_COPY_QUEUE, EGP_MAIN_QUEUE);
    egp_probe_matrix(ctx, factor->matrix, &job.probes);
    egp_factor(ctx, factor->matrix, job.info);
    return job;
}

static void judge_pivots(egp_context *ctx, const int32_t *info, egp_eig_result *result) {
    result->failed_order = egp_running(ctx) ? *info : 0;
    if (result->failed_order) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "B is not positive definite: Cholesky fails at the leading minor of order %" PRId64
                 ". If it is semidefinite, " EGP_WAYS_OUT
                 ". If A is definite, swap A and B, and for A x = λ B x invert the eigenvalues",
                 result->failed_order);
    }
}

egp_magnitudes egp_survey_meanwhile(egp_context *ctx, const egp_factoring *job, egp_view a,
                                    egp_view work, egp_eig_result *result) {
    const egp_triangle triangle = job->options->triangle;
    if (!is_pending(job)) {
        return egp_survey_triangle(ctx, triangle, egp_fetch_triangle(ctx, triangle, a, work));
    }
    egp_use_queue(ctx, EGP_COPY_QUEUE);
    a = egp_fetch_triangle(ctx, triangle, a, work);
    egp_use_queue(ctx, EGP_MAIN_QUEUE);
    egp_join(ctx, EGP_MAIN_QUEUE, EGP_COPY_QUEUE);
    const int32_t *info = egp_queue_download(ctx, job->info);
    const egp_magnitudes survey = egp_survey_triangle(ctx, triangle, a);
    judge_pivots(ctx, info, result);
    return survey;
}

void egp_judge_condition(egp_context *ctx, const egp_factoring *job) {
    if (!is_pending(job)) {
        return;
    }
    egp_b_factor *factor = job->factor;
    egp_use_queue(ctx, EGP_SIDE_QUEUE); /* no join, as the host has seen the pivots */
    egp_probe_factor(ctx, factor->matrix, &job->probes);
    const void *gram = egp_download(ctx, job->probes.gram);
    egp_use_queue(ctx, EGP_MAIN_QUEUE);
    if (!gram) {
        return;
    }
    factor->condition = egp_condition_of(job->b.type, gram, 0);
    if (egp_is_singular(job->b.type, factor->condition) && !job->options->accept_singular) {
        egp_require_graded(ctx, job->b, factor, job->probes.start);
    }
}

void egp_end_factoring(egp_context *ctx, const egp_factoring *job) {
    if (is_pending(job) && job->factor->is_in_b) {
        egp_transfer(ctx, job->factor->matrix, job->b);
        job->factor->matrix = job->b;
        egp_release(ctx, job->before_copy);
    }
}

void egp_factor_alone(egp_context *ctx, const egp_eig_options *options, egp_view b,
                      egp_b_factor *factor, egp_eig_result *result) {
    egp_begin_stage(ctx, EGP_STAGE_LOAD);
    const egp_factoring job = egp_begin_factoring(ctx, options, b, factor);
    if (is_pending(&job)) {
        judge_pivots(ctx, egp_download(ctx, job.info), result);
    }
    egp_judge_condition(ctx, &job);
    egp_end_factoring(ctx, &job);
}
