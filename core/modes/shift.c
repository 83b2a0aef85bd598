/* The shift σ. A = K + σ M must be positive definite, and serves best when −σ lies below the lowest
 * eigenvalue by a small part of the block's spread. */
#include "modes.h"

#include <math.h>

enum { MOST_REVISIONS = 16 };

static bool has_digits_to_spare(const egp_search *s) {
    return s->t.kind == EGP_CHOLESKY && s->p->type == EGP_F64 && !s->dense;
}

/* Powers of two, so that K = 0 gets eigenvalues of exactly 0. */
constexpr double small_margin = 0x1p-13;
constexpr double tiny_margin = 0x1p-26;

static double next_margin(const egp_search *s, double base, double margin) {
    if (base == 0 && margin == 0) {
        return has_digits_to_spare(s) ? tiny_margin : small_margin; /* K may be just singular */
    }
    return margin == 0 || margin == tiny_margin ? small_margin * (1 + fabs(base)) : 8 * margin;
}

/* Takes the first base + margin, of growing margins, that makes A positive definite. */
static void find_shift(egp_search *s, double base, double margin) {
    egp_context *ctx = s->ctx;
    egp_begin_stage(ctx, EGP_STAGE_FACTOR);
    const double limit = fmax(margin, 0.01 * (1 + fabs(base)) / egp_epsilon(s->p->type));
    while (egp_running(ctx) && !egp_try_shift(ctx, &s->t, s->p, base + margin)) {
        s->unsafe = fmax(s->unsafe, base + margin);
        margin = next_margin(s, base, margin);
        if (margin > limit) {
            egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE, EGP_NO_SHIFT);
        }
    }
    s->shifts++;
    s->reviewed_excess = INFINITY;
    egp_begin_stage(ctx, EGP_STAGE_ITERATE);
}

void egp_first_shift(egp_search *s) {
    s->unsafe = -INFINITY;
    find_shift(s, s->p->least_shift, s->p->floats ? next_margin(s, s->p->least_shift, 0) : 0);
}

void egp_reject_shift(egp_search *s) {
    if (s->shifts >= 2 * MOST_REVISIONS && s->dense) {
        egp_fail(s->ctx, EGP_NOT_POSITIVE_DEFINITE, EGP_NO_SHIFT);
    } else if (s->shifts >= 2 * MOST_REVISIONS) {
        egp_fail(s->ctx, EGP_NO_CONVERGENCE, "LOBPCG broke down: its basis is lost to rounding");
    }
    s->unsafe = egp_shift_of(s->p);
    find_shift(s, egp_shift_of(s->p),
               fmax(fabs(egp_shift_of(s->p)), 1e3 * egp_epsilon(s->p->type)));
}

/* A dense search needs no guard columns, and they may reach the very top of the spectrum. So may
 * any guard of a pencil with few masses, far past the ratio of typical entries, which is 1. */
static double spread(const egp_search *s) {
    const double *values = s->ritz.values, last = values[s->wanted - 1];
    return (s->dense ? last : fmin(values[s->block - 1], last + 10 * fmax(fabs(last), 1))) -
           values[0];
}

static double best_margin(const egp_search *s) {
    return fmax(0.03 * spread(s), 1e3 * egp_epsilon(s->p->type) * fabs(s->ritz.values[0]));
}

bool egp_raise_shift(egp_search *s) {
    /* Until the spread stops falling fast, it says little. */
    const bool settled = s->dense || s->excess <= 1 || spread(s) > 0.7 * s->spread;
    const double room = has_digits_to_spare(s) ? 1e-3 : 0.05;
    const double distance = s->ritz.values[0] + egp_shift_of(s->p);
    s->spread = spread(s);
    if (s->shifts >= MOST_REVISIONS || distance >= (settled ? room : 1e-8) * best_margin(s)) {
        return false;
    }
    find_shift(s, -s->ritz.values[0], (settled ? 1 : 1e-4) * best_margin(s));
    return true;
}

bool egp_level_shift(egp_search *s) {
    const double distance = s->ritz.values[0] + egp_shift_of(s->p);
    if (s->shifts >= MOST_REVISIONS || distance >= 0.2 * spread(s)) {
        return false;
    }
    find_shift(s, -s->ritz.values[0], 0.5 * spread(s));
    return true;
}

bool egp_lower_shift(egp_search *s, egp_estimate lowest) {
    const double base = fmax(-s->ritz.values[0], s->unsafe), distance = egp_shift_of(s->p) - base;
    const double doubt =
        fmax(lowest.eta * lowest.shifted, (s->p->type == EGP_F32 ? 300 : 3000) * lowest.rounding);
    const double margin = fmax(best_margin(s), doubt);
    if (s->shifts >= MOST_REVISIONS || distance <= fmax(spread(s), 4 * margin)) {
        return false;
    }
    find_shift(s, base, margin);
    return true;
}
