/* HEC: a triangle's rows in the order of their dependency levels. */
#include "slices.h"

#include <omp.h>

/* Sharing a level pays from this many threads on, as its rows lie far apart. */
enum { FEWEST_LEVEL_THREADS = 4 };

int64_t egp_find_levels(egp_csr a, egp_triangle triangle, int32_t *levels, int32_t *lengths) {
    const bool lower = triangle == EGP_LOWER;
    const int32_t inward = lower ? 1 : -1;
    int32_t count = 0;
    for (int32_t i = lower ? 0 : (int32_t)a.rows - 1; 0 <= i && i < a.rows; i += inward) {
        const int32_t outermost = lower ? a.starts[i] : a.starts[i + 1] - 1;
        const int32_t end = lower ? a.starts[i + 1] : a.starts[i] - 1;
        int32_t level = 0, k = outermost;
        for (; k != end && (lower ? a.columns[k] < i : a.columns[k] > i); k += inward) {
            level = levels[a.columns[k]] >= level ? levels[a.columns[k]] + 1 : level;
        }
        levels[i] = level;
        lengths[i] = (k - outermost) * inward;
        count = level >= count ? level + 1 : count;
    }
    return count;
}

typedef struct levelling {
    egp_triangle triangle;
    int64_t count;
    int32_t *levels, *lengths;
} levelling;

/* Each of the triangles takes a thread. */
static void level_triangles(egp_context *ctx, egp_pool *temporary, egp_csr a, levelling *each,
                            int triangles) {
    for (int t = 0; t < triangles; t++) {
        each[t].levels = EGP_TAKE(ctx, temporary, int32_t, a.rows);
        each[t].lengths = EGP_TAKE(ctx, temporary, int32_t, a.rows);
    }
    triangles = egp_running(ctx) ? triangles : 0;
#pragma omp parallel for if (triangles > 1 && a.entries >= EGP_THREADS_FROM)
    for (int t = 0; t < triangles; t++) {
        each[t].count = egp_find_levels(a, each[t].triangle, each[t].levels, each[t].lengths);
    }
}

/* `host` and `a` are one pattern, which has its diagonal unless that is a unit one. The solve's
 * source and target are left as its order. */
static egp_grouping build(egp_context *ctx, egp_triangular *t, egp_pool *temporary, egp_csr host,
                          const egp_csr *a, levelling l, bool unit_diagonal) {
    const int64_t n = host.rows;
    const bool lower = l.triangle == EGP_LOWER;
    egp_grouping grouping = egp_group_rows(ctx, temporary, n, l.levels, l.count);
    egp_sort_windows(ctx, &grouping, l.lengths);
    const egp_ordering ordering = egp_keep_ordering(ctx, &t->pool, &grouping);
    t->entry_sources = egp_build_slices(ctx, &t->pool, &grouping, l.lengths, a,
                                        lower ? EGP_BELOW : EGP_ABOVE, ordering, &t->hec.pattern);
    t->hec.values = egp_take(ctx, &t->pool, a->type, t->entry_sources.rows, 1);
    t->hec.source = t->hec.target = ordering.order;
    if (!unit_diagonal && egp_running(ctx)) {
        int32_t *diagonal = l.levels;
#pragma omp parallel for if (n >= EGP_THREADS_FROM)
        for (int32_t i = 0; i < n; i++) {
            diagonal[grouping.place[i]] =
                lower ? host.starts[i] + l.lengths[i] : host.starts[i + 1] - 1 - l.lengths[i];
        }
        t->diagonal_sources = egp_keep(ctx, &t->pool, egp_host_indices(n, diagonal));
        t->hec.diagonal = egp_take(ctx, &t->pool, a->type, n, 1);
    }
    return grouping;
}

static void fill(egp_context *ctx, const egp_triangular *t, egp_view values) {
    egp_gather(ctx, t->entry_sources, values, t->hec.values);
    if (egp_is_present(t->hec.diagonal)) {
        egp_gather(ctx, t->diagonal_sources, values, t->hec.diagonal);
    }
}

void egp_build_triangular(egp_context *ctx, egp_triangular *t, egp_sparse *a, egp_triangle triangle,
                          bool unit_diagonal) {
    egp_pool temporary = {};
    const egp_csr host = egp_on_host(ctx, a, false);
    levelling l = {.triangle = triangle};
    level_triangles(ctx, &temporary, host, &l, 1);
    build(ctx, t, &temporary, host, &a->csr, l, unit_diagonal);
    egp_refill_triangular(ctx, t, a);
    egp_drain(ctx, &temporary);
}

void egp_refill_triangular(egp_context *ctx, egp_triangular *t, const egp_sparse *a) {
    fill(ctx, t, egp_values_of(a->csr));
}

void egp_free_triangular(egp_context *ctx, egp_triangular *t) {
    egp_drain(ctx, &t->pool);
    *t = (egp_triangular){};
}

/* ---- A pair of factors ---- */

static egp_view in_backend(egp_context *ctx, egp_pool *pool, egp_view a) {
    return a.memory == ctx->backend.info.memory ? a : egp_keep(ctx, pool, a);
}

/* The map from each place to by_row[its row]. */
static egp_view by_place(egp_context *ctx, egp_pool *pool, const egp_grouping *grouping,
                         const int32_t *by_row) {
    int32_t *map = EGP_TAKE(ctx, grouping->temporary, int32_t, grouping->rows);
    const int64_t rows = egp_running(ctx) ? grouping->rows : 0;
#pragma omp parallel for if (rows >= EGP_THREADS_FROM)
    for (int64_t p = 0; p < rows; p++) {
        map[p] = by_row[grouping->order[p]];
    }
    return egp_keep(ctx, pool, egp_host_indices(rows, map));
}

void egp_analyse_lu(egp_context *ctx, egp_lu *lu, egp_csr factors, const egp_csr *resident,
                    const int32_t *source, const int32_t *target) {
    egp_pool temporary = {};
    egp_csr a = resident ? *resident : factors;
    a.starts = in_backend(ctx, &temporary, egp_starts_of(a)).data;
    a.columns = in_backend(ctx, &temporary, egp_columns_of(a)).data;
    a.memory = ctx->backend.info.memory;
    levelling l[] = {{.triangle = EGP_LOWER}, {.triangle = EGP_UPPER}};
    level_triangles(ctx, &temporary, factors, l, 2);
    const egp_grouping lower = build(ctx, &lu->lower, &temporary, factors, &a, l[0], true);
    const egp_grouping upper = build(ctx, &lu->upper, &temporary, factors, &a, l[1], false);
    const int threads = omp_get_max_threads();
    if (threads >= FEWEST_LEVEL_THREADS &&
        egp_worth_barriers(2 * a.entries, lower.groups, threads)) {
        egp_pool *pool = &lu->lower.pool;
        lu->level_starts = egp_keep_on_host(ctx, pool, lower.groups + 1, lower.group_starts);
        lu->level_order = egp_keep_on_host(ctx, pool, lower.rows, lower.order);
    }
    /* Between the two solves, the vector stays in the order of the first. */
    lu->lower.hec.target = egp_none();
    lu->upper.hec.source = by_place(ctx, &lu->upper.pool, &upper, lower.place);
    if (source) {
        lu->lower.hec.source = by_place(ctx, &lu->lower.pool, &lower, source);
    }
    if (target) {
        lu->upper.hec.target = by_place(ctx, &lu->upper.pool, &upper, target);
    }
    egp_drain(ctx, &temporary);
}

void egp_fill_lu(egp_context *ctx, egp_lu *lu, egp_view values) {
    egp_pool temporary = {};
    values = in_backend(ctx, &temporary, values);
    fill(ctx, &lu->lower, values);
    fill(ctx, &lu->upper, values);
    egp_drain(ctx, &temporary);
}

void egp_apply_factors(egp_context *ctx, const egp_hec *lower, const egp_hec *upper, egp_view r,
                       egp_view z) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view between = egp_scratch(ctx, r.type, lower->pattern.rows, r.cols);
    egp_sptrsv(ctx, lower, r, between);
    egp_sptrsv(ctx, upper, between, z);
    egp_release(ctx, mark);
}

void egp_free_lu(egp_context *ctx, egp_lu *lu) {
    egp_free_triangular(ctx, &lu->lower);
    egp_free_triangular(ctx, &lu->upper);
    *lu = (egp_lu){};
}
