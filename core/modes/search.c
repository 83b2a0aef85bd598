/* The plan of a search for modes: its room, and which method runs. */
#include "modes.h"

#include <math.h>

enum {
    LEAST_GUARDS = 4,      /* columns past the wanted ones, which widen the gap to the rest */
    LEAST_BLOCK = 8,       /* more than a free body's six zero modes */
    DENSE_BELOW_BLOCKS = 5 /* in a smaller space, the first basis is all of it */
};

static void take_room(egp_search *s) {
    egp_context *ctx = s->ctx;
    egp_pencil *p = s->p;
    const int64_t order = egp_max(s->dense ? p->n : 0, 3 * s->block);
    const int64_t half = egp_max(order, 4 * s->block);
    s->room = egp_take(ctx, &p->pool, p->type, p->n, 2 * half);
    s->basis = egp_columns(s->room, 0, half);
    s->spare = egp_columns(s->room, half, half);
    s->images = egp_take(ctx, &p->pool, p->type, p->n, 2 * s->block);
    s->sums = egp_take(ctx, &p->pool, EGP_F64, s->block, EGP_DOT_COUNT);
    s->known = EGP_TAKE(ctx, &p->pool, double, s->block *EGP_DOT_COUNT);
    s->ritz = egp_take_ritz(ctx, &p->pool, p->type, s->block, order);
}

static void search(egp_search *s) {
    const bool suits_lanczos = s->t.kind == EGP_CHOLESKY && !s->dense && s->block >= EGP_LANES;
    const bool started = suits_lanczos && egp_lanczos(s);
    if (started && (s->excess <= 1 || s->result.iterations >= s->options.max_iterations)) {
        egp_report(s);
    } else if (egp_running(s->ctx)) {
        egp_lobpcg(s, started);
    }
}

egp_view egp_find_modes(egp_context *ctx, egp_pencil *p, egp_modes_options options, int64_t wanted,
                        double *values, egp_modes_result *result) {
    egp_search s = {.ctx = ctx, .p = p, .options = options, .wanted = wanted};
    s.block = egp_min(p->n, egp_max(wanted + egp_max(LEAST_GUARDS, wanted / 4), LEAST_BLOCK));
    s.dense = p->n < DENSE_BELOW_BLOCKS * s.block;
    take_room(&s);
    egp_limit_block(&s, p->masses);
    egp_choose_inverse(ctx, &s.t, p, s.dense ? EGP_CHOLESKY : options.preconditioner, s.block);
    egp_check_mass(&s);
    egp_first_shift(&s);
    search(&s);
    /* A null vector of both K and M has any eigenvalue that rounding gives it. */
    if (egp_running(ctx) && egp_is_null_vector(&s)) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE, EGP_NO_SHIFT);
    }

    for (int64_t j = 0; j < wanted && egp_running(ctx); j++) {
        const double value = egp_measured(&s, j).shifted - egp_shift_of(p);
        values[j] = j > 0 ? fmax(value, values[j - 1]) : value;
    }
    *result = s.result;
    result->preconditioner = s.t.kind;
    egp_free_shift_invert(ctx, &s.t);
    return egp_columns(s.basis, 0, wanted);
}
