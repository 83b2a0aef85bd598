/* The complete factors of A, or a Chebyshev polynomial in T A, for a cheap T, whose degree follows
 * the spectrum. Either is within a known factor of A⁻¹ in every direction, so that no mode can hide
 * from it, and residuals bound the eigenvalues' errors. */
#include "modes.h"

#include <math.h>

enum {
    HIGHEST_DEGREE = 2000,
    /* A CPU takes as many fours of columns through the whole polynomial as its cache holds. */
    CACHED_ELEMENTS = 1 << 19
};

void egp_choose_inverse(egp_context *ctx, egp_shift_invert *t, const egp_pencil *p,
                        egp_preconditioner kind, int64_t columns) {
    egp_begin_stage(ctx, EGP_STAGE_ANALYSE);
    t->automatic = kind == EGP_ANY_PRECONDITIONER;
    t->kind = t->automatic ? EGP_DIAGONAL : kind;
    t->columns = columns;
    if ((t->automatic || kind == EGP_CHOLESKY) &&
        egp_factors_pay(ctx, t, p,
                        t->automatic ? egp_polynomial_seconds(ctx, t, p, 0) : INFINITY)) {
        t->kind = EGP_CHOLESKY;
    }
}

/* With a degree of 0.4 √κ, LOBPCG takes 10 to 25 steps on a mesh of any size. */
static void fit_polynomial(egp_shift_invert *t, double lowest, double highest) {
    t->high = 1.03 * highest;
    t->degree = (int)fmin(ceil(0.4 * sqrt(highest / lowest)), HIGHEST_DEGREE);
    t->low = fmax(lowest, t->high / (1 + t->degree * t->degree));
    /* The error at the lowest eigenvalue is a ratio of two Chebyshev polynomials. */
    const double centre = (t->high + t->low) / 2, radius = (t->high - t->low) / 2;
    t->quality = 1 - cosh(t->degree * acosh(fmax(1, (centre - lowest) / radius))) /
                         cosh(t->degree * acosh(centre / radius));
}

/* Turns to the complete factors as soon as the steps so far show them to be cheaper. */
static bool try_polynomial(egp_context *ctx, egp_shift_invert *t, egp_pencil *p) {
    egp_sum *a = egp_form_shifted(ctx, p);
    if (t->base.options.preconditioner == t->kind) {
        egp_refill_inverse(ctx, &t->base, &a->sparse);
    } else {
        egp_build_inverse(ctx, &t->base, &a->sparse, (egp_plan_options){.preconditioner = t->kind});
    }
    if (egp_recover(ctx, nullptr)) {
        return false;
    }
    egp_probe probe = egp_begin_probe(ctx, a, p->a_diagonal, &t->base);
    while (t->kind != EGP_CHOLESKY && egp_advance_probe(ctx, &probe)) {
        if (probe.verdict == EGP_DEFINITE) {
            fit_polynomial(t, probe.lowest, probe.highest);
        }
        /* Unlike CG, a fixed polynomial gains nothing from gaps in the spectrum. */
        const double steps = probe.verdict == EGP_DEFINITE ? 5 * sqrt(probe.highest / probe.lowest)
                                                           : (double)probe.steps;
        if (t->automatic && probe.verdict <= EGP_DEFINITE &&
            egp_factors_pay(ctx, t, p, egp_polynomial_seconds(ctx, t, p, steps))) {
            t->kind = EGP_CHOLESKY;
        }
    }
    egp_drain(ctx, &probe.pool);
    return probe.verdict == EGP_DEFINITE;
}

bool egp_try_shift(egp_context *ctx, egp_shift_invert *t, egp_pencil *p, double shift) {
    if (!egp_running(ctx) || !egp_set_shift(p, shift)) {
        return false;
    }
    bool definite = t->kind != EGP_CHOLESKY && try_polynomial(ctx, t, p);
    if (t->kind == EGP_CHOLESKY) {
        definite = egp_factor_sum(ctx, &t->factor, p->terms);
        t->quality = 1;
    }
    return definite;
}

/* Chebyshev's iteration on A W = R from W = 0, with D as the step. */
static void apply_polynomial(egp_context *ctx, const egp_shift_invert *t, const egp_pencil *p,
                             egp_view r, egp_view w, egp_view work) {
    const egp_view d = egp_columns(work, 0, r.cols), z = egp_columns(work, r.cols, r.cols);
    const double centre = (t->high + t->low) / 2, radius = (t->high - t->low) / 2;
    const egp_view rest = egp_columns(work, 2 * r.cols, r.cols);
    double rho = radius / centre;
    egp_axpby(ctx, 1, r, 0, rest);
    egp_apply_inverse(ctx, &t->base, r, z);
    egp_axpby(ctx, 1 / centre, z, 0, d);
    egp_axpby(ctx, 1, d, 0, w);
    for (int k = 1; k < t->degree; k++) {
        const double next = 1 / (2 * centre / radius - rho);
        egp_spmv(ctx, -1, &p->a.product.hdc, d, 1, rest);
        egp_apply_inverse(ctx, &t->base, rest, z);
        egp_axpby(ctx, 2 * next / radius, z, next * rho, d);
        egp_axpby(ctx, 1, d, 1, w);
        rho = next;
    }
}

void egp_shift_and_invert(egp_context *ctx, const egp_shift_invert *t, const egp_pencil *p,
                          egp_view r, egp_view w, egp_view work) {
    if (t->kind == EGP_CHOLESKY) {
        egp_solve_with_factor(ctx, &t->factor, EGP_INVERSE, nullptr, r, w);
        return;
    }
    const int64_t cached = 4 * egp_max(CACHED_ELEMENTS / (4 * r.rows), 1);
    const int64_t group = r.memory == EGP_HOST ? cached : r.cols;
    for (int64_t first = 0; first < r.cols; first += group) {
        const int64_t count = egp_min(group, r.cols - first);
        apply_polynomial(ctx, t, p, egp_columns(r, first, count), egp_columns(w, first, count),
                         work);
    }
}

void egp_free_shift_invert(egp_context *ctx, egp_shift_invert *t) {
    egp_drain(ctx, &t->factor.pool);
    egp_free_inverse(ctx, &t->base);
}
