/* Triangular solves: threads share each level, where the levels are wide enough. */
#include "slice_sums.h"

#include "scalar/entries.h"

typedef struct solve_job {
    egp_hec t;
    egp_view b, y, x; /* y is by place */
} solve_job;

/* One column's solve. */
typedef struct sweep {
    slice_product product;
    const int32_t *source, *target;
    const scalar *b, *diagonal;
    bool divides_b;
    scalar *y, *x;
} sweep;

/* Skips zeros, which only matters where the plain sum is NaN. */
[[gnu::noinline, gnu::cold]] static scalar careful_sum(const egp_hec *t, egp_slice slice,
                                                       int64_t row, const scalar *y) {
    const int32_t *columns = t->pattern.columns.data;
    scalar sum = 0;
    for (int64_t step = 0; step < slice.steps; step++) {
        const int64_t k = slice.first_entry + step * slice.rows + row;
        const scalar value = (scalar)egp_number(t->values.data, t->values.type, k);
        sum += value == 0 ? 0 : value * y[columns[k]];
    }
    return sum;
}

static inline void finish_row(const egp_hec *t, sweep s, const egp_slice *slice, int64_t row,
                              scalar sum) {
    const int64_t p = slice->first_row + row;
    const scalar given = s.b[s.source ? s.source[p] : p];
    sum = isnan(sum) ? careful_sum(t, *slice, row, s.y) : sum;
    const scalar found = !s.diagonal   ? given - sum
                         : s.divides_b ? given / s.diagonal[p] - sum
                                       : (given - sum) / s.diagonal[p];
    s.y[p] = found;
    if (s.target && s.target[p] >= 0) {
        s.x[s.target[p]] = found;
    }
}

static inline scalar term_of(slice_product p, int32_t k) {
    return (p.with == VALUES ? p.values[k] : p.factors[k]) * p.x[p.columns[k]];
}

static inline void solve_slices(const egp_hec *t, sweep s, const egp_slice *slice,
                                const egp_slice *end) {
    const slice_product p = s.product;
    for (run_sums run; slice < end; slice++) {
        /* Along a chain, each row waits for the last, so every instruction counts. */
        if (slice->rows == 1 && slice->steps > 0 && slice->steps <= 4) {
            scalar sum = term_of(p, slice->first_entry);
            for (int32_t step = 1; step < slice->steps; step++) {
                sum += term_of(p, slice->first_entry + step);
            }
            finish_row(t, s, slice, 0, sum);
            continue;
        }
        sum_slice(p, *slice, &run, 0);
        for (int64_t row = 0; row < slice->rows; row++) {
            finish_row(t, s, slice, row, p.with == VALUES ? run.values[row] : run.factors[row]);
        }
    }
}

/* An L and a U each get a loop without the tests. */
static inline void solve_with(operands with, const solve_job *job, int64_t j,
                              const egp_slice *first, const egp_slice *end) {
    const egp_hec *t = &job->t;
    scalar *y = &AT(job->y, 0, j);
    const sweep s = {product_with(with, &t->pattern, t->values.data, t->values.data, y),
                     t->source.data,
                     t->target.data,
                     &AT(job->b, 0, j),
                     t->diagonal.data,
                     t->divides_b,
                     y,
                     &AT(job->x, 0, j)};
    if (s.source && !s.diagonal && !s.target) { // NOLINT(bugprone-branch-clone)
        solve_slices(t, s, first, end);
    } else if (s.source && s.diagonal && s.target && !s.divides_b) {
        solve_slices(t, s, first, end);
    } else {
        solve_slices(t, s, first, end);
    }
}

/* Columns go innermost, where a run's entries are cached. */
KERNEL void solve_range(const solve_job *job, int64_t first_column, int64_t end_column,
                        const egp_slice *first, const egp_slice *last) {
    for (const egp_slice *end; first < last; first = end) {
        end = end_column - first_column > 1 ? end_of_run(first, last) : last;
        for (int64_t j = first_column; j < end_column; j++) {
            if (job->t.values.type == EGP_F32) {
                solve_with(FACTORS, job, j, first, end);
            } else {
                solve_with(VALUES, job, j, first, end);
            }
        }
    }
}

/* One of `threads` shares of each group. */
static void solve_groups(const solve_job *job, int64_t first_column, int64_t end_column, int thread,
                         int threads) {
    const egp_sliced *pattern = &job->t.pattern;
    const egp_slice *slices = pattern->slices.data;
    if (threads == 1 && !pattern->backward) {
        solve_range(job, first_column, end_column, slices, slices + pattern->slices.cols);
        return;
    }
    const int32_t *starts = pattern->groups.data;
    const int64_t groups = pattern->groups.rows - 1;
    for (int64_t step = 0; step < groups; step++) {
        const int64_t group = pattern->backward ? groups - 1 - step : step;
        const int64_t count = starts[group + 1] - starts[group];
        const egp_slice *first = slices + starts[group];
        solve_range(job, first_column, end_column, first + part_start(count, thread, threads),
                    first + part_start(count, thread + 1, threads));
        if (threads > 1) {
#pragma omp barrier
        }
    }
}

egp_status TYPED(egp_host_sptrsv)(egp_context *ctx, const egp_hec *t, egp_view b, egp_view x) {
    const egp_view y = t->target.batch ? egp_scratch(ctx, x.type, t->pattern.rows, x.cols) : x;
    if (!y.data) {
        return egp_call_status(ctx);
    }
    const solve_job job = {*t, b, y, x};
    const bool together = worth_barriers(&t->pattern) && x.cols < omp_get_max_threads();
    if (!together && (x.cols == 1 || t->values.rows * x.cols < EGP_THREADS_FROM)) {
        solve_groups(&job, 0, x.cols, 0, 1);
        return EGP_OK;
    }
#pragma omp parallel
    {
        const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
        if (together) {
            solve_groups(&job, 0, x.cols, thread, threads);
        } else {
            solve_groups(&job, part_start(x.cols, thread, threads),
                         part_start(x.cols, thread + 1, threads), 0, 1);
        }
    }
    return EGP_OK;
}
