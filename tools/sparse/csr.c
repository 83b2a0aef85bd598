#include "sparse/csr.h"

#include "cli.h"

#include <stdlib.h>
#include <string.h>

static void require_entries(double entries) {
    if (entries > EGP_MAX_EXTENT) {
        fail(EXIT_BAD_INPUT, "a sparse matrix may have at most %d entries", EGP_MAX_EXTENT);
    }
}

/* With room for the entries. starts[i + 1] comes as the length of row i, and leaves as its end. */
static egp_csr from_lengths(int64_t rows, int64_t cols, int32_t *starts) {
    int64_t entries = 0;
    for (int64_t i = 1; i <= rows; i++) {
        entries += starts[i];
        starts[i] = (int32_t)entries;
    }
    require_entries((double)entries);
    require_memory((double)entries * (sizeof(int32_t) + sizeof(double)), "the matrix");
    return (egp_csr){rows,
                     cols,
                     entries,
                     starts,
                     new_array(entries, sizeof(int32_t)),
                     new_array(entries, sizeof(double)),
                     EGP_F64,
                     EGP_HOST};
}

/* A counting sort uses each row's start as its cursor, and afterwards moves the starts back. */
static void append(egp_csr a, int32_t *starts, int32_t row, int32_t col, double value) {
    ((int32_t *)a.columns)[starts[row]] = col;
    ((double *)a.values)[starts[row]++] = value;
}

static void rewind_starts(int64_t rows, int32_t *starts) {
    for (int64_t i = rows; i > 0; i--) {
        starts[i] = starts[i - 1];
    }
    starts[0] = 0;
}

/* The first of low ... high − 1 with sorted[it] >= value, or else high. */
static int64_t lower_bound(const int32_t *sorted, int64_t low, int64_t high, int64_t value) {
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (sorted[middle] < value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int64_t find_entry(egp_csr a, int64_t i, int64_t j) {
    int64_t k = lower_bound(a.columns, a.starts[i], a.starts[i + 1], j);
    return k < a.starts[i + 1] && a.columns[k] == j ? k : -1;
}

int64_t row_of_entry(egp_csr a, int64_t k) {
    return lower_bound(a.starts, 0, a.rows, k + 1) - 1;
}

/* Its columns are sorted, and duplicates keep their order. */
static egp_csr transposed_csr(egp_csr a) {
    int32_t *starts = new_array(a.cols + 1, sizeof *starts);
    for (int64_t k = 0; k < a.entries; k++) {
        starts[a.columns[k] + 1]++;
    }
    egp_csr t = from_lengths(a.cols, a.rows, starts);
    for (int32_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            append(t, starts, a.columns[k], i, csr_value(a, k));
        }
    }
    rewind_starts(t.rows, starts);
    convert_csr(&t, a.type);
    return t;
}

void convert_csr(egp_csr *a, egp_type type) {
    a->values = converted(csr_values(*a), type).data;
    a->type = type;
}

void free_csr(egp_csr a) {
    free((void *)a.starts);
    free((void *)a.columns);
    free((void *)a.values);
}

/* ---- From entries in any order ---- */

void reserve_entries(entry_list *list, int64_t count) {
    require_entries((double)count);
    list->room = smaller(larger(count, 2 * list->count), EGP_MAX_EXTENT);
    struct listed_entry *grown = new_array(list->room, sizeof *grown);
    if (list->count > 0) {
        memcpy(grown, list->entries, (size_t)list->count * sizeof *grown);
    }
    free(list->entries);
    list->entries = grown;
}

/* The least step from one column of a row to the next, or 1. */
static int32_t least_step(egp_csr a) {
    int32_t least = 1;
#pragma omp parallel for reduction(min : least) if (a.entries > PARALLEL_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i] + 1; k < a.starts[i + 1]; k++) {
            least = (int32_t)smaller(least, a.columns[k] - a.columns[k - 1]);
        }
    }
    return least;
}

static void sum_duplicates(egp_csr *a) {
    int32_t *starts = (int32_t *)a->starts;
    int32_t *columns = (int32_t *)a->columns;
    double *values = (double *)a->values;
    int32_t kept = 0;
    for (int64_t i = 0, k = 0; i < a->rows; i++) {
        for (; k < starts[i + 1]; k++) {
            if (kept > starts[i] && columns[kept - 1] == columns[k]) {
                values[kept - 1] += values[k];
            } else {
                columns[kept] = columns[k];
                values[kept++] = values[k];
            }
        }
        starts[i + 1] = kept;
    }
    a->entries = kept;
}

static egp_csr sort_by_row(const entry_list *list, int64_t rows, int64_t cols) {
    int32_t *starts = new_array(rows + 1, sizeof *starts);
    for (int64_t k = 0; k < list->count; k++) {
        struct listed_entry e = list->entries[k];
        starts[e.row + 1]++;
        if (list->mirror != 0 && e.row != e.col) {
            starts[e.col + 1]++;
        }
    }
    egp_csr a = from_lengths(rows, cols, starts);
    for (int64_t k = 0; k < list->count; k++) {
        struct listed_entry e = list->entries[k];
        append(a, starts, e.row, e.col, e.value);
        if (list->mirror != 0 && e.row != e.col) {
            append(a, starts, e.col, e.row, list->mirror * e.value);
        }
    }
    rewind_starts(rows, starts);
    return a;
}

/* Entries that were listed by rows or by columns need no more than the first sort. */
egp_csr csr_from_entries(entry_list *list, int64_t rows, int64_t cols) {
    egp_csr a = sort_by_row(list, rows, cols);
    free(list->entries);
    *list = (entry_list){};
    int32_t step = least_step(a);
    for (int turn = 0; step < 0 && turn < 2; turn++) {
        egp_csr turned = transposed_csr(a);
        free_csr(a);
        a = turned;
    }
    if (step <= 0) {
        sum_duplicates(&a);
    }
    return a;
}

/* ---- Row by row ---- */

egp_csr csr_from_rows(int64_t rows, int64_t cols, row_maker *make, const void *data) {
    enum { THREADS_FROM_ROWS = 1 << 13 };
    int32_t *starts = new_array(rows + 1, sizeof *starts);
#pragma omp parallel for schedule(dynamic, 1024) if (rows > THREADS_FROM_ROWS)
    for (int64_t i = 0; i < rows; i++) {
        starts[i + 1] = (int32_t)make(data, i, nullptr, nullptr);
    }
    egp_csr a = from_lengths(rows, cols, starts);
#pragma omp parallel for schedule(dynamic, 1024) if (rows > THREADS_FROM_ROWS)
    for (int64_t i = 0; i < rows; i++) {
        make(data, i, (int32_t *)a.columns + starts[i], (double *)a.values + starts[i]);
    }
    return a;
}

/* ---- Checks ---- */

long double row_product(egp_csr a, int64_t i, egp_view x, int64_t j) {
    long double sum = 0;
    for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
        double value = csr_value(a, k);
        if (value != 0) {
            sum += (long double)value * creal(element(x, a.columns[k], j));
        }
    }
    return sum;
}

void multiply_csr(egp_csr a, egp_view x, egp_view y) {
    for (int64_t j = 0; j < x.cols; j++) {
#pragma omp parallel for if (a.entries > PARALLEL_FROM)
        for (int64_t i = 0; i < a.rows; i++) {
            set_element(y, i, j, (double)row_product(a, i, x, j));
        }
    }
}

double true_residual(egp_csr a, egp_view b, egp_view x) {
    double worst = 0;
    for (int64_t j = 0; j < x.cols; j++) {
        long double r_squares = 0;
        long double b_squares = 0;
#pragma omp parallel for reduction(+ : r_squares, b_squares) if (a.entries > PARALLEL_FROM)
        for (int64_t i = 0; i < a.rows; i++) {
            long double wanted = creal(element(b, i, j));
            long double r = wanted - row_product(a, i, x, j);
            r_squares += r * r;
            b_squares += wanted * wanted;
        }
        worst = worse(worst, r_squares == 0 ? 0 : (double)sqrtl(r_squares / b_squares));
    }
    return worst;
}
