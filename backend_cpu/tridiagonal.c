/* Parallel loops around the shared arithmetic in core/scalar. No result depends on the threads. */
#include "tridiagonal.h"

#include "scalar/leaf.h"
#include "scalar/secular.h"

#include <stdlib.h>

/* Below this many rows, or this many row-and-pole pairs, threads cost more than they save. */
enum { PARALLEL_ROWS = 256, PARALLEL_WORK = 1 << 14 };

static double get(egp_view a, int64_t i, int64_t j) {
    const int64_t k = i + j * a.ld;
    return a.type == EGP_F32 ? ((const float *)a.data)[k] : ((const double *)a.data)[k];
}

static inline void set(egp_view a, int64_t i, int64_t j, double value) {
    if (a.type == EGP_F32) {
        ((float *)a.data)[i + j * a.ld] = (float)value;
    } else {
        ((double *)a.data)[i + j * a.ld] = value;
    }
}

static egp_merge pair_at(egp_view merge, int64_t width, int64_t row) {
    return egp_merge_at(merge.data, merge.ld, merge.rows, width, row);
}

static egp_status report(egp_view info, bool failed) {
    if (failed) {
        *(int32_t *)info.data = 1;
    }
    return EGP_OK;
}

egp_status egp_cpu_solve_leaves(egp_context *ctx, egp_view d, egp_view e, egp_view q,
                                egp_view info) {
    (void)ctx;
    bool failed = false;
#pragma omp parallel for reduction(|| : failed) if (d.rows >= PARALLEL_ROWS)
    for (int64_t start = 0; start < d.rows; start += q.rows) {
        egp_leaf leaf;
        double vectors[EGP_MAX_LEAF_WIDTH * EGP_MAX_LEAF_WIDTH] = {0};
        egp_leaf_load(&leaf, d.data, e.data, d.rows, start, q.rows);
        const int size = leaf.size;
        for (int i = 0; i < size; i++) {
            vectors[i * size + i] = 1;
        }
        failed = !egp_leaf_solve(&leaf, vectors, size) || failed;
        for (int j = 0; j < size; j++) {
            const int64_t column = start + egp_leaf_rank(&leaf, j);
            set(d, column, 0, leaf.d[j]);
            for (int i = 0; i < q.rows; i++) {
                set(q, i, column, i < size ? vectors[j * size + i] : 0);
            }
        }
    }
    return report(info, failed);
}

egp_status egp_cpu_deflate(egp_context *ctx, int64_t width, egp_view d, egp_view e, egp_view top,
                           egp_view bottom, egp_view merge, egp_view info) {
    (void)ctx;
    bool failed = false;
    for (int64_t start = 0; start < d.rows; start += 2 * width) {
        const egp_merge m = pair_at(merge, width, start);
        const double coupling = egp_merge_coupling(&m, e.data);
        for (int64_t row = 0; row < m.size; row++) {
            const double edge = get(row < m.cut ? bottom : top, 0, start + row);
            failed = !egp_merge_sort_row(&m, d.data, coupling, row, edge) || failed;
        }
        const double tolerance = egp_merge_tolerance(&m, d.data, coupling, egp_epsilon(top.type));
        *m.rho = fabs(coupling);
        *m.groups = egp_merge_deflate(&m, d.data, *m.rho, tolerance, 0, m.size, 0, true);
    }
    return report(info, failed);
}

static egp_pole_sums sum_poles(const egp_merge *m, const egp_root *root, int64_t begin,
                               int64_t end) {
    double value = 0;
    double slope = 0;
#pragma omp simd reduction(+ : value, slope)
    for (int64_t i = begin; i < end; i++) {
        const double inverse = 1 / ((m->pole[i] - root->origin) - root->offset);
        const double term = m->weight[i] * inverse;
        value += term;
        slope += term * inverse;
    }
    return (egp_pole_sums){value, slope};
}

static bool find_root(const egp_merge *m, int64_t j) {
    egp_root root = egp_root_start(m, j);
    while (!root.done) {
        egp_root_step(&root, sum_poles(m, &root, 0, root.pair),
                      sum_poles(m, &root, root.pair + 2, *m->groups));
    }
    m->origin[j] = root.origin;
    m->offset[j] = root.offset;
    return !root.failed;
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

egp_status egp_cpu_secular(egp_context *ctx, int64_t width, egp_view merge, egp_view d,
                           egp_view info) {
    (void)ctx;
    const int64_t n = d.rows;
    bool failed = false;
#pragma omp parallel if (n * width >= PARALLEL_WORK)
    {
#pragma omp for schedule(static, 16) reduction(|| : failed)
        for (int64_t i = 0; i < n; i++) {
            const egp_merge m = pair_at(merge, width, i);
            failed = (i - m.start < *m.groups && !find_root(&m, i - m.start)) || failed;
        }
#pragma omp for schedule(static, 16)
        for (int64_t i = 0; i < n; i++) {
            const egp_merge m = pair_at(merge, width, i);
            finish_row(&m, i - m.start);
        }
#pragma omp for
        for (int64_t start = 0; start < n; start += 2 * width) {
            const egp_merge m = pair_at(merge, width, start);
            qsort_r(m.order, (size_t)m.size, sizeof *m.order, by_value, m.value);
            for (int64_t i = 0; i < m.size; i++) {
                set(d, start + i, 0, m.value[m.order[i]]);
            }
        }
    }
    return report(info, failed);
}

static void form_root_vector(const egp_merge *m, int64_t group, egp_view u) {
    const double origin = m->origin[group];
    const double offset = m->offset[group];
    double length2 = 0;
#pragma omp simd reduction(+ : length2)
    for (int64_t row = 0; row < m->size; row++) {
        const double entry = egp_root_vector_entry(m, origin, offset, row);
        length2 += entry * entry;
    }
    const double scale = 1 / sqrt(length2);
    for (int64_t row = 0; row < m->size; row++) {
        set(u, row, 0, scale * egp_root_vector_entry(m, origin, offset, row));
    }
}

egp_status egp_cpu_merge_vectors(egp_context *ctx, int64_t width, egp_view merge, int64_t first,
                                 egp_view u) {
    (void)ctx;
#pragma omp parallel for schedule(static, 16) if (u.rows * u.cols >= PARALLEL_WORK)
    for (int64_t j = 0; j < u.cols; j++) {
        const egp_merge m = pair_at(merge, width, first + j);
        const int64_t owner = m.order[first + j - m.start];
        if (egp_merge_owns_root(&m, owner)) {
            form_root_vector(&m, m.group[owner], egp_block(u, 0, j, u.rows, 1));
            continue;
        }
        for (int64_t row = 0; row < m.size; row++) {
            set(u, row, j, egp_deflated_vector_entry(&m, owner, row));
        }
    }
    return EGP_OK;
}
