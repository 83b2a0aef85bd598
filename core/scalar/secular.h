/* One root of f(λ) = 1/rho + Σ weight / (pole − λ), after R.-C. Li (LAPACK Working Note 89).
 *
 * Each step models f by a constant and the two poles beside the root, and stays inside a bracket.
 * The backend supplies the sums over the other poles:
 *
 *     egp_root root = egp_root_start(m, j);
 *     while (!root.done) egp_root_step(&root, sums below root.pair, sums above root.pair + 1);
 */
#ifndef EGP_SECULAR_H
#define EGP_SECULAR_H

#include "merge.h"

/* Interpolation takes about four steps; after the first limit, bisection ends within the second. */
enum { EGP_INTERPOLATION_STEPS = 30, EGP_SECULAR_STEPS = 120 };

/* Σ weight / δ and Σ weight / δ², with δ = (pole − origin) − offset. */
typedef struct egp_pole_sums {
    double value, slope;
} egp_pole_sums;

typedef struct egp_root {
    int64_t pair; /* the modelled poles are this one and the next */
    double origin, offset;
    double low, high;     /* the bracket on offset */
    double gap, far_pole; /* from the origin to the other modelled pole, and where that is */
    double near_weight, far_weight, inverse_rho, last_f;
    int steps;
    bool outermost; /* the root lies above every pole */
    bool fixed_weight, done, failed;
} egp_root;

EGP_SCALAR egp_root egp_root_start(const egp_merge *m, int64_t j) {
    const int64_t count = *m->groups;
    egp_root root;
    root.outermost = j == count - 1;
    root.pair = root.outermost && j > 0 ? j - 1 : j;
    const int64_t far = root.outermost ? root.pair : j + 1;
    root.origin = m->pole[j];
    root.far_pole = m->pole[far];
    root.gap = root.far_pole - root.origin;
    root.near_weight = m->weight[j];
    root.far_weight = m->weight[far];
    root.inverse_rho = 1 / *m->rho;
    root.last_f = 0;
    root.steps = 0;
    root.fixed_weight = root.failed = false;
    root.done = count == 1;
    /* The weights sum to 2, so the outermost root is within 2 rho of its pole. */
    root.low = 0;
    root.high = root.outermost ? 3 * *m->rho : root.gap;
    root.offset = root.done ? *m->rho * root.near_weight : root.high / 2;
    return root;
}

/* The root of c − near / x + far / (gap − x) that stands for the one sought. */
EGP_SCALAR double egp_model_root(const egp_root *root, double c, double near, double far) {
    const double a = c * root->gap + near + far;
    const double shifted = a - 2 * near;
    const double radical = sqrt(shifted * shifted + 4 * near * far);
    const double signed_radical = root->outermost ? -radical : radical;
    return (a > 0) != root->outermost ? 2 * near * root->gap / (a + signed_radical)
                                      : (a - signed_radical) / (2 * c);
}

/* Halves the bracket's exponent range while that is wide, and then its length. */
EGP_SCALAR double egp_bisect(double low, double high) {
    const double tiny = 1e-150; /* below any offset: weight times gap is about 1e-136 at least */
    const double inner = fmax(fmin(fabs(low), fabs(high)), tiny);
    const double outer = fmax(fabs(low), fabs(high));
    return outer > 4 * inner ? copysign(sqrt(inner * outer), low + high) : (low + high) / 2;
}

/* The root is in the upper half of its interval: measure from the upper pole. */
EGP_SCALAR void egp_root_swap_origin(egp_root *root) {
    const double pole = root->origin;
    const double weight = root->near_weight;
    root->origin = root->far_pole;
    root->far_pole = pole;
    root->near_weight = root->far_weight;
    root->far_weight = weight;
    root->gap = -root->gap;
    root->offset = root->low = root->gap / 2;
    root->high = 0;
}

EGP_SCALAR void egp_root_step(egp_root *root, egp_pole_sums below, egp_pole_sums above) {
    const double x = root->offset;
    const double far_delta = root->gap - x;
    const double near_term = -root->near_weight / x;
    const double far_term = root->far_weight / far_delta;
    double c = root->inverse_rho + below.value + above.value;
    const double f = c + near_term + far_term;
    const double noise = root->inverse_rho + above.value - below.value + fabs(near_term) +
                         fabs(far_term) + fabs(x) * (below.slope + above.slope);
    if (fabs(f) <= 2 * DBL_EPSILON * noise) {
        root->done = true;
        return;
    }
    *(f < 0 ? &root->low : &root->high) = x;

    /* The first model takes the other poles as a constant. Later ones match their slope too, by
     * adding weight to the modelled pole on their side, or ("fixed weight") all to the far one. */
    double near_slope = 0;
    double far_slope = 0;
    if (root->steps == 0) {
        if (f < 0 && !root->outermost) {
            egp_root_swap_origin(root);
        }
    } else {
        if (root->steps > 1 && f * root->last_f > 0 && fabs(f) > fabs(root->last_f) / 10) {
            root->fixed_weight = !root->fixed_weight;
        }
        const bool origin_is_lower = root->gap > 0;
        near_slope = origin_is_lower ? below.slope : above.slope;
        far_slope = origin_is_lower ? above.slope : below.slope;
        if (root->fixed_weight) {
            far_slope += near_slope;
            near_slope = 0;
        }
        c += near_slope * x - far_slope * far_delta;
    }
    double next = egp_model_root(root, c, root->near_weight + near_slope * x * x,
                                 root->far_weight + far_slope * far_delta * far_delta);
    const double resolution = 2 * DBL_EPSILON * fabs(x);
    if (root->steps > 0 && (fabs(next - x) <= resolution || root->high - root->low <= resolution)) {
        root->done = true;
        return;
    }
    if (!(root->low < next && next < root->high) || root->steps >= EGP_INTERPOLATION_STEPS) {
        next = egp_bisect(root->low, root->high);
    }
    root->offset = next;
    root->last_f = f;
    root->done = root->failed = ++root->steps == EGP_SECULAR_STEPS;
}

#endif
