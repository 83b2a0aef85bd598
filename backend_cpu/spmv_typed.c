/* Products with an HDC matrix, a tile at a time: spmv, residual and jacobi. */
#include "tile_sums.h"

#include "scalar/judge.h"
#include "scalar/sums.h"

/* Finishes one tile for column j, and returns its share of that column's squares. */
typedef double tile_step(const egp_hdc *a, egp_tile tile, int64_t j, const void *job);

typedef struct tiled_job {
    const egp_hdc *a;
    int64_t column;
    tile_step *step;
    const void *job;
} tiled_job;

static double step_tiles(const void *opaque, int64_t first, int64_t end) {
    const tiled_job t = *(const tiled_job *)opaque;
    const egp_tile *tiles = t.a->tiles.data;
    double sum = 0;
    for (int64_t i = first; i < end; i++) {
        sum += tiles[i].piece == 0 ? t.step(t.a, tiles[i], t.column, t.job) : 0;
    }
    return sum;
}

/* Runs a step that does `cols` columns from j on, and returns the sum of what it gives. */
static double for_each_tile(const egp_hdc *a, int64_t j, int64_t cols, tile_step *step,
                            const void *job) {
    return share(step_tiles, &(tiled_job){a, j, step, job}, a->tiles.cols, a->whole.entries * cols);
}

/* ---- spmv ---- */

typedef struct product_job {
    double alpha, beta;
    egp_view x, y;
} product_job;

KERNEL double product_step(const egp_hdc *a, egp_tile tile, int64_t j, const void *opaque) {
    const product_job job = *(const product_job *)opaque;
    scalar sums[AT_ONCE][EGP_TILE_ROWS];
    while (j < job.y.cols) {
        const int count = j + AT_ONCE <= job.y.cols && tile.entries > 0 ? AT_ONCE : 1;
        const scalar *x = egp_block(job.x, 0, j, 0, 0).data;
        if (count == 1) {
            multiply_tile(a, tile, x, sums[0]);
        } else {
            sum_columns(&a->rest, tile, x, job.x.ld, sums);
        }
        for (int c = 0; c < count; c++, j++) {
            if (count > 1) {
                finish_tile(a, tile, x + c * job.x.ld, sums[c]);
            }
            scalar *y = &AT(job.y, tile.first_row, j);
            for (int32_t row = 0; row < tile.rows; row++) {
                y[row] = blend((scalar)job.alpha * sums[c][row], job.beta, y[row]);
            }
        }
    }
    return 0;
}

egp_status TYPED(egp_host_spmv)(egp_context *, double alpha, const egp_hdc *a, egp_view x,
                                double beta, egp_view y) {
    for_each_tile(a, 0, y.cols, product_step, &(product_job){alpha, beta, x, y});
    return EGP_OK;
}

/* ---- residual ---- */

typedef struct residual_job {
    egp_view values, b, x, r;
} residual_job;

static inline egp_precise precise_term(scalar value, scalar x) {
    return egp_precise_product(value, value == 0 ? 0 : x);
}

/* The parts of a sum are kept apart, so that several advance in one register. */
static inline void add_precisely(double *high, double *low, scalar value, scalar x) {
    const egp_precise sum = egp_precise_sum((egp_precise){*high, *low}, precise_term(value, x));
    *high = sum.high;
    *low = sum.low;
}

static inline egp_precise precise_row(const int32_t *columns, const scalar *values, int64_t length,
                                      const scalar *x) {
    enum { LANES = 4 };
    if (length == 0) {
        return (egp_precise){0, 0};
    }
    egp_precise sum = precise_term(values[0], x[columns[0]]);
    int64_t k = 1;
    if (length >= LONG_ROW) {
        double high[LANES] = {}, low[LANES] = {};
        for (; k + LANES <= length; k += LANES) {
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++) {
                add_precisely(&high[lane], &low[lane], values[k + lane], x[columns[k + lane]]);
            }
        }
        for (int lane = 0; lane < LANES; lane++) {
            sum = egp_precise_sum(sum, (egp_precise){high[lane], low[lane]});
        }
    }
    for (; k < length; k++) {
        add_precisely(&sum.high, &sum.low, values[k], x[columns[k]]);
    }
    return sum;
}

KERNEL double residual_step(const egp_hdc *a, egp_tile tile, int64_t j, const void *opaque) {
    const residual_job job = *(const residual_job *)opaque;
    const int32_t *starts = a->rest.starts + tile.first_row;
    const scalar *values = &AT(job.values, 0, job.values.cols == 1 ? 0 : j), *x = &AT(job.x, 0, j);
    const scalar *stripes = a->values.data, *b = &AT(job.b, tile.first_row, j);
    double high[EGP_TILE_ROWS], low[EGP_TILE_ROWS];
    memset(high, 0, (size_t)tile.rows * sizeof *high);
    memset(low, 0, (size_t)tile.rows * sizeof *low);
    for (int32_t row = 0; tile.entries > 0 && row < tile.rows; row++) {
        const int32_t k = starts[row];
        const egp_precise sum =
            precise_row(a->rest.columns + k, values + k, starts[row + 1] - k, x);
        high[row] = sum.high;
        low[row] = sum.low;
    }
    for (int d = 0; d < tile.diagonals; d++) {
        const run inside = run_of(a, tile, d);
        for (int64_t row = inside.begin; row < inside.end; row++) {
            add_precisely(&high[row], &low[row], stripes[inside.value + row],
                          x[inside.column + row]);
        }
    }
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int32_t row = 0; row < tile.rows; row++) {
        const double r = egp_precise_difference(b[row], (egp_precise){high[row], low[row]});
        AT(job.r, (int64_t)tile.first_row + row, j) = (scalar)r;
        squares += r * r;
    }
    return squares;
}

egp_status TYPED(egp_host_residual)(egp_context *, const egp_hdc *a, egp_view values, egp_view b,
                                    egp_view x, egp_view r, egp_view squares) {
    const residual_job job = {values, b, x, r};
    for (int64_t j = 0; j < x.cols; j++) {
        ((double *)squares.data)[j] = for_each_tile(a, j, 1, residual_step, &job);
    }
    return EGP_OK;
}

/* ---- jacobi ---- */

typedef struct sweep_job {
    scalar damping;
    egp_view diagonal, r, x;
} sweep_job;

/* From column j of X to the other one. */
KERNEL double sweep_step(const egp_hdc *a, egp_tile tile, int64_t j, const void *opaque) {
    const sweep_job job = *(const sweep_job *)opaque;
    scalar sums[EGP_TILE_ROWS];
    multiply_tile(a, tile, &AT(job.x, 0, j), sums);
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int32_t row = 0; row < tile.rows; row++) {
        const int64_t i = tile.first_row + row;
        const scalar r = AT(job.r, i, 0) - sums[row];
        AT(job.x, i, 1 - j) = AT(job.x, i, j) + job.damping * (r / AT(job.diagonal, i, 0));
        squares += (double)r * r;
    }
    return squares;
}

egp_status TYPED(egp_host_jacobi)(egp_context *, const egp_hdc *a, egp_view diagonal,
                                  double damping, egp_burst burst, egp_view b_squares, egp_view r,
                                  egp_view x, egp_view progress, egp_view history) {
    const sweep_job job = {(scalar)damping, diagonal, r, x};
    egp_progress *state = progress.data;
    for (int64_t i = 0; burst.first == 0 && i < x.rows; i++) {
        AT(x, i, 0) = 0;
    }
    for (int32_t k = burst.first;
         k < burst.first + burst.count && (k == 0 || state->outcome == EGP_RUNNING); k++) {
        egp_judge(state, burst, *(const double *)b_squares.data, k,
                  for_each_tile(a, k % 2, 1, sweep_step, &job));
        if (history.batch) {
            ((double *)history.data)[k - burst.first] = state->squares;
        }
    }
    return EGP_OK;
}
