/* Sparse matrices for the suites. Each lasts until the running case ends, and is in host memory
 * unless noted. sparse/csr.h has the entry lists and the checks in long double. */
#ifndef EIGENPORT_TOOLS_CHECK_SPARSE_SUPPORT_H
#define EIGENPORT_TOOLS_CHECK_SPARSE_SUPPORT_H

#include "check/case.h"

#include "sparse/problems.h"

static const egp_type real_types[] = {EGP_F32, EGP_F64};

/* ---- Building. Columns come sorted and distinct. ---- */

/* Takes over a matrix from sparse/csr.h, and converts it. */
egp_csr case_csr(egp_csr a, egp_type type);
/* From the entries of add_entry. Empties the list. */
egp_csr listed_csr(entry_list *list, egp_type type, int64_t rows, int64_t cols);
/* With a seed from the case's random numbers, where the recipe's is 0. */
sparse_problem case_problem(sparse_recipe recipe);
/* The matrix of that kind, with its other options left as they are by default. */
egp_csr generated_csr(sparse_kind kind, egp_type type, int64_t edge);

/* 0 to 2 × per_row entries in each row, in (−1, 1). */
egp_csr random_csr(egp_type type, int64_t rows, int64_t cols, int64_t per_row);
/* The same with a positive diagonal that dominates each row, so that A is positive definite if it
 * is symmetric. */
egp_csr dominant_csr(egp_type type, int64_t n, int64_t per_row, bool symmetric);
/* Constant diagonals, of which a zero one is not stored: a chain, or a multiple of I. */
egp_csr tridiagonal_csr(egp_type type, int64_t n, double below, double diagonal, double above);
/* Symmetric and dominant: a diagonal, with row and column `dense_row` full. */
egp_csr arrow_csr(egp_type type, int64_t n, int64_t dense_row);

/* ---- Copying ---- */

/* Exactly the same matrix, with shuffled columns, entries cut into duplicates, and stored zeros
 * anywhere. Two matrices of one pattern are scrambled alike after the same seed_random. */
egp_csr scrambled(egp_csr a);
/* A copy in ctx's memory; with `cpu`, one whose values may be changed through csr_values. */
egp_csr csr_to(egp_context *ctx, egp_csr a);
egp_view dense_of(egp_csr a);

/* A X, rounded once. */
egp_view product_of(egp_csr a, egp_view x);
egp_view random_columns(egp_type type, int64_t rows, int64_t cols);
egp_view constant_columns(egp_type type, int64_t rows, int64_t cols, double value);

/* ---- Plans ---- */

/* Destroys the plan, which may be null, when the case ends, and before its context. Returns it. */
egp_plan *case_plan(egp_plan *plan);

#endif
