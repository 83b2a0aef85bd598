/* Sparse Cholesky on the host, in double precision: P A Pᵀ = L Lᵀ. */
#ifndef EGP_MODES_FACTOR_H
#define EGP_MODES_FACTOR_H

#include "sum.h"

/* The most columns of a panel of L, and the right-hand sides that are solved for together. */
enum { EGP_LANES = 8 };

/* ---- elimination.c: the order, and where L has entries. `a` is a symmetric pattern. ---- */

typedef struct egp_elimination {
    int32_t *order, *place;  /* P, and its inverse */
    int32_t *parent, *below; /* each column's in the elimination tree, and its entries below */
    double entries, flops;   /* of L */
    bool fits;               /* in memory */
} egp_elimination;

/* Neighbouring columns of L, stored by rows: the diagonal block, with the reciprocals on its
 * diagonal, and then the `height` rows below it that have entries. */
typedef struct egp_panel {
    int32_t first, width, height;
    int32_t *rows;
    double *values;
} egp_panel;

typedef struct egp_sparse_factor {
    int64_t n;
    egp_elimination elimination;
    int32_t panel_count, *panel_of; /* each column */
    egp_panel *panels;
    void *work; /* twice n × EGP_LANES, by rows */
    egp_pool pool;
} egp_sparse_factor;

/* Approximate minimum degree, which is quick. */
void egp_order_by_degree(egp_context *ctx, egp_sparse_factor *f, egp_csr a);
/* Then nested dissection takes over, if it saves flops, as it does on large meshes. */
void egp_order_by_dissection(egp_context *ctx, egp_sparse_factor *f, egp_csr a);
void egp_lay_out_panels(egp_context *ctx, egp_sparse_factor *f, egp_csr a);

/* ---- factor.c ---- */

/* Returns whether the sum is positive definite. Its entries lie within the pattern. */
bool egp_factor_sum(egp_context *ctx, const egp_sparse_factor *f, egp_terms terms);

/* X = L⁻¹ P B; X = Pᵀ L⁻ᵀ B; X = A⁻¹ B; and X = L⁻¹ P M Pᵀ L⁻ᵀ B. */
typedef enum egp_sweeps { EGP_FORWARD, EGP_BACKWARD, EGP_INVERSE, EGP_STANDARD_FORM } egp_sweeps;

/* B and X are in the backend's memory, and may be the same. Only the last form needs M, whose
 * weight it leaves out. */
void egp_solve_with_factor(egp_context *ctx, const egp_sparse_factor *f, egp_sweeps sweeps,
                           const egp_term *m, egp_view b, egp_view x);

#endif
