/* Parallel loops around the shared arithmetic in core/scalar. No result depends on the threads. */
#include "merging.h"

egp_status KERNEL(deflate)(egp_context *, int64_t width, egp_view d, egp_view e, egp_view top,
                           egp_view bottom, egp_view merge, egp_view info) {
    for (int64_t start = 0; start < d.rows; start += 2 * width) {
        const egp_merge m = pair_at(merge, width, start);
        const double coupling = egp_merge_coupling(&m, e.data);
        for (int64_t row = 0; row < m.size; row++) {
            const double edge = row < m.cut ? AT(bottom, 0, start + row) : AT(top, 0, start + row);
            if (!egp_merge_sort_row(&m, d.data, coupling, row, edge)) {
                report_failure(info);
            }
        }
        *m.rho = fabs(coupling);
        *m.groups = egp_merge_deflate(&m, d.data, *m.rho, REAL_EPSILON, 0, m.size, 0, true);
    }
    return EGP_OK;
}

static void form_root_vector(const egp_merge *m, int64_t group, real *u) {
    const double origin = m->origin[group];
    const double offset = m->offset[group];
    const bool fits = sizeof(real) == sizeof(double); /* before it is normalized */
    double length2 = 0;
#pragma omp simd reduction(+ : length2)
    for (int64_t row = 0; row < m->size; row++) {
        const double entry = egp_root_vector_entry(m, origin, offset, row);
        length2 += entry * entry;
        if (fits) {
            u[row] = (real)entry;
        }
    }
    const double scale = 1 / sqrt(length2);
#pragma omp simd
    for (int64_t row = 0; row < m->size; row++) {
        u[row] = (real)(scale * (fits ? u[row] : egp_root_vector_entry(m, origin, offset, row)));
    }
}

static void form_vectors(int64_t width, egp_view merge, int64_t first, egp_view u, int rank,
                         int ranks) {
    for (int64_t j = (int64_t)rank * DEALT; j < u.cols; j = next_dealt(j, ranks)) {
        const egp_merge m = pair_at(merge, width, first + j);
        const int64_t owner = m.order[first + j - m.start];
        if (egp_merge_owns_root(&m, owner)) {
            form_root_vector(&m, m.group[owner], &AT(u, 0, j));
        } else if (m.group[owner] < 0) {
            memset(&AT(u, 0, j), 0, m.size * sizeof(real));
            AT(u, owner, j) = 1;
        } else {
            for (int64_t row = 0; row < m.size; row++) {
                AT(u, row, j) = (real)egp_deflated_vector_entry(&m, owner, row);
            }
        }
    }
}

egp_status KERNEL(merge_vectors)(egp_context *, int64_t width, egp_view merge, int64_t first,
                                 egp_view u) {
    ON_THREADS(threads_if(u.rows * u.cols >= (int64_t)2 * POLE_PAIRS_FOR_THREADS),
               form_vectors(width, merge, first, u, rank, ranks))
    return EGP_OK;
}
