/* ILU(k) on a known pattern, and the way from any incomplete LU to its triangular solves. */
#include "ilu.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

/* A search in a row of U costs as much as so many updates. */
enum { SEARCH_COST = 16 };

/* A's own pattern, unless it needs more entries or another order. */
static egp_stack stack_in_use(const egp_ilu *ilu, egp_csr a) {
    return ilu->stack.pattern.rows > 0 ? ilu->stack : (egp_stack){.pattern = a};
}

void egp_analyse_ilu(egp_context *ctx, egp_ilu *ilu, egp_sparse *a, egp_plan_options options) {
    const egp_csr host = egp_on_host(ctx, a, false);
    if (!egp_running(ctx) || options.preconditioner == EGP_ILUT) {
        return;
    }
    const int parts = (int)egp_max(options.subdomains, 1);
    const bool fills = options.fill_level > 0 || a->flaws[EGP_FLAW_ZERO_DIAGONAL] >= 0;
    if (!fills && parts == 1) {
        egp_analyse_lu(ctx, &ilu->lu, host, &a->csr, nullptr, nullptr);
        return;
    }
    egp_stack *s = &ilu->stack;
    *s = egp_stack_blocks(ctx, &ilu->pool, host, nullptr, parts, options.overlap);
    if (fills) {
        egp_add_fill(ctx, &ilu->pool, s, options.fill_level);
    }
    egp_analyse_lu(ctx, &ilu->lu, s->pattern, nullptr, s->source, s->target);
}

/* ---- Factoring on a known pattern ---- */

typedef struct factoring {
    egp_csr a;
    egp_stack stack;
    double *values;
    int32_t *diagonals; /* the index of each finished row's */
} factoring;

/* w is the row, by column. What falls outside its pattern is never used. */
static void factor_row(const factoring *f, int32_t i, double *restrict w) {
    const int32_t *starts = f->stack.pattern.starts, *columns = f->stack.pattern.columns;
    const int32_t *origins = f->stack.origins, end = starts[i + 1];
    double *restrict lu = f->values;
    for (int32_t e = starts[i]; e < end; e++) {
        w[columns[e]] = egp_entry_value(&f->a, origins ? origins[e] : e);
    }
    const double given = w[i];
    int32_t e = starts[i];
    for (; columns[e] < i; e++) {
        /* L(i, k) = w(k) / U(k, k), w −= L(i, k) U(k, :) */
        const int32_t k = columns[e], pivot = f->diagonals[k], last = starts[k + 1];
        const double l = lu[e] = w[k] / lu[pivot];
        if (last - pivot <= (int64_t)SEARCH_COST * (end - e)) {
#pragma GCC unroll 4
            for (int64_t u = pivot + 1; u < last; u++) {
                w[columns[u]] -= l * lu[u];
            }
            continue;
        }
        for (int32_t own = e + 1; own < end; own++) {
            const int32_t u = egp_find_entry(&f->stack.pattern, k, columns[own]);
            if (u >= 0) {
                w[columns[u]] -= l * lu[u];
            }
        }
    }
    f->diagonals[i] = e;
    w[i] = fabs(w[i]) <= DBL_EPSILON * fabs(given) ? 0 : w[i]; /* zero to rounding */
    for (; e < end; e++) {
        lu[e] = w[columns[e]];
    }
}

/* Threads share each level of L, and every order gives the same bits. Their rows take no more
 * room than the factors. */
static double *factor_on_pattern(egp_context *ctx, egp_pool *pool, egp_stack s, egp_csr a,
                                 const egp_lu *lu) {
    const int64_t n = s.pattern.rows, entries = s.pattern.entries;
    const int64_t levels = egp_group_count(lu->lower.hec.pattern);
    const int threads = lu->level_order ? (int)egp_min(omp_get_max_threads(), entries / n) : 1;
    const factoring f = {a, s, EGP_TAKE(ctx, pool, double, entries),
                         EGP_TAKE(ctx, pool, int32_t, n)};
    double *rows = EGP_TAKE(ctx, pool, double, threads *n);
    if (!egp_running(ctx)) {
        return nullptr;
    }
#pragma omp parallel num_threads(threads)
    {
        double *w = memset(rows + omp_get_thread_num() * n, 0, (size_t)n * sizeof *w);
        for (int32_t i = 0; threads == 1 && i < n; i++) {
            factor_row(&f, i, w);
        }
        for (int64_t level = 0; threads > 1 && level < levels; level++) {
#pragma omp for schedule(dynamic, 32)
            for (int32_t p = lu->level_starts[level]; p < lu->level_starts[level + 1]; p++) {
                factor_row(&f, lu->level_order[p], w);
            }
        }
    }
    return f.values;
}

/* ---- From factors to solves ---- */

/* The factors in A's type. Fails at the first row that a triangular solve could not use. */
static egp_view round_factors(egp_context *ctx, egp_pool *pool, egp_stack s, const double *values,
                              bool by_threshold) {
    egp_csr lu = s.pattern;
    float *floats = lu.type == EGP_F32 ? EGP_TAKE(ctx, pool, float, lu.entries) : nullptr;
    lu.values = floats ? (const void *)floats : values;
    const int64_t n = egp_running(ctx) ? lu.rows : 0;
    int64_t zero = n, overflow = n;
#pragma omp parallel for reduction(min : zero, overflow) if (lu.entries >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < n; i++) {
        for (int32_t e = lu.starts[i]; e < lu.starts[i + 1]; e++) {
            const double value = floats ? floats[e] = (float)values[e] : values[e];
            if (!isfinite(value)) {
                overflow = egp_min(overflow, i);
            } else if (value == 0 && lu.columns[e] == i) {
                zero = egp_min(zero, i);
            }
        }
    }
    const int64_t i = egp_min(zero, overflow);
    if (i < n) {
        egp_fail(ctx, EGP_ZERO_PIVOT, "%s %s in row %" PRId64 " (counting from 0). %s",
                 by_threshold ? "ILUT" : "ILU",
                 i == zero ? "meets a zero pivot" : "overflows after a tiny pivot",
                 s.source ? s.source[i] : i,
                 by_threshold ? "Try a lower drop tolerance" : "Try ILUT, which can exchange rows");
    }
    return egp_values_of(lu);
}

void egp_factor_ilu(egp_context *ctx, egp_ilu *ilu, egp_sparse *a, egp_plan_options options,
                    bool exchanges_rows) {
    const bool by_threshold = options.preconditioner == EGP_ILUT;
    const egp_csr host = egp_on_host(ctx, a, true);
    if (!egp_running(ctx)) {
        return;
    }
    egp_pool work = {};
    egp_stack s = stack_in_use(ilu, host);
    double *values;
    if (by_threshold) {
        egp_free_ilu(ctx, ilu);
        const egp_matching matching = egp_match_rows(ctx, &work, host, exchanges_rows);
        s = egp_stack_blocks(ctx, &work, host, matching.pivots, 1, 0);
        values = egp_factor_by_threshold(ctx, &work, &s, host, matching, options);
        egp_analyse_lu(ctx, &ilu->lu, s.pattern, nullptr, s.source, s.target);
    } else {
        values = factor_on_pattern(ctx, &work, s, host, &ilu->lu);
    }
    egp_fill_lu(ctx, &ilu->lu, round_factors(ctx, &work, s, values, by_threshold));
    ilu->entries = s.pattern.entries;
    egp_drain(ctx, &work);
}

void egp_free_ilu(egp_context *ctx, egp_ilu *ilu) {
    egp_free_lu(ctx, &ilu->lu);
    egp_drain(ctx, &ilu->pool);
    *ilu = (egp_ilu){};
}
