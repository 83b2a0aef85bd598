/* The sparse set-up operators: the loops around entries.h, and short cuts for the usual row. */
#include "sparse.h"

#include "scalar/entries.h"

#include <string.h>

/* ---- survey ---- */

static void note_flaws(uint32_t *first, int32_t i, unsigned found) {
    for (int flaw = 0; found >> flaw; flaw++) {
        first[flaw] = found >> flaw & 1 && (uint32_t)i < first[flaw] ? (uint32_t)i : first[flaw];
    }
}

static void survey_values(egp_csr a, uint32_t *first) {
    int finite = 1;
#pragma omp parallel for simd reduction(& : finite) if (parallel : a.entries >= EGP_THREADS_FROM)
    for (int64_t k = 0; k < a.entries; k++) {
        finite &= fabs(egp_number(a.values, a.type, k)) <= DBL_MAX;
    }
    for (int32_t k = 0; !finite; k++) {
        if (!isfinite(egp_entry_value(&a, k))) {
            const int32_t i = egp_lower_bound(a.starts, 1, (int32_t)a.rows, k + 1) - 1;
            note_flaws(first, i, 1U << EGP_FLAW_NOT_FINITE);
            return;
        }
    }
}

/* The index of (j, i), or −1. Rows taken in order meet the entries of each row j in order, so
 * met[j] is a guess at it, which any thread may spoil. */
static inline int32_t find_mirror(const egp_csr *a, int32_t i, int32_t j, int32_t *met) {
    int32_t *guess = &met[j];
    int32_t mirror = a->starts[j] + __atomic_load_n(guess, __ATOMIC_RELAXED);
    if (mirror >= a->starts[j + 1] || a->columns[mirror] != i) {
        mirror = egp_find_entry(a, j, i);
    }
    if (mirror >= 0) {
        __atomic_store_n(guess, mirror + 1 - a->starts[j], __ATOMIC_RELAXED);
    }
    return mirror;
}

/* Compares the entries begin ... end − 1 of row i with their mirrors, as far as that may be news.
 * Returns how many it has found. */
static inline int32_t survey_mirrors(const egp_csr *a, int32_t i, int32_t begin, int32_t end,
                                     int32_t *met, uint32_t *first) {
    const bool asymmetric = first[EGP_FLAW_ASYMMETRIC] < (uint32_t)i;
    if (asymmetric && first[EGP_FLAW_UNMIRRORED] < (uint32_t)i) {
        return 0;
    }
    const double slack = first[EGP_FLAW_INEXACT] < (uint32_t)i ? egp_symmetry_slack(a->type) : 0;
    int32_t found = end - begin;
    for (int32_t k = begin; k < end; k++) {
        const int32_t mirror = find_mirror(a, i, a->columns[k], met);
        const double value = egp_number(a->values, a->type, k);
        if (mirror < 0 ||
            !(asymmetric || fabs(value - egp_entry_value(a, mirror)) <= slack * fabs(value))) {
            note_flaws(first, i, egp_entry_flaws(a, i, k));
            found -= mirror < 0;
        }
    }
    return found;
}

/* A pair's flaws show first in its upper entry. So the lower entries need a look only if the upper
 * ones have not met them all. */
static void survey_square(egp_csr a, egp_view diagonal, int32_t *met, uint32_t *first) {
    int64_t unmet = 0;
    memset(met, 0, (size_t)a.rows * sizeof *met);
#pragma omp parallel for reduction(min : first[ : EGP_FLAW_COUNT])                                 \
    reduction(+ : unmet) if (a.entries >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < a.rows; i++) {
        const int32_t end = a.starts[i + 1];
        int32_t middle = a.starts[i];
        while (middle < end && a.columns[middle] < i) {
            middle++;
        }
        const bool stored = middle < end && a.columns[middle] == i;
        const double entry = egp_entry_value(&a, stored ? middle : -1);
        egp_set_number(diagonal, i, 0, entry);
        note_flaws(first, i, egp_diagonal_flaws(entry));
        unmet += middle - a.starts[i] - survey_mirrors(&a, i, middle + stored, end, met, first);
    }
    for (int32_t i = 0; unmet > 0 && i < a.rows; i++) {
        if (first[EGP_FLAW_ASYMMETRIC] <= (uint32_t)i &&
            first[EGP_FLAW_UNMIRRORED] <= (uint32_t)i) {
            break;
        }
        const int32_t middle = egp_lower_bound(a.columns, a.starts[i], a.starts[i + 1], i);
        survey_mirrors(&a, i, a.starts[i], middle, met, first);
    }
}

egp_status egp_host_survey(egp_context *ctx, const egp_csr *pattern, egp_view values,
                           egp_view diagonal, egp_view flaws) {
    int32_t *met = egp_scratch(ctx, EGP_I32, diagonal.rows + 1, 1).data;
    for (int64_t system = 0; met && system < values.cols; system++) {
        const egp_csr a = egp_system_of(*pattern, values, system);
        uint32_t *first = (uint32_t *)flaws.data + system * flaws.ld;
        memset(first, -1, EGP_FLAW_COUNT * sizeof *first);
        survey_values(a, first);
        if (a.rows == a.cols) {
            survey_square(a, egp_block(diagonal, 0, system, a.rows, 1), met, first);
        }
    }
    return egp_call_status(ctx);
}

/* ---- fill_slices ---- */

typedef struct fill_job {
    egp_csr a;
    egp_part part;
    egp_ordering ordering;
    egp_view slices, columns, sources;
} fill_job;

static inline void fill_part(fill_job job, egp_part part, int64_t first, int64_t end) {
    enum { ROWS_AHEAD = 8 };
    const int32_t *order = job.ordering.order.data;
    for (int64_t s = first; s < end; s++) {
        const egp_slice slice = ((const egp_slice *)job.slices.data)[s];
        for (int row = 0; row < slice.rows; row++) {
            const int32_t soon = order[at_most(slice.first_row + row + ROWS_AHEAD, job.a.rows - 1)];
            __builtin_prefetch(job.a.columns + job.a.starts[soon]);
            __builtin_prefetch(job.a.columns + job.a.starts[soon + 1] - 1);
            egp_fill_slice_row(&job.a, part, job.ordering, job.slices, s, row, job.columns,
                               job.sources);
        }
    }
}

/* Each part gets a loop without the tests. */
[[gnu::flatten]] static double fill_range(const void *opaque, int64_t first, int64_t end) {
    const fill_job job = *(const fill_job *)opaque;
    job.part == EGP_BELOW          ? fill_part(job, EGP_BELOW, first, end)
    : job.part == EGP_ABOVE        ? fill_part(job, EGP_ABOVE, first, end)
    : job.part == EGP_PLACED_BELOW ? fill_part(job, EGP_PLACED_BELOW, first, end)
                                   : fill_part(job, EGP_PLACED_ABOVE, first, end);
    return 0;
}

egp_status egp_host_fill_slices(egp_context *, const egp_csr *a, egp_part part,
                                egp_ordering ordering, egp_view slices, egp_view columns,
                                egp_view sources) {
    share(fill_range, &(fill_job){*a, part, ordering, slices, columns, sources}, slices.cols,
          columns.rows);
    return EGP_OK;
}

/* ---- ic0 ---- */

enum { HASH_BITS = 13, MOST_TERMS = 2048, LONGEST_WALK = 8 /* in lengths of row j */ };

/* L(j, k) D(k) for the earlier neighbours k of one row j, found by k without a search. */
typedef struct earlier_terms {
    uint16_t slots[1 << HASH_BITS]; /* 0 is no term; all are 0 between rows */
    int count;                      /* with that one */
    int32_t columns[MOST_TERMS];    /* ascending */
    double weights[MOST_TERMS];
} earlier_terms;

static uint32_t hash_of(int32_t column) {
    return (uint32_t)column * 2654435761U >> (32 - HASH_BITS);
}

/* Σ L(j, k) D(k) L(i, k), in one walk over row i from *e, which is left past the last term. Other
 * entries may not have been written yet. */
static double sum_terms(const earlier_terms *terms, const int32_t *columns, const float *l,
                        int32_t *e, int32_t end) {
    int32_t entries[MOST_TERMS], slots[MOST_TERMS], at = *e;
    int shared = 0;
    for (const int32_t last = terms->columns[terms->count - 1]; at < end && columns[at] <= last;
         at++) {
        const uint16_t slot = terms->slots[hash_of(columns[at])];
        entries[shared] = at;
        slots[shared] = slot;
        shared += terms->columns[slot] == columns[at];
    }
    double sum = 0;
    for (int t = 0; t < shared; t++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): shared grows by 0 or 1
        sum += terms->weights[slots[t]] * l[entries[t]];
    }
    *e = at;
    return sum;
}

/* As egp_ic0_row, unless the terms do not fit. */
static bool ic0_row_by_terms(const egp_ic0_job *job, int64_t system, int32_t p,
                             earlier_terms *terms) {
    const egp_csr a = egp_system_of(job->a, job->values, system);
    const int32_t *place = job->ordering.place.data;
    const int32_t j = ((const int32_t *)job->ordering.order.data)[p];
    const int32_t begin = a.starts[j], end = a.starts[j + 1], first = job->first;
    float *l = (float *)job->l.data + system * job->l.ld;
    double diagonal = 0, taken = 0;
    for (int32_t e = begin; e < end; e++) {
        const int32_t k = a.columns[e];
        if (place[k] < first) {
            if (terms->count == MOST_TERMS || terms->slots[hash_of(k)] != 0) {
                return false;
            }
            const double weight =
                egp_number(job->d.data, a.type, place[k] + system * job->d.ld) * l[e];
            terms->slots[hash_of(k)] = (uint16_t)terms->count;
            terms->columns[terms->count] = k;
            terms->weights[terms->count++] = weight;
            taken += weight * l[e];
        } else if (k == j) {
            diagonal = egp_entry_value(&a, e);
        } else {
            __builtin_prefetch(a.columns + a.starts[k]);
            __builtin_prefetch(a.columns + a.starts[k + 1] - 1);
            __builtin_prefetch(l + a.starts[k]);
            __builtin_prefetch(l + a.starts[k + 1] - 1);
        }
    }
    const double pivot = egp_ic0_pivot(job, system, p, diagonal, taken, true);
    for (int32_t e = begin; e < end; e++) {
        const int32_t i = a.columns[e], stop = a.starts[i + 1];
        if (place[i] > p) {
            int32_t mirror = a.starts[i];
            const double sum = stop - mirror > LONGEST_WALK * (int64_t)(end - begin)
                                   ? egp_ic0_sum(job, system, i, j)
                                   : sum_terms(terms, a.columns, l, &mirror, stop);
            if (mirror == stop || a.columns[mirror] != j) {
                mirror = egp_find_entry(&a, i, j);
            }
            l[e] = l[mirror] = egp_ic0_entry(egp_entry_value(&a, e) - sum, pivot);
        }
    }
    return true;
}

typedef struct colour_job {
    egp_ic0_job job;
    int64_t rows;
} colour_job;

/* Items are the colour's rows, of one system after another. */
static double ic0_rows(const void *opaque, int64_t first, int64_t end) {
    const colour_job colour = *(const colour_job *)opaque;
    earlier_terms terms;
    memset(terms.slots, 0, sizeof terms.slots);
    terms.count = 1;
    terms.columns[0] = -1;
    int64_t system = first / colour.rows, row = first % colour.rows;
    for (int64_t item = first; item < end; item++) {
        const int32_t p = colour.job.first + (int32_t)row;
        if (!ic0_row_by_terms(&colour.job, system, p, &terms)) {
            egp_ic0_row(&colour.job, system, p, 0, 1);
        }
        while (terms.count > 1) {
            terms.slots[hash_of(terms.columns[--terms.count])] = 0;
        }
        system += ++row == colour.rows;
        row = row == colour.rows ? 0 : row;
    }
    return 0;
}

egp_status egp_host_ic0(egp_context *, const egp_csr *a, egp_ordering ordering, int64_t first,
                        int64_t count, egp_view values, egp_view shifts, egp_view l, egp_view d,
                        egp_view info) {
    const egp_ic0_job job = {*a, ordering, (int32_t)first, values, shifts, l, d, info};
    const int64_t entries = a->entries / a->rows * count * values.cols;
    share(ic0_rows, &(colour_job){job, count}, count * values.cols,
          entries * (a->entries / a->rows));
    return EGP_OK;
}
