/* Why a system was not solved, and the words for that. */
#include "refine.h"

#include "scalar/entries.h"

#include <float.h>
#include <stdio.h>

/* System j's A, which may be in scratch. */
static egp_csr host_matrix_of(const egp_group *group, int64_t j) {
    egp_context *ctx = group->plan->ctx;
    const bool has_own = group->m != &group->plan->inverse;
    egp_csr a = egp_on_host(ctx, &group->plan->a, !has_own);
    a.values = has_own ? egp_download(ctx, egp_columns(group->values, j, 1)) : a.values;
    return a;
}

/* ε ‖ |A| |x| ‖, which bounds the residual of the exact solution once that is rounded. */
static double rounding_bound(const egp_group *group, egp_view all_x, int64_t j) {
    egp_context *ctx = group->plan->ctx;
    const egp_csr a = host_matrix_of(group, j);
    const void *x = egp_download(ctx, egp_columns(all_x, j, 1));
    double squares = 0;
    for (int64_t i = 0; x && i < a.rows; i++) {
        double sum = 0;
        for (int32_t e = a.starts[i]; e < a.starts[i + 1]; e++) {
            sum += fabs(egp_entry_value(&a, e) * egp_number(x, a.type, a.columns[e]));
        }
        squares += sum * sum;
    }
    return egp_epsilon(a.type) * sqrt(squares);
}

/* Whether p, which is about r / A, or p · A p may have underflowed, for a residual of that norm. */
static bool may_underflow(const egp_group *group, int64_t j, double residual) {
    const egp_csr a = host_matrix_of(group, j);
    const double p = residual / egp_largest_entry(group->plan->ctx, a);
    return a.type == EGP_F32 ? p < FLT_MIN : p * fmin(residual, 1) < DBL_MIN;
}

/* Whether x, which is about b / A at the least, is too large. With zeros for A there is no x. */
static bool overflows(const egp_group *group, int64_t j, double b_norm) {
    const egp_csr a = host_matrix_of(group, j);
    const double largest = egp_largest_entry(group->plan->ctx, a);
    return largest > 0 && b_norm / largest > (a.type == EGP_F32 ? FLT_MAX : DBL_MAX);
}

void egp_explain_stalls(const egp_group *group, egp_view x, const double *b_squares) {
    egp_context *ctx = group->plan->ctx;
    for (int64_t j = 0; egp_running(ctx) && j < x.cols; j++) {
        const egp_mark mark = egp_mark_scratch(ctx);
        egp_standing *standing = &group->standings[j];
        const double residual = standing->residual * sqrt(b_squares[j]);
        /* A bound near ‖b‖ says more about a wild x than about the system. */
        if (standing->ending == EGP_STALLED && standing->residual < 0.5 &&
            residual <= rounding_bound(group, x, j)) {
            standing->ending = EGP_AT_PRECISION;
        } else if (standing->ending == EGP_NOT_CURVED && may_underflow(group, j, residual)) {
            standing->ending = EGP_STALLED;
        } else if (standing->ending == EGP_GROWING && overflows(group, j, sqrt(b_squares[j]))) {
            standing->ending = EGP_OUT_OF_RANGE;
        }
        egp_release(ctx, mark);
    }
}

void egp_fail_with_cause(egp_context *ctx, const egp_standing *s, double tolerance, egp_type type) {
    static const char *const names[] = {"", "CG", "GMRES", "BiCGSTAB", "Jacobi iteration"};
    static const char *const causes[] = {
        "", "A may be singular or not positive definite",
        "A may be singular to that precision, or need a longer restart or a better preconditioner",
        "A may be singular, or need GMRES or a stronger preconditioner",
        "It needs a dominant diagonal, or a damping below 1. Try CG or GMRES"};
    const char *name = names[s->method], *precision = type == EGP_F32 ? "single" : "double";
    char state[128];
    (void)snprintf(state, sizeof state,
                   "the residual is %.3g after %" PRId64 " iterations, and the tolerance %g",
                   s->residual, s->iterations, tolerance);
    switch (s->ending) {
    case EGP_BAD_B:
        egp_fail(ctx, EGP_NOT_FINITE, "b has NaN or Inf in row %" PRId64 " (counting from 0)",
                 s->bad_row);
        break;
    case EGP_BAD_GUESS:
        egp_fail(ctx, EGP_NOT_FINITE, "the guess in x has NaN or Inf, or its residual overflows");
        break;
    case EGP_OUT_OF_RANGE:
        egp_fail(ctx, EGP_OVERFLOW, "x is beyond the range of %s precision", precision);
        break;
    case EGP_NOT_CURVED:
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "A is not positive definite: CG found a direction p with p'Ap <= 0 in iteration "
                 "%" PRId64 ". Try GMRES with ILU or ILUT",
                 s->iterations + 1);
        break;
    case EGP_GROWING:
        egp_fail(ctx, EGP_NO_CONVERGENCE,
                 "%s diverges, and was stopped after %" PRId64 " iterations. %s", name,
                 s->iterations, causes[s->method]);
        break;
    case EGP_AT_PRECISION:
        egp_fail(ctx, EGP_NO_CONVERGENCE,
                 "not converged: %s, which is below what %s precision can reach for this A and b",
                 state, precision);
        break;
    case EGP_STALLED:
        egp_fail(ctx, EGP_NO_CONVERGENCE, "not converged: %s has stalled in %s precision; %s. %s",
                 name, precision, state, causes[s->method]);
        break;
    default:
        egp_fail(ctx, EGP_NO_CONVERGENCE, "not converged: %s has reached its limit; %s", name,
                 state);
    }
}
