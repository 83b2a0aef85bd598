/* The products of a tile's rows with a vector: the rest, by a loop that suits its rows, and then
 * the diagonals. */
#ifndef EGP_BACKEND_CPU_TILE_SUMS_H
#define EGP_BACKEND_CPU_TILE_SUMS_H

#include "scalar.h"
#include "sparse.h"

#include <string.h>

/* The part of a tile's diagonal that lies inside the matrix: rows begin ... end − 1 of the tile. */
typedef struct run {
    int32_t begin, end;
    int64_t value, column; /* of the tile's first row */
} run;

static inline run run_of(const egp_hdc *a, egp_tile tile, int d) {
    const egp_stripe stripe = ((const egp_stripe *)a->diagonals.data)[tile.first_diagonal + d];
    const int64_t column = (int64_t)tile.first_row + stripe.offset, room = a->whole.cols - column;
    return (run){column < 0 ? (int32_t)-column : 0, room < tile.rows ? (int32_t)room : tile.rows,
                 (int64_t)stripe.base + tile.first_row, column};
}

typedef scalar quad __attribute__((vector_size(4 * sizeof(scalar))));

/* So many rows may have one node's columns, and so many columns of X go together. */
enum { NODE_ROWS = 3, AT_ONCE = 4 };

/* Macros, as a function cannot pass a quad unless the whole file is compiled for AVX. */
#define LOAD(from) ((quad){(from)[0], (from)[1], (from)[2], (from)[3]})
#define GATHER(x, j) ((quad){(x)[(j)[0]], (x)[(j)[1]], (x)[(j)[2]], (x)[(j)[3]]})
#define TOTAL(parts) (((parts)[0] + (parts)[2]) + ((parts)[1] + (parts)[3]))

static inline void sum_by_ones(const egp_csr *rest, egp_tile tile, const scalar *x,
                               scalar *restrict sums) {
    const int32_t *ends = rest->starts + tile.first_row + 1, *columns = rest->columns;
    const scalar *values = rest->values;
    for (int64_t row = 0, k = tile.first_entry; row < tile.rows; row++) {
        scalar sum = 0;
        for (const int64_t end = ends[row]; k < end; k++) {
            sum += values[k] * x[columns[k]];
            __asm__("" : "+r"(k)); /* vector code would cost a short row more than it saves */
        }
        sums[row] = sum;
    }
}

/* A row's last step masks what it reads of the next, so the number of steps is easier to guess. */
static inline void sum_by_fours(const egp_csr *rest, egp_tile tile, const scalar *x,
                                scalar *restrict sums) {
    typedef real_bits mask __attribute__((vector_size(sizeof(quad))));
    static const mask first[] = {{}, {-1}, {-1, -1}, {-1, -1, -1}, {-1, -1, -1, -1}};
    const int32_t *starts = rest->starts + tile.first_row, *columns = rest->columns;
    const scalar *values = rest->values;
    for (int64_t row = 0; row < tile.rows; row++) {
        quad parts = {};
        __builtin_prefetch(values + starts[row] + FETCH_AHEAD);
        __builtin_prefetch(columns + starts[row] + FETCH_AHEAD);
        for (int64_t k = starts[row], end = starts[row + 1]; k < end; k += 4) {
            const quad terms = LOAD(values + k) * GATHER(x, columns + k);
            parts += (quad)((mask)terms & first[at_most(end - k, 4)]);
        }
        sums[row] = TOTAL(parts);
    }
}

/* For `rows` rows of that length that have the same columns. */
static inline void sum_alike(int rows, const int32_t *j, const scalar *values, int64_t length,
                             const scalar *x, scalar *sums) {
    quad parts[NODE_ROWS] = {{}};
    scalar tails[NODE_ROWS] = {};
    int64_t k = 0;
    for (; k + 3 < length; k += 4) {
        const quad gathered = GATHER(x, j + k);
        for (int r = 0; r < rows; r++) {
            __builtin_prefetch(values + r * length + k + FETCH_AHEAD);
            parts[r] += LOAD(values + r * length + k) * gathered;
        }
    }
    for (; k < length; k++) {
        for (int r = 0; r < rows; r++) {
            tails[r] += values[r * length + k] * x[j[k]];
        }
    }
    for (int r = 0; r < rows; r++) {
        sums[r] = TOTAL(parts[r]) + tails[r];
    }
}

static inline void sum_long_rows(const egp_csr *rest, egp_tile tile, const scalar *x,
                                 scalar *restrict sums) {
    const int32_t *starts = rest->starts + tile.first_row;
    for (int64_t row = 0; row < tile.rows;) {
        const int64_t length = starts[row + 1] - starts[row];
        const int32_t *j = rest->columns + starts[row];
        const scalar *values = (const scalar *)rest->values + starts[row];
        if (row + NODE_ROWS <= tile.rows && starts[row + 2] - starts[row] == 2 * length &&
            starts[row + 3] - starts[row] == 3 * length &&
            memcmp(j, j + length, 2 * length * sizeof *j) == 0) {
            sum_alike(NODE_ROWS, j, values, length, x, sums + row);
            row += NODE_ROWS;
        } else {
            sum_alike(1, j, values, length, x, sums + row++);
        }
    }
}

/* For AT_ONCE columns of X. */
static inline void sum_columns(const egp_csr *rest, egp_tile tile, const scalar *x, int64_t ld,
                               scalar (*restrict sums)[EGP_TILE_ROWS]) {
    const int32_t *ends = rest->starts + tile.first_row + 1;
    const scalar *values = rest->values;
    for (int64_t row = 0, k = tile.first_entry; row < tile.rows; row++) {
        quad sum = {};
        for (const int64_t end = ends[row]; k < end; k++) {
            const scalar *at = x + rest->columns[k];
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an empty X meets no entry
            sum += values[k] * (quad){at[0], at[ld], at[2 * ld], at[3 * ld]};
        }
        for (int c = 0; c < AT_ONCE; c++) {
            sums[c][row] = sum[c];
        }
    }
}

/* With `careful`, zeros are skipped. That only matters where the plain sum is NaN. */
static inline void add_diagonals(const egp_hdc *a, egp_tile tile, const scalar *restrict x,
                                 scalar *restrict sums, bool careful) {
    const scalar *values = a->values.data;
    for (int d = 0; d < tile.diagonals; d++) {
        const run inside = run_of(a, tile, d);
        for (int64_t row = inside.begin; row < inside.end; row++) {
            const scalar value = values[inside.value + row];
            // NOLINTNEXTLINE(clang-analyzer-core.*): a run lies inside its tile and X
            sums[row] += careful && value == 0 ? 0 : value * x[inside.column + row];
        }
    }
}

/* Completes the sums of the rest. */
static inline void finish_tile(const egp_hdc *a, egp_tile tile, const scalar *x, scalar *sums) {
    add_diagonals(a, tile, x, sums, false);
    scalar total = 0;
#pragma omp simd reduction(+ : total)
    for (int32_t row = 0; row < tile.rows; row++) {
        total += sums[row];
    }
    if (isnan(total)) {
        const scalar *values = a->rest.values;
        const int32_t *starts = a->rest.starts + tile.first_row;
        for (int32_t row = 0; row < tile.rows; row++) {
            sums[row] = 0;
            for (int32_t k = starts[row]; k < starts[row + 1]; k++) {
                sums[row] += values[k] == 0 ? 0 : values[k] * x[a->rest.columns[k]];
            }
        }
        add_diagonals(a, tile, x, sums, true);
    }
}

/* The first piece of a long row does all of it. */
static inline void multiply_tile(const egp_hdc *a, egp_tile tile, const scalar *x, scalar *sums) {
    if (tile.entries == 0) {
        memset(sums, 0, (size_t)tile.rows * sizeof *sums);
    } else if (tile.entries >= LONG_ROW * tile.rows) {
        sum_long_rows(&a->rest, tile, x, sums);
    } else if (a->rest.entries > LEARNED_ENTRIES && tile.entries >= 4 * tile.rows &&
               tile.first_entry + tile.entries + 3 <= a->rest.entries) {
        sum_by_fours(&a->rest, tile, x, sums);
    } else {
        sum_by_ones(&a->rest, tile, x, sums);
    }
    finish_tile(a, tile, x, sums);
}

#endif
