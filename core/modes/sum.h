/* Sums of two sparse matrices, such as K + σ M. */
#ifndef EGP_MODES_SUM_H
#define EGP_MODES_SUM_H

#include "sparse/storage.h"

/* weight · (scale · matrix), on the host. The product of the two numbers could overflow. */
typedef struct egp_term {
    egp_csr matrix;
    double scale, weight;
} egp_term;

typedef struct egp_terms {
    egp_term first, second;
} egp_terms;

/* The sum's pattern, on the host, with no values. */
egp_csr egp_pattern_of(egp_context *ctx, egp_pool *pool, egp_terms terms);

/* A sum in the backend's memory. */
typedef struct egp_sum {
    egp_csr host;
    egp_sparse sparse;
    egp_product product;
    egp_pool pool;
} egp_sum;

/* Later calls must bring the same matrices, with any weights. */
void egp_form_sum(egp_context *ctx, egp_sum *sum, egp_type type, egp_terms terms);
void egp_free_sum(egp_context *ctx, egp_sum *sum);

#endif
