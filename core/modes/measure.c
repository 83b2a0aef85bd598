/* What is found out about the block X: products, residuals, and when a mode is right. */
#include "modes.h"

#include <math.h>

static egp_view sums_of(const egp_search *s, egp_dot kind, int64_t first, int64_t count) {
    return egp_block(s->sums, first, kind, count, 1);
}

static void fetch_sums(const egp_search *s) {
    egp_transfer(s->ctx, s->sums,
                 egp_host_matrix(EGP_F64, s->sums.rows, s->sums.cols, s->known, s->sums.rows));
}

static double sum(const egp_search *s, egp_dot kind, int64_t j) {
    return s->known[j + kind * s->sums.rows];
}

/* ---- One mode ---- */

/* Relative to λ + σ, the error is at most η, and at most η² over the gap to the modes outside the
 * block. A repeated eigenvalue may leave no gap; with the least that is assumed, a second bound of
 * 1e-9 still makes the first 1e-7. */
static double value_error(const egp_search *s, egp_estimate mode) {
    const double least_gap = 1e-5;
    const double gap = 1 - mode.shifted / (s->ritz.values[s->block - 1] + egp_shift_of(s->p));
    const double clearance = mode.crowded ? 0 : fmax(gap, least_gap);
    return fabs(mode.shifted) * mode.eta * (mode.eta < clearance ? mode.eta / clearance : 1);
}

/* A tenth of the tolerance, or else what rounding leaves: of A's entries, and of λ + σ itself. */
static double allowed_error(const egp_search *s, egp_estimate mode) {
    const double units = s->p->type == EGP_F32 ? 2 : 100;
    return fmax(0.1 * s->options.tolerance * fabs(mode.shifted - egp_shift_of(s->p)),
                0.01 * mode.rounding + units * egp_epsilon(s->p->type) * fabs(mode.shifted));
}

/* A stiff problem has a small residual long before its eigenvalues are right, so both count. Where
 * rounding has split a repeated eigenvalue, η need not fall below that split. */
double egp_excess(const egp_search *s, egp_estimate mode) {
    const double split = fmin(3 * mode.rounding / fabs(mode.shifted), 1e-2);
    const double of_value =
        fmin(sqrt(value_error(s, mode) / allowed_error(s, mode)), mode.eta / split);
    const double of_residual = mode.residual / s->options.tolerance;
    return isnan(of_value + of_residual) ? INFINITY : fmax(of_value, of_residual);
}

static double rounding(const egp_search *s, int64_t j) {
    const double size = sum(s, EGP_X_DIAG_K_X, j) + egp_shift_of(s->p) * sum(s, EGP_X_DIAG_M_X, j);
    return egp_epsilon(s->p->type) * fabs(size / sum(s, EGP_X_M_X, j));
}

egp_estimate egp_measured(const egp_search *s, int64_t j) {
    const double energy = sum(s, EGP_X_A_X, j), shifted = energy / sum(s, EGP_X_M_X, j);
    const double eta = sqrt(fabs(sum(s, EGP_R_W, j) / energy) / s->t.quality);
    const double norm = s->p->k_norm + fabs(shifted - egp_shift_of(s->p)) * s->p->m_norm;
    const double squares = sum(s, EGP_R_R, j);
    const double residual = squares == 0 ? 0 : sqrt(squares / sum(s, EGP_X_X, j)) / norm;
    return (egp_estimate){shifted, eta, residual, .rounding = rounding(s, j)};
}

/* The rounding, relative to λ + σ, and to λ too unless that is a rigid body's zero. */
static double cancellation(const egp_search *s, int64_t j) {
    const double value = s->ritz.values[j], error = rounding(s, j);
    const double zero = fmax(100 * error, 1e-6 * fabs(s->ritz.values[s->wanted - 1]));
    return error /
           fmin(fabs(value + egp_shift_of(s->p)), fabs(value) > zero ? fabs(value) : INFINITY);
}

bool egp_is_null_vector(const egp_search *s) {
    const double least_mass = 8 * sqrt(egp_epsilon(s->p->type));
    bool found = false;
    for (int64_t j = 0; j < s->wanted; j++) {
        found |= cancellation(s, j) > 0.1 &&
                 sum(s, EGP_X_M_X, j) < least_mass * sum(s, EGP_X_DIAG_M_X, j);
    }
    return found;
}

/* ---- The block ---- */

/* The first half of the images, from the second. That many columns need care. */
static void multiply_by_a(const egp_search *s, egp_view x, int64_t careful) {
    egp_context *ctx = s->ctx;
    const egp_hdc *k = &s->p->by_k.hdc;
    const double shift = egp_shift_of(s->p);
    const int64_t plain = x.cols - careful;

    /* −A X = −σ M X − K X, summed in twice the precision */
    const egp_view b = egp_columns(s->spare, 0, careful), ax = egp_columns(s->images, 0, careful);
    egp_axpby(ctx, -shift, egp_columns(s->images, x.cols, careful), 0, b);
    egp_residual(ctx, k, egp_values_of(k->rest), b, egp_columns(x, 0, careful), ax,
                 sums_of(s, EGP_UNUSED, 0, careful));
    egp_axpby(ctx, -1, ax, 0, ax);

    const egp_view y = egp_columns(x, careful, plain), ay = egp_columns(s->images, careful, plain);
    if (s->p->is_formed) {
        egp_spmv(ctx, 1, &s->p->a.product.hdc, y, 0, ay);
    } else {
        egp_axpby(ctx, shift, egp_columns(s->images, x.cols + careful, plain), 0, ay);
        egp_spmv(ctx, 1, k, y, 1, ay);
    }
}

static egp_view multiply_by_m(const egp_search *s, egp_view x) {
    const egp_view mx = egp_columns(s->images, x.cols, x.cols);
    if (s->p->lumped) {
        egp_apply_phase(s->ctx, s->p->m.diagonal, x, mx);
    } else {
        egp_spmv(s->ctx, 1, &s->p->by_m.hdc, x, 0, mx);
    }
    return mx;
}

egp_view egp_images(const egp_search *s, egp_view x, double error) {
    multiply_by_m(s, x);
    multiply_by_a(s, x, s->cancellation > error ? x.cols : 0);
    return egp_columns(s->images, 0, 2 * x.cols);
}

/* R = A X − M X Θ for the first m columns, with the Rayleigh quotients for Θ, in `spare`. */
static void form_residuals(egp_search *s, int64_t m) {
    egp_context *ctx = s->ctx;
    const egp_view x = egp_columns(s->basis, 0, m), r = egp_columns(s->spare, 0, m);
    const egp_view ax = egp_columns(s->images, 0, m), mx = multiply_by_m(s, x);
    const egp_view xax = sums_of(s, EGP_X_A_X, 0, m), xmx = sums_of(s, EGP_X_M_X, 0, m);
    egp_dots(ctx, x, mx, xmx);
    egp_dots(ctx, x, x, sums_of(s, EGP_X_X, 0, m));
    egp_apply_phase(ctx, s->p->k.diagonal, x, r);
    egp_dots(ctx, x, r, sums_of(s, EGP_X_DIAG_K_X, 0, m));
    egp_apply_phase(ctx, s->p->m.diagonal, x, r);
    egp_dots(ctx, x, r, sums_of(s, EGP_X_DIAG_M_X, 0, m));
    fetch_sums(s);
    s->cancellation = 0;
    int64_t careful = 0;
    for (int64_t j = 0; j < m && egp_running(ctx); j++) {
        s->cancellation = fmax(s->cancellation, j < s->wanted ? cancellation(s, j) : 0);
        careful = cancellation(s, j) > s->options.tolerance ? j + 1 : careful;
    }

    multiply_by_a(s, x, careful);
    egp_dots(ctx, x, ax, xax);
    egp_axpby(ctx, 1, ax, 0, r);
    egp_combine(ctx, egp_quotient(-1, xax, xmx), mx, egp_times(1), r);
    egp_dots(ctx, r, r, sums_of(s, EGP_R_R, 0, m));
}

/* W ≈ A⁻¹ R for those columns, in its place in the basis. */
static void precondition(const egp_search *s, int64_t first, int64_t count) {
    const egp_view r = egp_columns(s->spare, first, count);
    const egp_view w = egp_columns(s->basis, s->block + s->directions, count);
    egp_shift_and_invert(s->ctx, &s->t, s->p, r, w, egp_columns(s->spare, s->block, 3 * count));
    egp_dots(s->ctx, r, w, sums_of(s, EGP_R_W, first, count));
}

/* Modes count as converged from the lowest up. */
static void judge(egp_search *s) {
    fetch_sums(s);
    s->result.converged = 0;
    s->excess = s->result.residual = 0;
    for (int64_t j = 0; j < s->wanted && egp_running(s->ctx); j++) {
        const egp_estimate mode = egp_measured(s, j);
        s->excess = fmax(s->excess, egp_excess(s, mode));
        s->result.converged += s->excess <= 1;
        s->result.residual = fmax(s->result.residual, mode.residual);
    }
}

/* X = X L⁻ᵀ, where Xᵀ M X = L Lᵀ. Rayleigh–Ritz loses as many digits of that as its basis does. */
static void orthonormalize(const egp_search *s, egp_view mx) {
    const egp_view x = egp_columns(s->basis, 0, s->wanted);
    const egp_view l = egp_block(s->ritz.sums, 0, 0, x.cols, x.cols);
    egp_gemm(s->ctx, EGP_ADJOINT, EGP_PLAIN, 1, x, mx, 0, l);
    egp_cholesky(s->ctx, l, nullptr);
    egp_trsm(s->ctx, EGP_RIGHT, EGP_ADJOINT, l, x);
}

void egp_measure_wanted(egp_search *s) {
    orthonormalize(s, multiply_by_m(s, egp_columns(s->basis, 0, s->wanted)));
    form_residuals(s, s->wanted);
    /* rᵀ A⁻¹ r = ‖L⁻¹ P r‖² */
    const egp_view r = egp_columns(s->spare, 0, s->wanted);
    egp_solve_with_factor(s->ctx, &s->t.factor, EGP_FORWARD, nullptr, r, r);
    egp_dots(s->ctx, r, r, sums_of(s, EGP_R_W, 0, s->wanted));
    judge(s);
}

void egp_measure_block(egp_search *s, int64_t locked) {
    form_residuals(s, s->block);
    precondition(s, locked, s->block - locked);
    judge(s);
    if (s->excess > 1) {
        return;
    }
    /* Success is confirmed on the final X, and with a new η for the locked columns. */
    orthonormalize(s, egp_columns(s->images, s->block, s->wanted));
    form_residuals(s, s->block);
    precondition(s, 0, locked);
    judge(s);
    if (s->excess > 1 && locked > 0) {
        precondition(s, locked, s->block - locked);
    }
}
