/* The standard problem: C = Q T Qᴴ, T = Z Λ Zᴴ, X = Q Z. */
#include "dense.h"

#define BIT EGP_OPERATOR_BIT

static egp_reduction choose_reduction(const egp_context *ctx, const egp_eig_problem *problem) {
    if (problem->options.reduction != EGP_AUTOMATIC) {
        return problem->options.reduction;
    }
    /* A replacement must take effect. */
    if (ctx->replaced & (BIT(symv) | BIT(tridiagonal_panel) | BIT(tridiagonalize))) {
        return EGP_ONE_STAGE;
    }
    if (ctx->replaced & (BIT(symm) | BIT(band_panel) | BIT(chase) | BIT(chase_back))) {
        return EGP_TWO_STAGE;
    }
    const egp_tuning *tuning = &ctx->backend.tuning;
    const int64_t n = problem->a.rows;
    const bool few = !egp_is_present(problem->x) || egp_most_results(problem) <= n / 4;
    const int64_t from = few ? tuning->two_stage_values_from : tuning->two_stage_vectors_from;
    /* Two stages do more arithmetic, and complex arithmetic costs more beside its bytes. */
    const int64_t least = egp_is_complex(problem->a.type) ? from + from / 2 : from;
    return 0 < least && least <= n ? EGP_TWO_STAGE : EGP_ONE_STAGE;
}

static void reduce_in_two_stages(egp_context *ctx, egp_view a, egp_view sub) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view r = egp_scratch(ctx, a.type, EGP_BANDWIDTH, a.rows);
    egp_reduce_to_band(ctx, a, r);
    egp_begin_stage(ctx, EGP_STAGE_CHASE);
    egp_chase(ctx, a, r, sub);
    egp_release(ctx, mark);
}

/* Waits for d. NULL if info is set, or the context is not running. */
static double *download_spectrum(egp_context *ctx, egp_view d, egp_view info) {
    const int32_t *failed = egp_queue_download(ctx, info);
    double *spectrum = egp_download(ctx, d);
    return spectrum && !*failed ? spectrum : NULL;
}

bool egp_is_small(const egp_context *ctx, const egp_eig_problem *problem) {
    return problem->options.reduction == EGP_AUTOMATIC && ctx->operators.small_eig &&
           (problem->a.rows <= ctx->backend.tuning.small_eig_up_to ||
            (ctx->replaced & BIT(small_eig)));
}

/* The spectrum, with the eigenvectors in a; or NULL, with a as it was. */
static double *try_small_eig(egp_context *ctx, egp_view a, egp_view d, egp_view info) {
    egp_begin_stage(ctx, EGP_STAGE_SMALL_EIG);
    if (egp_small_eig(ctx, a, d, info) == EGP_DECLINED) {
        return NULL;
    }
    double *spectrum = download_spectrum(ctx, d, info);
    if (!spectrum) {
        egp_clear_upper(ctx, 0, info);
    }
    return spectrum;
}

egp_reduced egp_find_eigenvalues(egp_context *ctx, egp_view a, bool two_stage, bool vectors,
                                 egp_view d, egp_view info) {
    const egp_view sub = egp_scratch(ctx, a.type, a.rows, 1);
    const egp_view phase = egp_scratch(ctx, a.type, a.rows, 1);
    const egp_view e = egp_scratch(ctx, EGP_F64, a.rows, 1);
    (two_stage ? reduce_in_two_stages : egp_reduce_in_one_stage)(ctx, a, sub);

    egp_begin_stage(ctx, EGP_STAGE_DIVIDE_CONQUER);
    egp_real_tridiagonal(ctx, egp_diagonal(a), sub, d, e, phase, info);
    const egp_mark mark = egp_mark_scratch(ctx);
    if (!vectors && !egp_in_batch(ctx) &&
        egp_tridiagonal_values(ctx, egp_epsilon(a.type), d, e) != EGP_DECLINED) {
        return (egp_reduced){0};
    }
    const egp_level top = egp_divide_conquer(ctx, d, e, egp_real_type(a.type), vectors, info);
    return (egp_reduced){a, phase, top, two_stage, mark};
}

void egp_find_eigenvectors(egp_context *ctx, const egp_reduced *reduced, int64_t first,
                           egp_view x) {
    egp_tridiagonal_vectors(ctx, &reduced->top, reduced->phase, first, x);
    egp_release_backend(ctx, reduced->before_top);
    if (reduced->two_stage) {
        egp_begin_stage(ctx, EGP_STAGE_CHASE_BACK);
        egp_chase_back(ctx, reduced->a, x);
    }
    egp_begin_stage(ctx, EGP_STAGE_BACK_TRANSFORM);
    egp_back_transform(ctx, reduced->a, reduced->two_stage ? EGP_BANDWIDTH : 1, x);
}

egp_view egp_solve_standard(egp_context *ctx, const egp_eig_problem *problem, egp_scaled c,
                            egp_view x, egp_eig_result *result) {
    const egp_view a = c.matrix;
    const egp_view d = egp_scratch(ctx, EGP_F64, a.rows, 1);
    const egp_view info = egp_new_info(ctx);
    const egp_reduction reduction = choose_reduction(ctx, problem);
    const bool two_stage = reduction == EGP_TWO_STAGE;

    double *spectrum =
        !two_stage && egp_is_small(ctx, problem) ? try_small_eig(ctx, a, d, info) : NULL;
    if (spectrum) {
        const egp_view values = egp_select_eigenvalues(ctx, problem, spectrum, c.exponent, result);
        if (egp_is_present(x) && egp_running(ctx)) {
            egp_transfer(ctx, egp_columns(a, result->first, result->count),
                         egp_columns(x, 0, result->count));
        }
        return values;
    }

    result->reduction = reduction;
    egp_begin_stage(ctx, two_stage ? EGP_STAGE_BAND : EGP_STAGE_TRIDIAGONALIZE);
    egp_normalize(ctx, &c);
    const egp_reduced reduced = egp_find_eigenvalues(ctx, a, two_stage, egp_is_present(x), d, info);
    spectrum = download_spectrum(ctx, d, info);
    if (!spectrum && egp_running(ctx)) {
        egp_fail(ctx, EGP_NO_CONVERGENCE,
                 "the tridiagonal eigensolver did not converge, or an operator produced NaN");
    }
    const egp_view values = egp_select_eigenvalues(ctx, problem, spectrum, c.exponent, result);
    if (egp_is_present(x) && ctx->status == EGP_OK) {
        egp_find_eigenvectors(ctx, &reduced, result->first, egp_columns(x, 0, result->count));
    }
    return values;
}
