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

static bool is_small(const egp_context *ctx, const egp_eig_problem *problem) {
    return problem->options.reduction == EGP_AUTOMATIC && ctx->operators.small_eig &&
           (problem->a.rows <= ctx->backend.tuning.small_eig_up_to ||
            (ctx->replaced & BIT(small_eig)));
}

egp_standard egp_begin_standard(egp_context *ctx, const egp_eig_problem *problem, egp_view a,
                                egp_view info) {
    egp_standard s = {.a = a, .d = egp_scratch(ctx, EGP_F64, a.rows, 1), .info = info};
    s.reduction = egp_in_batch(ctx) ? EGP_ONE_STAGE : choose_reduction(ctx, problem);
    if (s.reduction == EGP_ONE_STAGE && is_small(ctx, problem)) {
        egp_begin_stage(ctx, EGP_STAGE_SMALL_EIG);
        if (egp_small_eig(ctx, a, s.d, info) != EGP_DECLINED) {
            s.reduction = EGP_AUTOMATIC;
        }
    }
    return s;
}

void egp_find_eigenvalues(egp_context *ctx, egp_standard *s, bool vectors) {
    const egp_view a = s->a, d = s->d;
    const egp_view sub = egp_scratch(ctx, a.type, a.rows, 1);
    const egp_view e = egp_scratch(ctx, EGP_F64, a.rows, 1);
    s->phase = egp_scratch(ctx, a.type, a.rows, 1);
    (s->reduction == EGP_TWO_STAGE ? reduce_in_two_stages : egp_reduce_in_one_stage)(ctx, a, sub);

    egp_begin_stage(ctx, EGP_STAGE_DIVIDE_CONQUER);
    egp_real_tridiagonal(ctx, egp_diagonal(a), sub, d, e, s->phase, s->info);
    s->before_top = egp_mark_scratch(ctx);
    if (vectors || egp_in_batch(ctx) ||
        egp_tridiagonal_values(ctx, egp_epsilon(a.type), d, e) == EGP_DECLINED) {
        s->top = egp_divide_conquer(ctx, d, e, egp_real_type(a.type), vectors, s->info);
    }
}

void egp_find_eigenvectors(egp_context *ctx, const egp_standard *s, int64_t first, egp_view x) {
    const bool two_stage = s->reduction == EGP_TWO_STAGE;
    egp_tridiagonal_vectors(ctx, &s->top, s->phase, first, x);
    egp_release_backend(ctx, s->before_top);
    if (two_stage) {
        egp_begin_stage(ctx, EGP_STAGE_CHASE_BACK);
        egp_chase_back(ctx, s->a, x);
    }
    egp_begin_stage(ctx, EGP_STAGE_BACK_TRANSFORM);
    egp_back_transform(ctx, s->a, two_stage ? EGP_BANDWIDTH : 1, x);
}

/* Waits for d. null if info is set, or the context is not running. */
static double *download_spectrum(egp_context *ctx, const egp_standard *s) {
    const int32_t *failed = egp_queue_download(ctx, s->info);
    double *spectrum = egp_download(ctx, s->d);
    return spectrum && !*failed ? spectrum : nullptr;
}

egp_view egp_finish_standard(egp_context *ctx, const egp_eig_problem *problem, egp_standard s,
                             int exponent, egp_view x, egp_eig_result *result) {
    double *spectrum = s.reduction == EGP_AUTOMATIC ? download_spectrum(ctx, &s) : nullptr;
    if (!spectrum) {
        if (s.reduction == EGP_AUTOMATIC) { /* small_eig has failed, and left a as it was */
            egp_clear_upper(ctx, 0, s.info);
            s.reduction = EGP_ONE_STAGE;
        }
        egp_begin_stage(ctx,
                        s.reduction == EGP_TWO_STAGE ? EGP_STAGE_BAND : EGP_STAGE_TRIDIAGONALIZE);
        exponent += egp_normalize(ctx, s.a);
        egp_find_eigenvalues(ctx, &s, egp_is_present(x));
        spectrum = download_spectrum(ctx, &s);
    }
    if (!spectrum && egp_running(ctx)) {
        egp_fail(ctx, EGP_NO_CONVERGENCE,
                 "the tridiagonal eigensolver did not converge, or an operator produced NaN");
    }
    result->reduction = s.reduction;
    const egp_view values = egp_select_eigenvalues(ctx, problem, spectrum, exponent, result);
    if (!egp_is_present(x) || ctx->status != EGP_OK) {
        return values;
    }
    x = egp_columns(x, 0, result->count);
    if (s.reduction == EGP_AUTOMATIC) {
        egp_transfer(ctx, egp_columns(s.a, result->first, result->count), x);
    } else {
        egp_find_eigenvectors(ctx, &s, result->first, x);
    }
    return values;
}
