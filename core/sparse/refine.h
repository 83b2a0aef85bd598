/* The outer loop of every method: iterate on A d = r, add d to x, and recompute r = b − A x. */
#ifndef EGP_SPARSE_REFINE_H
#define EGP_SPARSE_REFINE_H

#include "plan.h"

typedef enum egp_ending {
    EGP_UNDER_WAY,
    EGP_SOLVED,
    EGP_UNFIT_VALUES, /* for the method; a plan of their own would say why */
    EGP_BAD_B,
    EGP_BAD_GUESS,
    EGP_OUT_OF_RANGE,
    EGP_AT_PRECISION, /* rounding x alone may leave such a residual */
    EGP_OUT_OF_ITERATIONS,
    EGP_STALLED,
    EGP_GROWING,
    EGP_NOT_CURVED /* CG met p · A p <= 0 */
} egp_ending;

/* Where one system stands. */
typedef struct egp_standing {
    egp_ending ending;
    egp_method method;
    int64_t iterations;
    double residual, shift;
    int64_t bad_row; /* of b */
    bool resumed;    /* after a weaker attempt, whose iterations are counted */
} egp_standing;

/* Systems that iterate together; several only in ICCG. The views are in the backend's memory. */
typedef struct egp_group {
    egp_plan *plan;
    const egp_inverse *m;
    egp_view values; /* stand for those of the plan's hdc.rest: one column, or one for each */
    egp_view b, guess;
    egp_solve_options options; /* with the tolerance filled in */
    bool impatient;            /* something stronger can take over */
    egp_standing *standings;
} egp_group;

/* Brings each system that is under way to its ending. Returns X, in scratch. */
egp_view egp_refine(const egp_group *group);

/* ---- escalate.c ---- */

/* On the plan's own values, with the choices that it has now. */
egp_group egp_group_of(egp_plan *plan, egp_solve_options options, egp_view b, egp_view guess,
                       egp_standing *standings);
/* Whether a stronger attempt might help, and has iterations left. */
bool egp_deserves_more(const egp_standing *standing, egp_solve_options options);
/* Takes one system from x, where the attempt `tried` has left it, to its end. */
void egp_escalate(const egp_group *system, int tried, egp_view x);

/* ---- causes.c ---- */

/* Finds the systems that have stalled only because of rounding or underflow. */
void egp_explain_stalls(const egp_group *group, egp_view x, const double *b_squares);
void egp_fail_with_cause(egp_context *ctx, const egp_standing *s, double tolerance, egp_type type);

#endif
