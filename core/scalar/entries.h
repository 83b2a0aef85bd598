/* The sparse set-up operators, for one entry or one row. They take either real type at run time,
 * and work in double precision. */
#ifndef EGP_SCALAR_ENTRIES_H
#define EGP_SCALAR_ENTRIES_H

#include "scalar.h"

/* A with column `system` of the values. */
EGP_SCALAR egp_csr egp_system_of(egp_csr a, egp_view values, int64_t system) {
    a.values = (const char *)values.data + system * values.ld * (a.type == EGP_F32 ? 4 : 8);
    return a;
}

/* The first index in begin ... end − 1 whose ascending item is at least `key`, or else end. */
EGP_SCALAR int32_t egp_lower_bound(const int32_t *items, int32_t begin, int32_t end, int32_t key) {
    while (begin < end) {
        const int32_t middle = begin + (end - begin) / 2;
        const bool before = items[middle] < key;
        begin = before ? middle + 1 : begin;
        end = before ? end : middle;
    }
    return begin;
}

/* The index of entry (i, j), or −1. */
EGP_SCALAR int32_t egp_find_entry(const egp_csr *a, int32_t i, int32_t j) {
    const int32_t end = a->starts[i + 1];
    const int32_t k = egp_lower_bound(a->columns, a->starts[i], end, j);
    return k < end && a->columns[k] == j ? k : -1;
}

EGP_SCALAR double egp_entry_value(const egp_csr *a, int32_t k) {
    return k < 0 ? 0 : egp_number(a->values, a->type, k);
}

EGP_SCALAR double egp_diagonal_entry(const egp_csr *a, int32_t i) {
    return egp_entry_value(a, egp_find_entry(a, i, i));
}

/* ---- survey: sets of flaws, with bit f for the egp_flaw f ---- */

/* Assembly in another order moves an entry by this share of its terms, at the most. */
EGP_SCALAR double egp_symmetry_slack(egp_type type) {
    return 256 * (type == EGP_F32 ? FLT_EPSILON : DBL_EPSILON);
}

EGP_SCALAR unsigned egp_diagonal_flaws(double value) {
    return value == 0  ? 1U << EGP_FLAW_ZERO_DIAGONAL
           : value < 0 ? 1U << EGP_FLAW_NEGATIVE_DIAGONAL
                       : 0;
}

/* Of entry k, which is in row i. */
EGP_SCALAR unsigned egp_entry_flaws(const egp_csr *a, int32_t i, int32_t k) {
    const int32_t j = a->columns[k];
    const double value = egp_entry_value(a, k);
    unsigned flaws = fabs(value) <= DBL_MAX ? 0 : 1U << EGP_FLAW_NOT_FINITE;
    if (a->rows != a->cols || i == j) {
        return flaws;
    }
    const int32_t mirror = egp_find_entry(a, j, i);
    const double other = egp_entry_value(a, mirror);
    flaws |= mirror < 0 ? 1U << EGP_FLAW_UNMIRRORED : 0;
    if (value != other) {
        /* Terms as large as the diagonal may have cancelled in the entry. */
        const double diagonal =
            sqrt(fabs(egp_diagonal_entry(a, i))) * sqrt(fabs(egp_diagonal_entry(a, j)));
        const double slack = egp_symmetry_slack(a->type) * fmax(diagonal, fabs(value));
        flaws |= 1U << EGP_FLAW_INEXACT;
        flaws |= fabs(value - other) <= slack ? 0 : 1U << EGP_FLAW_ASYMMETRIC;
    }
    return flaws;
}

/* ---- fill_slices ---- */

/* Row `row` of slice s. The first row also pads the gap before the next slice. */
EGP_SCALAR void egp_fill_slice_row(const egp_csr *a, egp_part part, egp_ordering ordering,
                                   egp_view slices, int64_t s, int row, egp_view columns_view,
                                   egp_view sources_view) {
    const egp_slice *table = (const egp_slice *)slices.data;
    const egp_slice slice = table[s];
    const int32_t *place = (const int32_t *)ordering.place.data;
    int32_t *columns = (int32_t *)columns_view.data;
    int32_t *sources = (int32_t *)sources_view.data;
    const bool placed = part == EGP_PLACED_BELOW || part == EGP_PLACED_ABOVE;
    const bool below = part == EGP_BELOW || part == EGP_PLACED_BELOW;
    const int32_t p = slice.first_row + row;
    const int32_t i = ((const int32_t *)ordering.order.data)[p];
    const int32_t lanes = 1 << slice.spread, stride = slice.rows * lanes;

    int32_t k = a->starts[i];
    const int32_t end = a->starts[i + 1];
    for (int32_t filled = 0; filled < slice.steps * lanes; filled++) {
        for (; k < end; k++) {
            const int32_t distance = placed ? place[a->columns[k]] - p : a->columns[k] - i;
            if (below ? distance < 0 : distance > 0) {
                break;
            }
        }
        const int32_t entry = slice.first_entry + (filled >> slice.spread) * stride + row * lanes +
                              (filled & (lanes - 1));
        columns[entry] = k < end ? place[a->columns[k]] : -1;
        sources[entry] = k < end ? k++ : -1;
    }
    const int64_t next = s + 1 < slices.cols ? table[s + 1].first_entry : columns_view.rows;
    for (int32_t entry = slice.first_entry + slice.steps * stride; row == 0 && entry < next;
         entry++) {
        columns[entry] = sources[entry] = -1;
    }
}

/* ---- ic0 ---- */

typedef struct egp_ic0_job {
    egp_csr a;
    egp_ordering ordering;
    int32_t first;
    egp_view values, shifts, l, d, info;
} egp_ic0_job;

/* Σ L(i, k) D(k) L(j, k) over the places before job->first. It walks the shorter row. */
EGP_SCALAR double egp_ic0_sum(const egp_ic0_job *job, int64_t system, int32_t i, int32_t j) {
    const int32_t *starts = job->a.starts, *columns = job->a.columns;
    const int32_t *place = (const int32_t *)job->ordering.place.data;
    const float *l = (const float *)job->l.data + system * job->l.ld;
    const bool swap = starts[i + 1] - starts[i] > starts[j + 1] - starts[j];
    const int32_t walked = swap ? j : i, searched = swap ? i : j;
    const int32_t end = starts[searched + 1];
    int32_t other = starts[searched];
    double sum = 0;
    for (int32_t k = starts[walked]; job->first > 0 && k < starts[walked + 1]; k++) {
        const int32_t p = place[columns[k]];
        if (p < job->first) {
            other = i == j ? k : egp_lower_bound(columns, other, end, columns[k]);
            if (other < end && columns[other] == columns[k]) {
                sum +=
                    egp_number(job->d.data, job->d.type, p + system * job->d.ld) * l[k] * l[other];
            }
        }
    }
    return sum;
}

/* D(p) = (1 + shift) diagonal − sum */
EGP_SCALAR double egp_ic0_pivot(const egp_ic0_job *job, int64_t system, int32_t p, double diagonal,
                                double sum, bool stores) {
    const double pivot = (1 + ((const double *)job->shifts.data)[system]) * diagonal - sum;
    if (stores) {
        egp_set_number(job->d, p, system, pivot);
        if (!(pivot > 0)) {
            ((int32_t *)job->info.data)[system] = 1;
        }
    }
    return pivot;
}

/* Without an entry that is out of range, the factors are still positive definite. */
EGP_SCALAR float egp_ic0_entry(double reduced, double pivot) {
    const double entry = reduced / pivot;
    return fabs(entry) <= FLT_MAX ? (float)entry : 0;
}

/* Place p, whose entries are shared among `lanes` callers. */
EGP_SCALAR void egp_ic0_row(const egp_ic0_job *job, int64_t system, int32_t p, int lane,
                            int lanes) {
    const egp_csr a = egp_system_of(job->a, job->values, system);
    const int32_t *place = (const int32_t *)job->ordering.place.data;
    float *l = (float *)job->l.data + system * job->l.ld;
    const int32_t j = ((const int32_t *)job->ordering.order.data)[p];
    const double pivot = egp_ic0_pivot(job, system, p, egp_diagonal_entry(&a, j),
                                       egp_ic0_sum(job, system, j, j), lane == 0);
    for (int64_t k = (int64_t)a.starts[j] + lane; k < a.starts[j + 1]; k += lanes) {
        const int32_t i = a.columns[k];
        if (place[i] > p) {
            const double reduced = egp_entry_value(&a, (int32_t)k) - egp_ic0_sum(job, system, i, j);
            l[k] = l[egp_find_entry(&a, i, j)] = egp_ic0_entry(reduced, pivot);
        }
    }
}

#endif
