/* Preconditioned CG on a random right-hand side. By the time that it has converged, it has met
 * every part of the spectrum of T A, whose ends are those of its Lanczos matrix. */
#include "modes.h"

#include <math.h>

enum { SHORTEST_BURST = 16, MOST_STEPS = 1 << 17 };

/* Step k has ρ = rᵀ T r in sums[2 k], and dᵀ A d in sums[2 k + 1]. */
static int64_t eigenvalues_below(const double *sums, int64_t steps, double bound) {
    int64_t count = 0;
    double carried = -bound; /* the stationary qd transform of the Lanczos matrix's L D Lᵀ */
    for (int64_t k = 0; k < steps; k++, sums += 2) {
        const double d = sums[1] / sums[0];
        const double pivot = d + carried != 0 ? d + carried : -0x1p-100 * d;
        count += pivot < 0;
        carried = k + 1 < steps ? d * (sums[2] / sums[0]) * (carried / pivot) - bound : 0;
    }
    return count;
}

/* Bisects the exponent. */
static double eigenvalue(const double *sums, int64_t steps, int64_t index) {
    double low = -256, high = 256;
    while (high - low > 1e-3) {
        const double middle = (low + high) / 2;
        *(eigenvalues_below(sums, steps, exp2(middle)) > index ? &high : &low) = middle;
    }
    return exp2(high);
}

static void take_step(egp_context *ctx, const egp_probe *probe, int64_t k) {
    const egp_view r = egp_columns(probe->vectors, 0, 1), d = egp_columns(probe->vectors, 1, 1);
    const egp_view z = egp_columns(probe->vectors, 2, 1);
    const egp_view rho = egp_rows(probe->sums, 2 * k, 1);
    const egp_view curvature = egp_rows(probe->sums, 2 * k + 1, 1);
    const egp_ratio one = egp_times(1);
    const egp_ratio beta =
        k > 0 ? egp_quotient(1, rho, egp_rows(probe->sums, 2 * k - 2, 1)) : egp_times(0);
    egp_apply_inverse(ctx, probe->t, r, z);
    egp_dots(ctx, r, z, rho);
    egp_combine(ctx, one, z, beta, d);
    egp_spmv(ctx, 1, probe->a, d, 0, z);
    egp_dots(ctx, d, z, curvature);
    egp_combine(ctx, egp_quotient(-1, rho, curvature), z, one, r);
}

egp_probe egp_begin_probe(egp_context *ctx, const egp_sum *a, const double *diagonal,
                          const egp_inverse *t) {
    egp_probe probe = {.a = &a->product.hdc, .t = t};
    probe.vectors = egp_take(ctx, &probe.pool, a->host.type, a->host.rows, 3);
    probe.sums = egp_take(ctx, &probe.pool, EGP_F64, (int64_t)2 * MOST_STEPS, 1);
    probe.known = EGP_TAKE(ctx, &probe.pool, double, probe.sums.rows);
    egp_fill_random(ctx, diagonal, false, 0, egp_columns(probe.vectors, 0, 1));
    return probe;
}

bool egp_advance_probe(egp_context *ctx, egp_probe *probe) {
    if (!egp_running(ctx) || probe->verdict != EGP_UNDECIDED) {
        return false;
    }
    const int64_t first = probe->steps;
    const int64_t end = egp_min(first + egp_max(SHORTEST_BURST, first / 16), MOST_STEPS);
    for (int64_t k = first; k < end; k++) {
        take_step(ctx, probe, k);
    }
    const double *sums = probe->known;
    const egp_view news = egp_rows(probe->sums, 2 * first, 2 * (end - first));
    egp_transfer(ctx, news, egp_column_of(EGP_HOST, EGP_F64, news.rows, sums + 2 * first));

    /* Each eigenvector had about 1/n of ρ, and must have lost nearly all of that. */
    while (egp_running(ctx) && probe->verdict == EGP_UNDECIDED && probe->steps < end) {
        if (sums[2 * probe->steps] <= 1e-5 / (double)probe->vectors.rows * sums[0]) {
            probe->verdict = EGP_DEFINITE;
        } else if (!(sums[2 * probe->steps + 1] > 0)) {
            probe->verdict = EGP_NEGATIVE;
        } else {
            probe->steps++;
        }
    }
    if (egp_running(ctx) && probe->verdict != EGP_NEGATIVE) {
        probe->lowest = eigenvalue(sums, probe->steps, 0);
        probe->highest = eigenvalue(sums, probe->steps, probe->steps - 1);
        if (probe->lowest < 8 * egp_epsilon(probe->vectors.type) * probe->highest ||
            probe->steps == MOST_STEPS) {
            probe->verdict = EGP_SINGULAR;
        }
    }
    return egp_running(ctx);
}
