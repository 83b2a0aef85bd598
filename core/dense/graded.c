/* The second look at a B whose condition number says singular. Cholesky's method is blind to a
 * diagonal scaling, so (D A₀ D, D B₀ D) is solved as well as (A₀, B₀) is, and is let through.
 * This is rare, and reads what it needs on the host. */
#include "dense.h"

#include "scalar/scalar.h"

enum { POWER_STEPS = 3 };

/* What is left of B's condition, and the growth of A, may each cost under half of the digits. */
static bool is_harmless(egp_type type, double loss) {
    return !isnan(loss) && !egp_is_singular(type, loss * loss);
}

static void refuse(egp_context *ctx, const egp_b_factor *factor) {
    egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
             "B is singular to working precision: its condition number is at least %.1e. To solve "
             "with it, " EGP_WAYS_OUT ". With options.accept_singular it is taken as it is, and "
             "the results may have no correct digit",
             factor->condition);
}

/* v = D^power v on the host, where D² is the diagonal. Returns the norm of the result. */
static double rescale(egp_context *ctx, egp_view v, const double *diagonal, double power) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view copy = egp_host_matrix(v.type, v.rows, 1, egp_download(ctx, v), v.rows);
    const egp_view parts = egp_parts(copy);
    double squares = 0;
    for (int64_t i = 0; copy.data && i < parts.rows; i++) {
        const double scale = pow(diagonal[egp_is_complex(v.type) ? i / 2 : i], power / 2);
        const double value = scale * egp_number(parts.data, parts.type, i);
        egp_set_number(parts, i, 0, value);
        squares += value * value;
    }
    egp_transfer(ctx, copy, v);
    egp_release(ctx, mark);
    return sqrt(squares);
}

/* The largest eigenvalue of H = D⁻¹ L Lᴴ D⁻¹, or of its inverse, by the power method. */
static double extreme(egp_context *ctx, egp_view l, const double *diagonal, bool inverse,
                      egp_view v) {
    const double power = inverse ? 1 : -1;
    double norm = rescale(ctx, v, diagonal, 0);
    for (int step = 0; step < POWER_STEPS; step++) {
        egp_axpby(ctx, 1 / norm, v, 0, v);
        rescale(ctx, v, diagonal, power);
        (inverse ? egp_trsm : egp_trmm)(ctx, EGP_LEFT, inverse ? EGP_PLAIN : EGP_ADJOINT, l, v);
        (inverse ? egp_trsm : egp_trmm)(ctx, EGP_LEFT, inverse ? EGP_ADJOINT : EGP_PLAIN, l, v);
        norm = rescale(ctx, v, diagonal, power);
    }
    return norm;
}

void egp_require_graded(egp_context *ctx, egp_view b, egp_b_factor *factor, egp_view start) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view diagonal = egp_real_diagonal(ctx, b);
    double *squares = diagonal.data;
    for (int64_t i = 0; squares && i < b.rows; i++) {
        squares[i] = ldexp(squares[i], -2 * factor->exponent);
    }
    egp_transfer(ctx, diagonal, factor->diagonal);
    if (squares && egp_running(ctx)) {
        const double condition =
            extreme(ctx, factor->matrix, squares, false, egp_columns(start, 0, 1)) *
            extreme(ctx, factor->matrix, squares, true, egp_columns(start, 1, 1));
        factor->is_graded = is_harmless(b.type, condition);
    }
    if (!factor->is_graded) {
        refuse(ctx, factor);
    }
    egp_release(ctx, mark);
}

/* The largest entry of W A W over that of A, with W = diag(weights). */
static double growth(egp_context *ctx, egp_triangle triangle, egp_view a, const double *weights) {
    const int64_t n = a.rows, parts = egp_is_complex(a.type) ? 2 : 1;
    double plain = 0, weighted = 0;
    for (int64_t left = 0; left < n; left += EGP_HOST_PANEL) {
        const egp_mark mark = egp_mark_scratch(ctx);
        const int64_t width = egp_min(EGP_HOST_PANEL, n - left);
        const void *panel = egp_download(ctx, egp_columns(a, left, width));
        for (int64_t j = left; panel && j < left + width; j++) {
            /* The diagonal's imaginary part is not read. */
            const int64_t end = triangle == EGP_LOWER ? n * parts : j * parts + 1;
            for (int64_t k = triangle == EGP_LOWER ? j * parts : 0; k < end;
                 k += k == j * parts ? parts : 1) {
                const double size =
                    fabs(egp_number(panel, egp_real_type(a.type), (j - left) * n * parts + k));
                plain = fmax(plain, size);
                weighted = fmax(weighted, size * weights[k / parts] * weights[j]);
            }
        }
        egp_release(ctx, mark);
    }
    return plain > 0 ? weighted / plain : 0;
}

void egp_require_graded_alike(egp_context *ctx, const egp_eig_problem *problem,
                              const egp_b_factor *factor) {
    if (!factor->is_graded) {
        return;
    }
    const egp_mark mark = egp_mark_scratch(ctx);
    const int64_t n = problem->a.rows;
    /* A x = λ B x needs A = D A₀ D, and the other two A = D⁻¹ A₀ D⁻¹. */
    const double power = problem->options.problem == EGP_AX_LBX ? -0.5 : 0.5;
    double *weights = egp_download(ctx, factor->diagonal);
    double least = INFINITY;
    for (int64_t i = 0; weights && i < n; i++) {
        weights[i] = pow(weights[i], power);
        least = fmin(least, weights[i]);
    }
    for (int64_t i = 0; weights && i < n; i++) {
        weights[i] /= least;
    }
    if (weights && !is_harmless(problem->a.type,
                                growth(ctx, problem->options.triangle, problem->a, weights))) {
        refuse(ctx, factor);
    }
    egp_release(ctx, mark);
}
