/* Sparse matrices in host memory, for the command and the tests. A matrix that is made here owns
 * its three arrays. Whatever finds no memory, or passes 2³⁰ entries, ends the program. */
#ifndef EIGENPORT_TOOLS_CSR_H
#define EIGENPORT_TOOLS_CSR_H

#include "element.h"

/* One column, which may be written through. */
static inline egp_view csr_values(egp_csr a) {
    return (a.memory == EGP_HOST ? egp_host_matrix : egp_device_matrix)(
        a.type, a.entries, 1, a.values, larger(a.entries, 1));
}

static inline double csr_value(egp_csr a, int64_t k) {
    return a.type == EGP_F32 ? ((const float *)a.values)[k] : ((const double *)a.values)[k];
}

/* The largest sum of a row's magnitudes, which bounds a symmetric matrix's 2-norm. */
static inline double csr_norm(egp_csr a) {
    double largest = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        double sum = 0;
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            sum += fabs(csr_value(a, k));
        }
        largest = worse(largest, sum);
    }
    return largest;
}

/* The index of the entry (i, j) in a matrix with sorted columns, or −1. */
int64_t find_entry(egp_csr a, int64_t i, int64_t j);
int64_t row_of_entry(egp_csr a, int64_t k);
/* Gives the matrix values of that type in place of its own. */
void convert_csr(egp_csr *a, egp_type type);
void free_csr(egp_csr a);

/* ---- From entries in any order ---- */

/* A zeroed list is empty. */
typedef struct entry_list {
    struct listed_entry {
        int32_t row, col;
        double value;
    } *entries;
    int64_t count, room;
    double mirror; /* unless 0, each A(i, j) off the diagonal also gives A(j, i) = mirror A(i, j) */
} entry_list;

/* Makes room for that many in all. */
void reserve_entries(entry_list *list, int64_t count);

static inline void add_entry(entry_list *list, int64_t row, int64_t col, double value) {
    if (list->count == list->room) {
        reserve_entries(list, list->count + 1);
    }
    list->entries[list->count++] = (struct listed_entry){(int32_t)row, (int32_t)col, value};
}

/* EGP_F64, with sorted columns, duplicates summed and zeros kept. Empties the list. */
egp_csr csr_from_entries(entry_list *list, int64_t rows, int64_t cols);

/* ---- Row by row, in parallel ---- */

/* Returns the length of row i, and writes the row unless `columns` is null. */
typedef int64_t row_maker(const void *data, int64_t i, int32_t *columns, double *values);
/* EGP_F64. */
egp_csr csr_from_rows(int64_t rows, int64_t cols, row_maker *make, const void *data);

/* ---- Checks in long double that use nothing of the library. Views are on the host. ---- */

/* (A X)(i, j), to which a stored zero adds nothing. */
long double row_product(egp_csr a, int64_t i, egp_view x, int64_t j);
/* Y = A X, rounded once. */
void multiply_csr(egp_csr a, egp_view x, egp_view y);
/* The worst ‖b − A x‖ / ‖b‖ over the columns, where 0/0 is 0 and NaN is +Inf. */
double true_residual(egp_csr a, egp_view b, egp_view x);

#endif
