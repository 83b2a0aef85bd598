/* Sparse matrices in the formats that the operators take. Each structure starts zeroed, owns its
 * memory through its pools, and is given back by its egp_free_ function, built or not. All of
 * these run inside a call, and do nothing once it has failed. */
#ifndef EGP_SPARSE_STORAGE_H
#define EGP_SPARSE_STORAGE_H

#include "pool.h"
#include "sharing.h"

#include <stdlib.h>

static inline egp_view egp_starts_of(egp_csr a) {
    return egp_column_of(a.memory, EGP_I32, a.rows + 1, a.starts);
}

static inline egp_view egp_columns_of(egp_csr a) {
    return egp_column_of(a.memory, EGP_I32, a.entries, a.columns);
}

static inline egp_view egp_values_of(egp_csr a) {
    return egp_column_of(a.memory, a.type, a.entries, a.values);
}

/* Turns counts in starts[1 ... n] into starts, and returns the total. */
static inline int64_t egp_accumulate(int32_t *starts, int64_t n) {
    starts[0] = 0;
    for (int64_t i = 0; i < n; i++) {
        starts[i + 1] += starts[i];
    }
    return starts[n];
}

static inline int egp_compare_indices(const void *left, const void *right) {
    const int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static inline void egp_sort_indices(int32_t *indices, int64_t count) {
    qsort(indices, (size_t)count, sizeof *indices, egp_compare_indices);
}

/* ---- pattern.c: all on the host ---- */

/* Fails unless the indices are well formed. Returns whether the columns are sorted and distinct. */
bool egp_check_pattern(egp_context *ctx, const char *name, egp_csr a);
/* The pattern with such columns. slots[k] becomes the new index of entry k. */
egp_csr egp_sort_pattern(egp_context *ctx, egp_pool *pool, egp_csr a, int32_t *slots);
/* Row i has its own entries, and then those of column i. */
egp_csr egp_join_transpose(egp_context *ctx, egp_pool *pool, egp_csr a);

/* ---- matrix.c: the caller's CSR, checked and made regular ---- */

typedef struct egp_sparse {
    const char *name; /* for messages */
    egp_csr csr;      /* in the backend's memory, with sorted, distinct columns */
    egp_view diagonal;
    int32_t flaws[EGP_FLAW_COUNT]; /* the first row with each, or −1 */

    int64_t given_entries;
    int32_t *slots; /* where each given entry goes in csr; null if nothing moves */
    egp_csr host;   /* what is known of csr on the host during this call */
    egp_pool pool, host_pool;
} egp_sparse;

/* Fails on malformed or complex input, and on NaN or Inf. */
void egp_load_sparse(egp_context *ctx, egp_sparse *a, const char *name, egp_csr given);
/* `values` is one column in the given order, in any memory. Fails on NaN or Inf. */
void egp_reload_sparse(egp_context *ctx, egp_sparse *a, egp_view values);
/* Columns of values in the given order, in any memory, to columns in the order of a->csr. */
void egp_arrange_values(egp_context *ctx, const egp_sparse *a, egp_view given, egp_view values);
/* a->csr in host memory, perhaps the caller's own arrays; without `values` those may be null.
 * Every public call that loads or uses a matrix ends with egp_forget_host. */
egp_csr egp_on_host(egp_context *ctx, egp_sparse *a, bool values);
void egp_forget_host(egp_context *ctx, egp_sparse *a);
/* Stores a zero at every missing (j, i). Call it before anything is built on the matrix. */
void egp_mirror_pattern(egp_context *ctx, egp_sparse *a);
/* Fails with `status` if the matrix has the flaw: "A is not symmetric: ..., and `consequence`". */
void egp_refuse_flaw(egp_context *ctx, egp_sparse *a, egp_flaw flaw, egp_status status,
                     const char *consequence);
void egp_free_sparse(egp_context *ctx, egp_sparse *a);

/* ---- hdc.c: for spmv, residual and jacobi ---- */

typedef struct egp_product {
    egp_hdc hdc;
    int64_t diagonal_entries;
    bool shares_diagonals;
    egp_view diagonal_sources, rest_sources;
    egp_pool pool;
} egp_product;

/* Without `diagonals` it makes no second copy of the matrix, and reads only the row starts. */
void egp_build_product(egp_context *ctx, egp_product *product, egp_sparse *a, bool diagonals);
/* After egp_reload_sparse. */
void egp_refill_product(egp_context *ctx, egp_product *product, egp_sparse *a);
void egp_free_product(egp_context *ctx, egp_product *product);

/* tiles.c: cuts hdc->rest, whose row starts are `starts` on the host. Band b, of EGP_BAND_ROWS
 * rows, has the diagonals band_starts[b] ... band_starts[b + 1] − 1; null is none. */
enum { EGP_BAND_ROWS = 1024 };
void egp_cut_tiles(egp_context *ctx, egp_pool *pool, const int32_t *starts,
                   const int32_t *band_starts, egp_hdc *hdc);

/* ---- hec.c: triangles in the order of their levels, for sptrsv ---- */

typedef struct egp_triangular {
    egp_hec hec;
    egp_view entry_sources, diagonal_sources;
    egp_pool pool;
} egp_triangular;

static inline int64_t egp_group_count(egp_sliced pattern) {
    return egp_max(pattern.groups.rows - 1, 0);
}

void egp_build_triangular(egp_context *ctx, egp_triangular *t, egp_sparse *a, egp_triangle triangle,
                          bool unit_diagonal);
/* After egp_reload_sparse. */
void egp_refill_triangular(egp_context *ctx, egp_triangular *t, const egp_sparse *a);
void egp_free_triangular(egp_context *ctx, egp_triangular *t);

typedef struct egp_lu {
    egp_triangular lower, upper;
    /* On the host, if its threads would gain by sharing the levels of L: their rows. */
    const int32_t *level_starts, *level_order;
} egp_lu;

/* `factors` is a host pattern with sorted columns: a unit L below the diagonal, and U on and above
 * it. `resident` is the same in the backend's memory, or null. Its row i takes row source[i] of a
 * right-hand side, and its unknown i goes to row target[i] of the solution, or nowhere if that is
 * −1. null is the identity. */
void egp_analyse_lu(egp_context *ctx, egp_lu *lu, egp_csr factors, const egp_csr *resident,
                    const int32_t *source, const int32_t *target);
/* Values for that pattern, in any memory. */
void egp_fill_lu(egp_context *ctx, egp_lu *lu, egp_view values);
/* Z = U⁻¹ L⁻¹ R for two sweeps, of ILU or of IC. Z may be R. */
void egp_apply_factors(egp_context *ctx, const egp_hec *lower, const egp_hec *upper, egp_view r,
                       egp_view z);
void egp_free_lu(egp_context *ctx, egp_lu *lu);

/* ---- cpjds.c: the multicolour order and IC(0), for iccg and sptrsv ---- */

typedef struct egp_coloured {
    egp_ordering ordering;
    int64_t colours;
    int32_t *colour_starts; /* on the host: the first place of each */
    egp_sliced lower, upper;
    egp_view lower_sources, upper_sources;
    egp_pool pool;
} egp_coloured;

/* Needs a mirrored pattern. With `keeps_order`, the colours are the levels of A's lower triangle.
 */
void egp_build_coloured(egp_context *ctx, egp_coloured *coloured, egp_sparse *a, bool keeps_order);
void egp_free_coloured(egp_context *ctx, egp_coloured *coloured);

/* Room for that many systems, from the pool, or from scratch if it is null. Without `with_matrix`
 * it holds the factors alone, which is all that egp_apply_factors needs. */
egp_cpjds egp_take_cpjds(egp_context *ctx, egp_pool *pool, const egp_coloured *coloured,
                         egp_type type, int64_t systems, bool with_matrix);
/* Fills `ic` from the columns of `values`, in the order of a->csr, with their `diagonals` as survey
 * gives them. The host's shifts[j] is on entry the first to try, and on return the one that worked,
 * or NaN if none did, which shows that the matrix is not positive definite. NaN on entry marks a
 * system that is not worth a second try. */
void egp_factor_ic(egp_context *ctx, const egp_coloured *coloured, const egp_sparse *a,
                   egp_view values, egp_view diagonals, double *shifts, const egp_cpjds *ic);

#endif
