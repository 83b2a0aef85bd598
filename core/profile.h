/* Calls and time per stage and per operator. Times come from stamps in the backend's queues, so
 * measuring does not stall them. */
#ifndef EGP_PROFILE_H
#define EGP_PROFILE_H

#include <eigenport/backend.h>

typedef enum egp_stage {
    EGP_STAGE_LOAD,
    EGP_STAGE_CHOLESKY,
    EGP_STAGE_STANDARD_FORM,
    EGP_STAGE_SMALL_EIG,
    EGP_STAGE_TRIDIAGONALIZE,
    EGP_STAGE_BAND,
    EGP_STAGE_CHASE,
    EGP_STAGE_DIVIDE_CONQUER,
    EGP_STAGE_CHASE_BACK,
    EGP_STAGE_BACK_TRANSFORM,
    EGP_STAGE_BACK_SUBSTITUTE,
    EGP_STAGE_STORE,
    EGP_STAGE_ANALYSE,
    EGP_STAGE_FACTOR,
    EGP_STAGE_ITERATE,
    EGP_STAGE_COUNT
} egp_stage;

typedef struct egp_profile {
    egp_timing stages[EGP_STAGE_COUNT], operators[EGP_OPERATOR_COUNT];
    bool timed;
    egp_timing *stage;      /* the open one, or null */
    struct egp_span *spans; /* stamped but not yet read; span i owns slots 2i and 2i + 1 */
    size_t count, capacity;
    size_t innermost; /* one past the index of the innermost open span */
} egp_profile;

/* Spans nest. One that is closed with `counts` false leaves no trace. */
void egp_open_span(egp_context *ctx, egp_timing *timing);
void egp_close_span(egp_context *ctx, egp_timing *timing, bool counts);

/* Adds the part's calls, and that share of its time. */
void egp_add_profile(egp_profile *total, const egp_profile *part, double share);

/* Ends the open stage, if any, and starts this one. */
void egp_begin_stage(egp_context *ctx, egp_stage stage);
/* At the end of a call: ends the open stage, and reads all stamps. */
void egp_finish_profile(egp_context *ctx);

#endif
