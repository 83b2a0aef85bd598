/* Eigenvalues alone, by bisection on Sturm sequences, with one eigenvalue in each lane. The
 * sequence of leading minors needs no division (Wilkinson, 1965, chapter 5). */
#include "kernels.h"

enum {
    CHAINS = REGISTERS == 32 ? 4 : 3, /* vectors that hide each other's latency */
    RUN = 16,      /* minors between rescalings. Each shrinks a pair by at most about e² */
    SMALLER = 1024 /* eigenvalues this far below the norm still get all their digits */
};

/* Scaled by a power of two to a norm below 1. */
typedef struct tridiagonal {
    int64_t n;
    double *d, *squares; /* e(i − 1)² */
    double scale, epsilon;
} tridiagonal;

/* How many eigenvalues are above x: the changes of sign along the minors of x I − T. A last minor
 * of 0 is no change; for any other the sign does not matter. */
INLINE void count_above(const tridiagonal *t, int chains, const vec x[CHAINS], ivec above[CHAINS]) {
    typedef uint64_t bits __attribute__((vector_size(VECTOR_BYTES)));
    const int64_t exponent = INT64_C(0x7ff) << 52;
    vec minor[CHAINS], before[CHAINS];
    bits changes[CHAINS];
    UNROLLED for (int c = 0; c < chains; c++) {
        minor[c] = (vec){} + 1, before[c] = (vec){}, changes[c] = (bits){};
    }
    for (int64_t first = 0; first < t->n; first += RUN) {
        UNROLLED for (int c = 0; c < chains; c++) {
            const vec size = magnitudes(minor[c]) + magnitudes(before[c]);
            const vec inverse = (vec)(exponent - ((ivec)size & exponent)); /* a power of two */
            minor[c] *= inverse, before[c] *= inverse;
        }
#pragma GCC unroll 2
        for (int64_t i = first; i < at_most(first + RUN, t->n); i++) {
            UNROLLED for (int c = 0; c < chains; c++) {
                const vec next = (x[c] - t->d[i]) * minor[c] + -t->squares[i] * before[c];
                changes[c] += ((bits)next ^ (bits)minor[c]) >> 63;
                before[c] = minor[c], minor[c] = next;
            }
        }
    }
    UNROLLED for (int c = 0; c < chains; c++) {
        const bits last = ((bits)minor[c] ^ (bits)before[c]) >> 63;
        above[c] = (ivec)(changes[c] - (last & (bits)(minor[c] == 0)));
    }
}

/* Each eigenvalue lies in (high − 2 step, high], so one that is a short binary number is exact. */
INLINE void bisect(const tridiagonal *t, int chains, int64_t first, double *values) {
    vec high[CHAINS], middle[CHAINS];
    UNROLLED for (int c = 0; c < chains; c++) {
        high[c] = (vec){} + 1;
    }
    double step = 2;
    while (SMALLER * step >= t->epsilon) {
        step /= 2;
        ivec above[CHAINS], unsettled = {};
        UNROLLED for (int c = 0; c < chains; c++) {
            middle[c] = high[c] - step;
        }
        count_above(t, chains, middle, above);
        UNROLLED for (int c = 0; c < chains; c++) {
            const ivec index = places() + (first + (int64_t)c * LANES);
            const ivec open = step >= t->epsilon / 4 * magnitudes(high[c]);
            high[c] = choose(open & (t->n - above[c] > index), middle[c], high[c]);
            unsettled |= open;
        }
        if (!any(unsettled)) {
            break;
        }
    }
    UNROLLED for (int64_t c = 0; c < chains; c++) {
        store_lanes(values + first + c * LANES, 0, t->n - first - c * LANES, high[c] * t->scale);
    }
}

static void bisect_share(const tridiagonal *t, span own, double *values) {
    for (int64_t first = own.first; first < own.end; first += (int64_t)CHAINS * LANES) {
        const int64_t vectors = round_up(own.end - first, LANES) / LANES;
        vectors >= CHAINS ? bisect(t, CHAINS, first, values)
        : vectors == 3    ? bisect(t, 3, first, values)
                          : bisect(t, 2, first, values);
    }
}

egp_status KERNEL(tridiagonal_values)(egp_context *ctx, double epsilon, egp_view d, egp_view e) {
    const int64_t n = d.rows;
    double norm = 0, weakest = INFINITY, previous = 0;
    for (int64_t i = 0; i < n; i++) {
        const double next = i + 1 < n ? fabs(AT(e, i, 0)) : 0;
        const double sum = previous + fabs(AT(d, i, 0)) + next;
        norm = sum <= norm || isnan(norm) ? norm : sum;
        weakest = i + 1 < n && next < weakest ? next : weakest;
        previous = next;
    }
    /* One that is graded, or nearly splits, is better left to deflation. */
    const bool coupled = n > 1 && weakest > norm * sqrt(DBL_EPSILON);
    if (!coupled || !(DBL_MIN < norm && norm < DBL_MAX / 4) ||
        (VECTOR_BYTES == 16 && n > NARROW_BISECTION_UP_TO)) {
        return EGP_DECLINED;
    }
    const egp_view copy = egp_scratch(ctx, EGP_F64, n, 2);
    if (!copy.data) {
        return EGP_NO_MEMORY;
    }
    const tridiagonal t = {n, &AT(copy, 0, 0), &AT(copy, 0, 1), ldexp(2, ilogb(norm)),
                           epsilon > DBL_EPSILON ? epsilon : DBL_EPSILON};
    for (int64_t i = 0; i < n; i++) {
        const double coupling = i > 0 ? AT(e, i - 1, 0) / t.scale : 0;
        t.d[i] = AT(d, i, 0) / t.scale;
        t.squares[i] = coupling * coupling;
    }
    ON_THREADS(threads_for(EGP_F64, EGP_MAX_EXTENT, 200 * (double)n * (double)n),
               bisect_share(&t, share(n, (int64_t)CHAINS * LANES, rank, ranks), d.data))
    return EGP_OK;
}
