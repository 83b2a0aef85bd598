/* A plan, and what its public calls share. */
#ifndef EGP_SPARSE_PLAN_H
#define EGP_SPARSE_PLAN_H

#include "preconditioner.h"

typedef enum egp_plan_kind { EGP_PRODUCT_PLAN, EGP_TRIANGULAR_PLAN, EGP_SOLVE_PLAN } egp_plan_kind;

struct egp_plan {
    egp_context *ctx;
    egp_plan_kind kind;
    egp_sparse a;
    bool usable; /* its last values were good */
    egp_product product;
    bool has_product;

    egp_triangular triangular;
    bool unit_diagonal;

    egp_plan_options given;
    bool is_narrow;      /* a long band, of which an exact LU is cheap */
    int attempt;         /* the egp_attempt in use */
    egp_inverse inverse; /* its options are those that run */
};

/* ---- plan.c ---- */

/* As egp_plan_solve, egp_set_values and egp_destroy_plan, inside a call and without their checks.
 * The new plan has loaded A, and no more. */
egp_plan *egp_new_plan(egp_context *ctx, egp_plan_kind kind, egp_csr a);
void egp_reload_plan(egp_plan *plan, egp_view values);
void egp_free_plan(egp_plan *plan);

/* The view itself if it is in the backend's memory, else a copy in scratch. */
egp_view egp_within_reach(egp_context *ctx, egp_view a);

/* ---- defaults.c ---- */

/* Sets a solve plan up for its values, with the cheapest choices that suit them. */
void egp_choose(egp_plan *plan);
/* Of iterations. It is lower for one who is `impatient`, as a stronger choice can take over. */
int64_t egp_default_limit(egp_method method, int64_t n, bool impatient);
/* Whether the caller left open a choice that is stronger than the one in use. */
bool egp_can_strengthen(egp_plan *plan);
/* Sets that choice up. After false the plan may be unusable, until it falls back. */
bool egp_strengthen(egp_plan *plan);
void egp_fall_back(egp_plan *plan, int attempt);

/* ---- arguments.c: `call` is the public function, for messages ---- */

void egp_check_plan_options(egp_context *ctx, egp_plan_options options);
void egp_check_solve_options(egp_context *ctx, const char *call, egp_solve_options options,
                             int64_t systems);
void egp_check_plan(const egp_plan *plan, const char *call, egp_plan_kind kind);
/* One matrix of the plan's type and that shape. */
void egp_check_operand(const egp_plan *plan, const char *call, const char *name, egp_view a,
                       int64_t rows, int64_t cols);
/* Asks the backend whether it is where its view says, which takes about as long as a launch. */
void egp_check_memory(egp_context *ctx, const char *call, const char *name, egp_view a);
/* They do not overlap, unless they are the same view and `may_be_same`. */
void egp_check_apart(egp_context *ctx, const char *call, const char *names, egp_view input,
                     egp_view output, bool may_be_same);

#endif
