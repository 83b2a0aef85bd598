/* The products of a slice's rows with a vector, for triangular solves and ICCG. The rows advance
 * together, two in a register, which hides each sum's latency and needs no branch for its length.
 */
#ifndef EGP_BACKEND_CPU_SLICE_SUMS_H
#define EGP_BACKEND_CPU_SLICE_SUMS_H

#include "scalar.h"
#include "sparse.h"

#include <string.h>

typedef scalar pair __attribute__((vector_size(2 * sizeof(scalar))));

/* With BOTH, x holds pairs: the first number goes with the values, the second with the factors. */
typedef enum operands { VALUES = 1, FACTORS = 2, BOTH = 3 } operands;

typedef struct slice_product {
    operands with;
    const int32_t *columns;
    int32_t settled; /* the place that padding reads: it is solved before any that has entries */
    int64_t ahead;   /* from an entry to one that is needed soon */
    const scalar *values;
    const float *factors;
    const scalar *x;
} slice_product;

/* Slices are summed a run at a time, so that the work on each row's sum is a plain loop. */
enum { RUN_SLICES = 32, RUN_ROWS = RUN_SLICES * EGP_HOST_SLICE_ROWS };

typedef struct run_sums {
    scalar values[RUN_ROWS], factors[RUN_ROWS];
} run_sums;

static inline slice_product product_with(operands with, const egp_sliced *pattern,
                                         const scalar *values, const float *factors,
                                         const scalar *x) {
    const int32_t settled = pattern->backward ? (int32_t)pattern->rows - 1 : 0;
    /* A backward sweep goes forward within each group, and is soon at the group before. */
    const int64_t group = pattern->backward ? pattern->columns.rows / pattern->groups.rows : 0;
    const int64_t ahead =
        group > 0 && group < CACHED_ENTRIES ? -2 * group - FETCH_AHEAD : FETCH_AHEAD;
    return (slice_product){with, pattern->columns.data, settled, ahead, values, factors, x};
}

static inline pair load_pair(const scalar *from) {
    pair loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

/* Adds the products of the entries k and l. */
static inline void add_entries(slice_product p, int64_t k, int64_t l, pair *values, pair *factors) {
    const int64_t i = p.columns[k] < 0 ? p.settled : p.columns[k];
    const int64_t j = p.columns[l] < 0 ? p.settled : p.columns[l];
    const pair first = p.with == BOTH ? load_pair(p.x + 2 * i) : (pair){p.x[i], p.x[i]};
    const pair second = p.with == BOTH ? load_pair(p.x + 2 * j) : (pair){p.x[j], p.x[j]};
    if (p.with & VALUES) {
        *values += (pair){p.values[k], p.values[l]} * (pair){first[0], second[0]};
    }
    if (p.with & FACTORS) {
        *factors += (pair){p.factors[k], p.factors[l]} * (pair){first[1], second[1]};
    }
}

static inline void fetch_ahead(slice_product p, int64_t k) {
    __builtin_prefetch(p.columns + k + p.ahead);
    if (p.with & VALUES) {
        __builtin_prefetch(p.values + k + p.ahead);
    }
    if (p.with & FACTORS) {
        __builtin_prefetch(p.factors + k + p.ahead);
    }
}

/* With an odd number of rows, the last two pairs overlap. */
static inline void sum_pairs(slice_product p, egp_slice slice, int pairs, run_sums *sums,
                             int64_t first) {
    pair values[EGP_HOST_SLICE_ROWS / 2] = {{}}, factors[EGP_HOST_SLICE_ROWS / 2] = {{}};
    const int64_t rows = slice.rows, end = slice.first_entry + slice.steps * rows;
    for (int64_t k = slice.first_entry; k < end; k += rows) {
        fetch_ahead(p, k);
        for (int64_t q = 0; q < pairs; q++) {
            const int64_t entry = k + (q + 1 < pairs ? 2 * q : rows - 2);
            add_entries(p, entry, entry + 1, &values[q], &factors[q]);
        }
    }
    for (int64_t q = 0; q < pairs; q++) {
        const int64_t row = first + (q + 1 < pairs ? 2 * q : rows - 2);
        if (p.with & VALUES) {
            memcpy(sums->values + row, &values[q], sizeof(pair));
        }
        if (p.with & FACTORS) {
            memcpy(sums->factors + row, &factors[q], sizeof(pair));
        }
    }
}

static inline void sum_one_row(slice_product p, egp_slice slice, run_sums *sums, int64_t first) {
    pair values = {}, factors = {};
    const int64_t end = (int64_t)slice.first_entry + slice.steps;
    int64_t k = slice.first_entry;
    if (slice.steps % 2 != 0) {
        add_entries(p, k, k, &values, &factors);
        values[1] = factors[1] = 0;
        k++;
    }
    for (; k < end; k += 2) {
        add_entries(p, k, k + 1, &values, &factors);
    }
    sums->values[first] = values[0] + values[1];
    sums->factors[first] = factors[0] + factors[1];
}

static inline void sum_slice(slice_product p, egp_slice slice, run_sums *sums, int64_t first) {
    static_assert(EGP_HOST_SLICE_ROWS == 8, "each width has its own unrolled loop");
    if (slice.rows > 6) {
        sum_pairs(p, slice, 4, sums, first);
    } else if (slice.rows > 4) {
        sum_pairs(p, slice, 3, sums, first);
    } else if (slice.rows > 2) {
        sum_pairs(p, slice, 2, sums, first);
    } else if (slice.rows > 1) {
        sum_pairs(p, slice, 1, sums, first);
    } else {
        sum_one_row(p, slice, sums, first);
    }
}

static inline const egp_slice *end_of_run(const egp_slice *first, const egp_slice *end) {
    return end - first > RUN_SLICES ? first + RUN_SLICES : end;
}

static inline int64_t place_after(const egp_slice *end) {
    return (int64_t)end[-1].first_row + end[-1].rows;
}

/* For a run within one group. A sum is NaN where padding or a stored zero meets a NaN or Inf. */
static inline void sum_run(slice_product p, const egp_slice *first, const egp_slice *end,
                           run_sums *sums) {
    for (const egp_slice *slice = first; slice < end; slice++) {
        sum_slice(p, *slice, sums, slice->first_row - first->first_row);
    }
}

#endif
