/* The leaves of divide and conquer, one in each lane, in double precision for every type. */
#include "merging.h"
#include "ql.h"

enum { WIDEST = EGP_MAX_LEAF_WIDTH };

/* A short or absent leaf is filled up with huge eigenvalues, which come last. */
static void load_leaves(egp_view d, egp_view e, span rows, const tridiagonals *t) {
    for (int64_t j = 0; j < t->n; j++) {
        t->d[j] = ZERO + 1e100;
        t->e[j] = ZERO;
    }
    for (int64_t lane = 0; lane < LANES && rows.first + (lane >> t->shift) * t->n < rows.end;
         lane++) {
        egp_leaf leaf;
        egp_leaf_load(&leaf, d.data, e.data, d.rows, rows.first + (lane >> t->shift) * t->n, t->n);
        for (int i = 0; i < leaf.size; i++) {
            t->d[i][lane] = leaf.d[i];
            t->e[i][lane] = leaf.e[i];
        }
    }
}

/* Adding 0 clears the sign of a zero, which the other lanes can change. */
static void store_leaves(const tridiagonals *t, span rows, egp_view d, egp_view q) {
    const int shift = t->shift, spread = 1 << shift;
    for (int64_t j = 0; j < t->n; j++) {
        const ivec rank = rank_of(t, j);
        const vec *z = t->z + j * t->rows;
        for (int64_t start = rows.first, lane = 0; start + j < rows.end;
             start += t->n, lane += spread) {
            const int64_t column = start + rank[lane];
            AT(d, column, 0) = t->d[j][lane] + 0;
            for (int64_t i = 0; i < t->n; i++) {
                const double entry = z[i >> shift][lane + (i & (spread - 1))] + 0;
                if (q.type == EGP_F32) {
                    ((float *)q.data)[i + column * q.ld] = (float)entry;
                } else {
                    AT(q, i, column) = entry;
                }
            }
        }
    }
}

static void solve_some(egp_view d, egp_view e, egp_view q, egp_view info, span own) {
    const int64_t n = q.rows;
    vec diagonal[WIDEST], sub[WIDEST], z[WIDEST * WIDEST];
    for (int64_t first = own.first; first < own.end; first += LANES * n) {
        const span rows = {first, at_most(first + LANES * n, own.end)};
        const int shift = spare_doublings(round_up(rows.end - first, n) / n);
        const tridiagonals t = {n,   shift, spread_rows(n, shift), diagonal,
                                sub, z,     egp_epsilon(q.type)};
        load_leaves(d, e, rows, &t);
        if (any(diagonalize(t))) {
            report_failure(info);
        }
        store_leaves(&t, rows, d, q);
    }
}

egp_status KERNEL(solve_leaves)(egp_context *, egp_view d, egp_view e, egp_view q, egp_view info) {
    ON_THREADS(threads_if(d.rows >= LEAF_ROWS_FOR_THREADS),
               solve_some(d, e, q, info, share(d.rows, LANES * q.rows, rank, ranks)))
    return EGP_OK;
}
