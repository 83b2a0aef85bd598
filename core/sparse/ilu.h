/* Incomplete LU factors, computed on the host in double precision. */
#ifndef EGP_SPARSE_ILU_H
#define EGP_SPARSE_ILU_H

#include "storage.h"

#include "scalar/entries.h"

/* With fill, such a row is eliminated last, since every row that met it would take on its length.
 */
static inline bool egp_is_dense_row(egp_csr a, int64_t i) {
    return (a.starts[i + 1] - a.starts[i] - 50) * a.rows > 10 * a.entries;
}

/* ---- schwarz.c: square blocks cut from A, as one block-diagonal pattern on the host ---- */

typedef struct egp_stack {
    egp_csr pattern;                /* with sorted columns, and A's type */
    const int32_t *origins;         /* each entry's index in A, or −1 for fill */
    const int32_t *source, *target; /* as egp_analyse_lu takes them */
} egp_stack;

/* A block for each of `parts` subdomains, grown by `overlap` layers of neighbours. Unless `pivots`
 * is null, row pivots[j] of A stands in for row j. */
egp_stack egp_stack_blocks(egp_context *ctx, egp_pool *pool, egp_csr a, const int32_t *pivots,
                           int parts, int overlap);

/* ---- partition.c ---- */

/* The subdomain of each row of the host's A. Some subdomains may be empty. */
int32_t *egp_partition_rows(egp_context *ctx, egp_pool *pool, egp_csr a, int parts);

/* ---- matching.c ---- */

/* With |A(i, j)| row_scales[i] column_scales[j] <= 1, and = 1 where i = pivots[j]. */
typedef struct egp_matching {
    int32_t *pivots;
    double *row_scales, *column_scales;
} egp_matching;

/* The rows that put the largest product on the diagonal of the host's A. Without `exchanges` it
 * only scales, and `pivots` is null. */
egp_matching egp_match_rows(egp_context *ctx, egp_pool *pool, egp_csr a, bool exchanges);

/* ---- fill.c: factors whose pattern grows ---- */

/* Adds the diagonal and the fill of ILU(level) to the pattern. */
void egp_add_fill(egp_context *ctx, egp_pool *pool, egp_stack *stack, int level);
/* ILUT: replaces the pattern by that of the factors, and returns their values. */
double *egp_factor_by_threshold(egp_context *ctx, egp_pool *pool, egp_stack *stack, egp_csr a,
                                egp_matching matching, egp_plan_options options);

/* ---- ilu.c ---- */

typedef struct egp_ilu {
    egp_lu lu;
    int64_t entries; /* of lu */
    egp_stack stack; /* what ILU(k) keeps for new values; no rows if it is A's own pattern */
    egp_pool pool;
} egp_ilu;

/* The work that depends on the pattern alone, and then that for each set of values. */
void egp_analyse_ilu(egp_context *ctx, egp_ilu *ilu, egp_sparse *a, egp_plan_options options);
void egp_factor_ilu(egp_context *ctx, egp_ilu *ilu, egp_sparse *a, egp_plan_options options,
                    bool exchanges_rows);
void egp_free_ilu(egp_context *ctx, egp_ilu *ilu);

#endif
