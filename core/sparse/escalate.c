/* One system, with ever stronger attempts. */
#include "refine.h"

#include "iteration.h"

egp_group egp_group_of(egp_plan *plan, egp_solve_options options, egp_view b, egp_view guess,
                       egp_standing *standings) {
    return (egp_group){.plan = plan,
                       .m = &plan->inverse,
                       .values = egp_values_of(plan->product.hdc.rest),
                       .b = b,
                       .guess = guess,
                       .options = options,
                       .impatient = egp_can_strengthen(plan),
                       .standings = standings};
}

bool egp_deserves_more(const egp_standing *s, egp_solve_options options) {
    const bool has_time = options.max_iterations == 0 || s->iterations < options.max_iterations;
    return has_time && (s->ending == EGP_OUT_OF_ITERATIONS || s->ending == EGP_STALLED ||
                        s->ending == EGP_GROWING || s->ending == EGP_NOT_CURVED);
}

/* Starts afresh with the plan as it is now. x and the standing keep the better of two results. */
static void try_again(const egp_group *system, egp_view x) {
    egp_plan *plan = system->plan;
    egp_context *ctx = plan->ctx;
    egp_standing *standing = system->standings;
    const egp_mark mark = egp_mark_scratch(ctx);
    egp_standing again = {.iterations = standing->iterations,
                          .shift = plan->inverse.shift,
                          .resumed = standing->ending != EGP_UNFIT_VALUES};
    const egp_group group = egp_group_of(plan, system->options, system->b, system->guess, &again);
    egp_begin_stage(ctx, EGP_STAGE_ITERATE);
    const egp_view found = egp_refine(&group);
    if (standing->ending != EGP_NOT_CURVED && standing->residual < again.residual) {
        standing->iterations = again.iterations;
    } else {
        egp_copy_vectors(ctx, found, x);
        *standing = again;
    }
    egp_release(ctx, mark);
}

void egp_escalate(const egp_group *system, int tried, egp_view x) {
    if (system->standings->ending == EGP_UNFIT_VALUES || system->plan->attempt != tried) {
        try_again(system, x);
    }
    while (egp_deserves_more(system->standings, system->options) && egp_strengthen(system->plan)) {
        try_again(system, x);
    }
}
