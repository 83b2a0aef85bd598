/* LOBPCG (Knyazev, 2001), with dependent directions dropped as in Duersch, Shao, Yang and Gu, "A
 * robust and efficient implementation of LOBPCG" (2018). Each step takes the best block X from the
 * span of S = [X, P, W]: the old X, the last step, and the preconditioned residuals. Only S is
 * carried from step to step, and its products are formed anew, so that rounding errors do not add
 * up. A locked mode stays in X, but has no column in P or W. */
#include "modes.h"

#include <math.h>

enum {
    REVIEW_PERIOD = 3, /* steps, after which a slow run looks for a nearer shift */
    STALL = 8,         /* steps without a gain, after which it tries a farther one */
    PATIENCE = 40      /* steps without a gain, after which none is expected */
};

/* Sᵀ A S and Sᵀ M S, but for their first `done` columns. */
static void project(const egp_search *s, egp_view basis, int64_t done) {
    egp_form_shifted(s->ctx, s->p);
    /* P and W only offer directions, and need fewer digits than X. */
    const double error = s->dense ? 0 : egp_least_sine(basis.type);
    for (int64_t first = done; first < basis.cols; first += s->ritz.block) {
        const egp_view part = egp_columns(basis, first, egp_min(s->ritz.block, basis.cols - first));
        egp_project(s->ctx, &s->ritz, basis, first, egp_images(s, part, error));
    }
}

/* [X, P] = S C, by Rayleigh–Ritz on the first `order` columns of S. P has `active` columns. */
static void advance(egp_search *s, int64_t order, int64_t projected, int64_t active) {
    egp_context *ctx = s->ctx;
    const egp_view basis = egp_columns(s->basis, 0, order), next = s->spare;
    const bool whole = s->dense && active == 0;
    project(s, basis, projected);
    while (!egp_rayleigh_ritz(ctx, &s->ritz, order, egp_shift_of(s->p), active, !whole) &&
           egp_running(ctx)) {
        egp_reject_shift(s);
        project(s, basis, 0);
    }
    egp_begin_stage(ctx, EGP_STAGE_ITERATE);
    const egp_view c = egp_block(s->ritz.coefficients, 0, 0, order, s->block + active);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, basis, c, 0, egp_columns(next, 0, c.cols));
    s->spare = s->basis;
    s->basis = next;
    s->directions = active;
}

/* S = that many random columns, scaled to suit a matrix with that diagonal, or I if the search is
 * dense. */
static egp_view start(const egp_search *s, int64_t columns, const double *diagonal) {
    const egp_view basis = egp_columns(s->basis, 0, s->dense ? s->p->n : columns);
    if (s->dense) {
        egp_clear_upper(s->ctx, 1, basis);
        egp_mirror(s->ctx, EGP_UPPER, 1, basis, basis);
    } else {
        egp_fill_random(s->ctx, diagonal, true, 0, basis);
    }
    return basis;
}

/* The least excess and the lowest last eigenvalue so far, and when either last fell. */
typedef struct record {
    double excess, value;
    int64_t iteration;
} record;

static bool gives_up(const egp_search *s, record *best) {
    const int64_t now = s->result.iterations;
    const double value = egp_measured(s, s->wanted - 1).shifted - egp_shift_of(s->p);
    const double noise = 100 * egp_epsilon(s->p->type) * (fabs(value) + fabs(egp_shift_of(s->p)));
    if (s->excess < 0.9 * best->excess || value < best->value - noise) {
        *best = (record){fmin(best->excess, s->excess), fmin(best->value, value), now};
    }
    return now >= s->options.max_iterations || now - best->iteration >= PATIENCE;
}

static bool is_slow(egp_search *s) {
    if (s->result.iterations % REVIEW_PERIOD != 0) {
        return false;
    }
    const double before = s->reviewed_excess;
    s->reviewed_excess = s->excess;
    return s->excess > 0.02 * before;
}

static void start_cold(egp_search *s) {
    s->cancellation = 0;
    if (!s->p->lumped) {
        const egp_view sample = start(s, 3 * s->block, s->p->m_diagonal);
        project(s, sample, 0);
        egp_limit_block(s, egp_projected_rank(s->ctx, &s->ritz, sample.cols));
    }
    s->cancellation = s->dense ? INFINITY : 0;
    do {
        advance(s, start(s, s->block, s->p->a_diagonal).cols, 0, 0);
    } while (s->dense && egp_running(s->ctx) && egp_raise_shift(s));
}

void egp_lobpcg(egp_search *s, bool warm) {
    record best = {INFINITY, INFINITY, s->result.iterations};
    s->spread = INFINITY;
    if (!warm) {
        start_cold(s);
    }
    for (int64_t locked = 0; egp_running(s->ctx); s->result.iterations++) {
        /* R = A X − M X Θ, and W ≈ A⁻¹ R */
        egp_measure_block(s, locked);
        egp_report(s);
        if (!egp_running(s->ctx) || gives_up(s, &best)) {
            return;
        }
        const bool raised =
            egp_raise_shift(s) ||
            (s->excess > 1 && s->result.iterations - best.iteration == STALL && egp_level_shift(s));
        if (s->excess <= 1 && !raised) {
            return;
        }
        const int64_t order = 2 * s->block + s->directions - locked;
        const bool moved = raised || (is_slow(s) && egp_lower_shift(s, egp_measured(s, 0)));
        if (!moved) {
            egp_project(s->ctx, &s->ritz, egp_columns(s->basis, 0, order), 0,
                        egp_columns(s->images, 0, 2 * s->block));
        }
        locked = egp_min(s->result.converged, s->wanted - 1);
        advance(s, order, moved ? 0 : s->block, s->block - locked);
    }
}
