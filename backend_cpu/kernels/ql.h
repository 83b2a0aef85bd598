/* The implicit QL algorithm with Wilkinson's shift, on one real tridiagonal in each lane. What a
 * lane gets does not depend on the others, but for the sign of a zero. */
#ifndef EGP_BACKEND_CPU_QL_H
#define EGP_BACKEND_CPU_QL_H

#include "kernels.h"

#include "scalar/leaf.h"

/* Scaled to about 1. Each stands in 2^shift neighbouring lanes, which share out the rows of its
 * eigenvectors: row i of column j is in z[(i >> shift) + j * rows]. For values alone, rows is 0. */
typedef struct tridiagonals {
    int64_t n;
    int shift;
    int64_t rows;
    vec *d, *e, *z;
    real epsilon; /* of the results */
} tridiagonals;

/* The largest shift that leaves lanes for that many. */
INLINE int spare_doublings(int64_t count) {
    return 63 - __builtin_clzll(REALS / count);
}

INLINE int64_t spread_rows(int64_t count, int shift) {
    return (count + (1 << shift) - 1) >> shift;
}

INLINE void rotate(const tridiagonals *t, int64_t j, vec c, vec s) {
    const int64_t rows = t->rows;
    vec *z = t->z + j * rows;
    for (int64_t i = 0; i < rows; i++, z++) {
        const vec left = z[0], right = z[rows];
        z[rows] = s * left + c * right;
        z[0] = c * left - s * right;
    }
}

/* The geometric mean of the neighbours spares the small end of a graded matrix. */
INLINE ivec is_coupled(const tridiagonals *t, int64_t i, real least) {
    const vec beside = magnitudes(t->d[i] * t->d[i + 1]);
    return t->e[i] * t->e[i] > t->epsilon * t->epsilon / 4 * beside + least * least;
}

/* QL is accurate on a graded block only if its small end is on top, so the others are turned upside
 * down. Sets z to that permutation. */
INLINE void orient(const tridiagonals *t, real least) {
    const int64_t n = t->n;
    vec d[LARGEST_IN_LANES], e[LARGEST_IN_LANES + 1], tops[LARGEST_IN_LANES];
    vec starts[LARGEST_IN_LANES], end = ZERO, bottom = ZERO;
    e[0] = e[n] = starts[0] = ZERO; /* here e(i) lies above row i */
    d[0] = tops[0] = t->d[0];
    for (int64_t i = 1; i < n; i++) {
        const ivec coupled = is_coupled(t, i - 1, least);
        d[i] = t->d[i];
        e[i] = choose(coupled, t->e[i - 1], ZERO);
        starts[i] = choose(coupled, starts[i - 1], ZERO + (real)i);
        tops[i] = choose(coupled, tops[i - 1], d[i]);
    }
    for (int64_t j = n - 1; j >= 0; j--) {
        end = choose(e[j + 1] != 0, end, ZERO + (real)j);
        bottom = choose(e[j + 1] != 0, bottom, d[j]);
        const ivec turned = magnitudes(bottom) < magnitudes(tops[j]);
        const vec source = choose(turned, starts[j] + end - (real)j, ZERO + (real)j);
        vec distance = source;
        ivec diagonal = {}, above = {};
        for (int64_t i = 0; i < n; i++, distance -= 1) {
            diagonal |= (distance == 0) & (ivec)d[i];
            above |= (distance == 0) & (ivec)e[i];
        }
        distance = source - __builtin_convertvector(places() & ((1 << t->shift) - 1), vec);
        for (int64_t i = 0; i < t->rows; i++, distance -= (real)(1 << t->shift)) {
            t->z[i + j * t->rows] = choose(distance == 0, ONE, ZERO);
        }
        t->d[j] = (vec)diagonal;
        t->e[j] = choose(turned, (vec)above, e[j + 1]);
    }
}

/* In the `busy` lanes, from the first negligible e up to row `first`. */
INLINE void sweep(const tridiagonals *t, int64_t first, ivec busy, real least) {
    vec *d = t->d, *e = t->e;
    ivec inside[LARGEST_IN_LANES], coupled = busy;
    vec last = d[first];
    for (int64_t i = first; i < t->n - 1; i++) {
        inside[i] = coupled &= is_coupled(t, i, least);
        last = choose(coupled, d[i + 1], last);
    }
    const vec half = (d[first + 1] - d[first]) / 2, square = choose(busy, e[first], ONE);
    vec g = last - d[first] +
            square * square / (half + with_sign(roots(half * half + square * square), half));
    vec s = ONE, c = ONE, p = ZERO;
    ivec turned = {};
    for (int64_t i = t->n - 2; i >= first; i--) {
        const vec f = s * e[i], b = c * e[i], lower = d[i + 1] - p;
        const vec length2 = f * f + (g * g + REAL_MIN); /* no lane may divide by 0 */
        /* Where the bulge has vanished, the matrix splits and the sweep ends. */
        const ivec turns = inside[i] & busy & (length2 >= REAL_MIN / REAL_EPSILON);
        const ivec ends = inside[i] & busy & ~turns;
        busy &= ~ends;
        /* The next g needs only the division, and so does not wait for the root. */
        const vec inverse = 1 / length2, length = roots(length2);
        const vec gap = d[i] - lower, r = gap * f + 2 * b * g;
        /* An exchange must be exact, or it leaves ε times a large entry in a small one. */
        const ivec exchanges = turns & (g * g < REAL_EPSILON / 2 * f * f);
        p = choose(turns, choose(exchanges, gap + 2 * b * g * f * inverse, f * inverse * r), ZERO);
        s = choose(turns & ~exchanges, f * inverse * length,
                   choose(exchanges, with_sign(ONE, f), ONE));
        c = choose(turns, g * inverse * length, ONE);
        g = choose(turns, g * inverse * r - b, g);
        d[i + 1] = lower + p;
        e[i + 1] = choose(turns & turned, length, choose(turns | ends, ZERO, e[i + 1]));
        e[i] = choose(ends, b, e[i]); /* the last rotation may have had c = −1 */
        rotate(t, i, c, choose(turns, s, ZERO));
        turned = turns;
    }
    d[first] -= p;
    e[first] = choose(turned, g, e[first]);
}

/* Leaves the eigenvalues, unsorted, in d, and the eigenvectors in z. Returns the lanes that did not
 * converge. */
static inline ivec diagonalize(tridiagonals all) {
    const tridiagonals *t = &all;
    const real negligible = (real)(sizeof(real) == 8 ? EGP_NEGLIGIBLE : FLT_EPSILON * FLT_EPSILON);
    ivec failed = {};
    orient(t, negligible);
    for (int64_t first = 0; first < t->n - 1; first++) {
        for (int step = 0;; step++) {
            /* Small beside its neighbours if that can be had, else beside the whole matrix. */
            const real least = step < EGP_STRICT_QL_STEPS ? negligible : REAL_EPSILON / 4;
            const ivec busy = is_coupled(t, first, least);
            if (step == EGP_QL_STEPS || !any(busy)) {
                failed |= busy;
                break;
            }
            sweep(t, first, busy, least);
        }
    }
    return failed;
}

/* The place of eigenvalue j in ascending order. */
INLINE ivec rank_of(const tridiagonals *t, int64_t j) {
    ivec rank = {};
    for (int64_t i = 0; i < t->n; i++) {
        rank -= i < j ? t->d[i] <= t->d[j] : t->d[i] < t->d[j];
    }
    return rank;
}

#endif
