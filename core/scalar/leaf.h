/* A leaf of divide and conquer, by the implicit QL algorithm with Wilkinson's shift. */
#ifndef EGP_LEAF_H
#define EGP_LEAF_H

#include "scalar.h"

enum { EGP_STRICT_QL_STEPS = 20, EGP_QL_STEPS = 60 };

typedef struct egp_leaf {
    int size;
    double d[EGP_MAX_LEAF_WIDTH], e[EGP_MAX_LEAF_WIDTH];
} egp_leaf;

/* The node at `start`, less the rank-one terms that join it to its neighbours. */
EGP_SCALAR void egp_leaf_load(egp_leaf *leaf, const double *d, const double *e, int64_t n,
                              int64_t start, int64_t width) {
    const int size = (int)(n - start < width ? n - start : width);
    leaf->size = size;
    for (int i = 0; i < size; i++) {
        const double above = i == 0 && start > 0 ? fabs(e[start - 1]) : 0;
        const double next = start + i + 1 < n ? e[start + i] : 0;
        leaf->d[i] = d[start + i] - above - (i == size - 1 ? fabs(next) : 0);
        leaf->e[i] = i == size - 1 ? 0 : next;
    }
}

/* One sweep over rows first..last. q holds `rows` rows of the eigenvectors, column by column. */
EGP_SCALAR void egp_leaf_sweep(egp_leaf *leaf, int first, int last, double *q, int rows) {
    double *d = leaf->d;
    double *e = leaf->e;
    const double half = (d[first + 1] - d[first]) / 2;
    const double square = e[first] * e[first];
    double g = d[last] - d[first] + square / (half + copysign(sqrt(half * half + square), half));
    double s = 1, c = 1, p = 0;
    int i = last - 1;
    for (; i >= first; i--) {
        const double f = s * e[i];
        const double b = c * e[i];
        const double upper = d[i];
        const double lower = d[i + 1] - p;
        const double length2 = f * f + g * g;
        if (length2 < DBL_MIN / DBL_EPSILON) { /* the bulge has vanished, and the matrix splits */
            e[i] = b;                          /* the last rotation may have had c = −1 */
            break;
        }
        const double inverse = EGP_RSQRT(length2);
        e[i + 1] = length2 * inverse;
        /* An exchange must be exact, or a large entry leaves its rounding in a small one's place.
         */
        s = g * g < DBL_EPSILON / 2 * f * f ? copysign(1.0, f) : f * inverse;
        c = g * inverse;
        const double r = (upper - lower) * s + 2 * c * b;
        p = s * r;
        d[i + 1] = lower + p;
        g = c * r - b;
        for (int k = i * rows; k < (i + 1) * rows; k++) {
            const double left = q[k];
            const double right = q[k + rows];
            q[k + rows] = s * left + c * right;
            q[k] = c * left - s * right;
        }
    }
    d[i + 1] -= p;
    e[i + 1] = i < first ? g : 0;
    e[last] = 0;
}

/* The last row of the unreduced block at `first`. An entry splits it if it is below `least`, or
 * small beside the geometric mean of its neighbours, which spares the small end of a graded one. */
EGP_SCALAR int egp_leaf_block_end(const egp_leaf *leaf, int first, double least) {
    const double *d = leaf->d, *e = leaf->e;
    int i = first;
    while (i + 1 < leaf->size &&
           e[i] * e[i] > DBL_EPSILON * DBL_EPSILON / 4 * fabs(d[i] * d[i + 1]) + least * least) {
        i++;
    }
    return i;
}

EGP_SCALAR void egp_swap(double *a, double *b) {
    const double held = *a;
    *a = *b;
    *b = held;
}

/* Turns rows first..last upside down. */
EGP_SCALAR void egp_leaf_reverse(egp_leaf *leaf, int first, int last, double *q, int rows) {
    for (int i = first, j = last; i < j; i++, j--) {
        egp_swap(&leaf->d[i], &leaf->d[j]);
        egp_swap(&leaf->e[i], &leaf->e[j - 1]);
        for (int k = 0; k < rows; k++) {
            egp_swap(&q[i * rows + k], &q[j * rows + k]);
        }
    }
}

/* Leaves the eigenvalues, unsorted, in d, and rotates q. False if it does not converge. */
EGP_SCALAR bool egp_leaf_solve(egp_leaf *leaf, double *q, int rows) {
    for (int first = 0, end = -1; first < leaf->size; first++) {
        if (first > end) { /* QL is accurate on a graded block only if its small end is on top */
            end = egp_leaf_block_end(leaf, first, EGP_NEGLIGIBLE);
            leaf->e[end] = 0;
            if (fabs(leaf->d[end]) < fabs(leaf->d[first])) {
                egp_leaf_reverse(leaf, first, end, q, rows);
            }
        }
        for (int step = 0;; step++) {
            const int last = egp_leaf_block_end(
                leaf, first, step < EGP_STRICT_QL_STEPS ? EGP_NEGLIGIBLE : DBL_EPSILON / 4);
            if (last == first) {
                break;
            }
            if (step == EGP_QL_STEPS) {
                return false;
            }
            egp_leaf_sweep(leaf, first, last, q, rows);
        }
    }
    return true;
}

/* The place of eigenvalue j in ascending order. */
EGP_SCALAR int egp_leaf_rank(const egp_leaf *leaf, int j) {
    int rank = 0;
    for (int i = 0; i < leaf->size; i++) {
        rank += leaf->d[i] < leaf->d[j] || (leaf->d[i] == leaf->d[j] && i < j);
    }
    return rank;
}

#endif
