/* The secular equations of a level, in double precision for every type. No result depends on the
 * threads. */
#include "merging.h"

#include "scalar/secular.h"

#include <stdlib.h>

/* Sums over the poles below the root's pair, and over those above it. */
static void sum_poles(const egp_merge *m, const egp_root *root, egp_pole_sums sums[2]) {
    const int64_t ends[2][2] = {{0, root->pair}, {root->pair + 2, *m->groups}};
    const double origin = root->origin, offset = root->offset;
    UNROLLED for (int side = 0; side < 2; side++) {
        const int64_t end = ends[side][1];
        int64_t i = ends[side][0];
        inner value = {}, slope = {};
        for (; i + LANES < end; i += LANES) {
            const vec inverse = 1 / ((load(m->pole + i) - origin) - offset);
            const vec term = load(m->weight + i) * inverse;
            value.re += term;
            slope.re += term * inverse;
        }
        const vec distance = (load_lanes(m->pole + i, 0, end - i) - origin) - offset;
        const vec inverse = 1 / choose(places() < end - i, distance, (vec){} + 1);
        const vec term = load_lanes(m->weight + i, 0, end - i) * inverse;
        value.re += term;
        slope.re += term * inverse;
        sums[side] = (egp_pole_sums){total(value), total(slope)};
    }
}

/* A step is one long chain of arithmetic, so the roots of DEALT rows take their steps in turn. */
static bool find_roots(int64_t width, egp_view merge, int64_t first) {
    const int64_t end = at_most(first + DEALT, merge.rows);
    bool failed = false;
    while (first < end) {
        const egp_merge m = pair_at(merge, width, first);
        const int64_t j = first - m.start, count = at_most(end - first, *m.groups - j);
        egp_root roots[DEALT];
        int unfinished[DEALT], left = 0;
        for (int i = 0; i < count; i++) {
            roots[i] = egp_root_start(&m, j + i);
            unfinished[left] = i;
            left += !roots[i].done;
        }
        while (left > 0) {
            egp_pole_sums sums[DEALT][2];
            for (int k = 0; k < left; k++) {
                sum_poles(&m, &roots[unfinished[k]], sums[k]);
            }
            int kept = 0;
            for (int k = 0; k < left; k++) {
                egp_root_step(&roots[unfinished[k]], sums[k][0], sums[k][1]);
                unfinished[kept] = unfinished[k];
                kept += !roots[unfinished[k]].done;
            }
            left = kept;
        }
        for (int i = 0; i < count; i++) {
            m.origin[j + i] = roots[i].origin;
            m.offset[j + i] = roots[i].offset;
            failed = failed || roots[i].failed;
        }
        first = m.start + m.size;
    }
    return !failed;
}

static void finish_row(const egp_merge *m, int64_t row) {
    const int64_t group = m->group[row];
    const int64_t factors = group < 0 ? 0 : *m->groups;
    double product = 1;
#pragma omp simd reduction(* : product)
    for (int64_t j = 0; j < factors; j++) {
        product *= egp_loewner_factor(m, group, j);
    }
    egp_merge_finish_row(m, row, product);
}

static int by_value(const void *first, const void *second, void *values) {
    const int64_t i = *(const int64_t *)first;
    const int64_t j = *(const int64_t *)second;
    const double *value = values;
    if (value[i] != value[j]) {
        return value[i] < value[j] ? -1 : 1;
    }
    return (i > j) - (i < j);
}

static void solve_pairs(int64_t width, egp_view merge, egp_view d, egp_view info, int rank,
                        int ranks) {
    const int64_t n = d.rows;
    for (int64_t i = (int64_t)rank * DEALT; i < n; i += (int64_t)ranks * DEALT) {
        if (!find_roots(width, merge, i)) {
            report_failure(info);
        }
    }
    barrier(ranks);
    for (int64_t i = (int64_t)rank * DEALT; i < n; i = next_dealt(i, ranks)) {
        const egp_merge m = pair_at(merge, width, i);
        finish_row(&m, i - m.start);
    }
    barrier(ranks);
    const span own = share(n, 2 * width, rank, ranks);
    for (int64_t start = own.first; start < own.end; start += 2 * width) {
        const egp_merge m = pair_at(merge, width, start);
        qsort_r(m.order, (size_t)m.size, sizeof *m.order, by_value, m.value);
        for (int64_t i = 0; i < m.size; i++) {
            ((double *)d.data)[start + i] = m.value[m.order[i]];
        }
    }
}

egp_status KERNEL(secular)(egp_context *, int64_t width, egp_view merge, egp_view d,
                           egp_view info) {
    ON_THREADS(threads_if(d.rows * width >= POLE_PAIRS_FOR_THREADS),
               solve_pairs(width, merge, d, info, rank, ranks))
    return EGP_OK;
}
