/* The choice between the polynomial and the factors. Finding what the factors cost is dear too, so
 * each order is tried only once the polynomial looks dearer by far. */
#include "modes.h"

#include <math.h>

/* From one core of an EPYC, 16 of a Xeon, and an H200. */
static const struct {
    /* A step of CG or of the polynomial: an entry times a column, on a core and on a GPU */
    double core_entry, device_entry, launches;
    double thread_entries; /* that keep a thread busy */
    double waits;          /* of a GPU for the host, in a whole run of LOBPCG */
    /* The rest is one host thread's. */
    double degree_row, degree_entry, dissection_row, dissection_entry; /* of A, to order it */
    double flop, factor_entry;                                         /* of L, to compute it */
    double solved_entry, solved_row;                                   /* in a step of Lanczos */
} nominal = {.core_entry = 0.4e-9,
             .device_entry = 3e-12,
             .launches = 35e-6,
             .thread_entries = 2e4,
             .waits = 14e-3,
             .degree_row = 0.3e-6,
             .degree_entry = 10e-9,
             .dissection_row = 4e-6,
             .dissection_entry = 50e-9,
             .flop = 0.02e-9,
             .factor_entry = 6e-9,
             .solved_entry = 0.7e-9,
             .solved_row = 60e-9};

static bool on_device(const egp_context *ctx) {
    return ctx->backend.info.memory == EGP_DEVICE;
}

/* A row's vector operations count as 8 entries. Memory feeds t threads √t times as fast as one. */
double egp_step_seconds(const egp_context *ctx, egp_csr a, int64_t columns) {
    const double entries = (double)columns * (double)(a.entries + 8 * a.rows);
    if (on_device(ctx)) {
        return nominal.launches + nominal.device_entry * entries;
    }
    const double threads =
        fmin(ctx->backend.info.compute_units, 1 + (double)a.entries / nominal.thread_entries);
    return nominal.core_entry * entries / sqrt(threads);
}

/* The one of K and M that stands for A's pattern. */
static egp_csr fuller(const egp_pencil *p) {
    const egp_csr k = p->terms.first.matrix, m = p->terms.second.matrix;
    return k.entries > m.entries ? k : m;
}

double egp_polynomial_seconds(const egp_context *ctx, const egp_shift_invert *t,
                              const egp_pencil *p, double steps) {
    const double lobpcg_steps = 100; /* what its own products and projections come to */
    return (on_device(ctx) ? nominal.waits : 0) +
           (lobpcg_steps + 1.5 * steps) * egp_step_seconds(ctx, fuller(p), t->columns);
}

double egp_factoring_seconds(const egp_sparse_factor *f) {
    return nominal.flop * f->elimination.flops + nominal.factor_entry * f->elimination.entries;
}

static double run_seconds(const egp_shift_invert *t) {
    const double steps = 10 + 0.4 * (double)t->columns;
    return egp_factoring_seconds(&t->factor) +
           steps * (nominal.solved_entry * t->factor.elimination.entries +
                    nominal.solved_row * (double)t->factor.n);
}

bool egp_factors_pay(egp_context *ctx, egp_shift_invert *t, const egp_pencil *p, double budget) {
    egp_sparse_factor *f = &t->factor;
    const double n = (double)p->n, entries = (double)fuller(p).entries;
    if (!egp_running(ctx)) {
        return false;
    }
    if (!f->elimination.order) {
        if (budget < 4 * (nominal.degree_row * n + nominal.degree_entry * entries)) {
            return false;
        }
        t->pattern = p->lumped ? p->terms.first.matrix : egp_pattern_of(ctx, &f->pool, p->terms);
        egp_order_by_degree(ctx, f, t->pattern);
    }
    /* Where it matters, dissection saves about two thirds of the flops. */
    const double dissection = nominal.dissection_row * n + nominal.dissection_entry * entries;
    const double hoped = dissection + run_seconds(t) - nominal.flop * f->elimination.flops * 2 / 3;
    if (!t->dissected && f->elimination.entries > n && hoped < budget &&
        (hoped < run_seconds(t) || !f->elimination.fits)) {
        t->dissected = true;
        egp_order_by_dissection(ctx, f, t->pattern);
    }
    if (!isinf(budget) && (!f->elimination.fits || run_seconds(t) > budget)) {
        return false;
    }
    egp_lay_out_panels(ctx, f, t->pattern);
    return true;
}
