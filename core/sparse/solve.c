/* egp_solve and egp_solve_many: puts systems in groups, and tells the caller how each has ended. */
#include "refine.h"

#include "iteration.h"

#include <math.h>

/* A group takes at most this share of the memory, and so many systems for each CPU thread. */
enum { MEMORY_SHARE = 12, SYSTEMS_A_THREAD = 8, LARGEST_GROUP = 1 << 14 };

typedef struct job {
    egp_plan *plan;
    egp_view values, b, x; /* the caller's; values may be absent */
    egp_solve_options options;
    egp_solve_result *results;
    int64_t finished;
    egp_plan *guest;     /* for values that are solved one system at a time */
    egp_failure failure; /* the first */
} job;

/* ---- Results ---- */

/* Ends the next system. `failure` is that of its set-up, if any. */
static void finish_system(job *work, const egp_standing *standing, egp_failure *failure) {
    egp_context *ctx = work->plan->ctx;
    if (!egp_running(ctx)) {
        return;
    }
    if (failure->status == EGP_OK && standing->ending != EGP_SOLVED) {
        egp_fail_with_cause(ctx, standing, work->options.tolerance, work->x.type);
        egp_recover(ctx, failure);
    }
    if (failure->status != EGP_OK && work->failure.status == EGP_OK) {
        if (work->x.cols > 1) {
            egp_fail(ctx, failure->status, "system %" PRId64 ": %s", work->finished,
                     failure->message);
            egp_recover(ctx, &work->failure);
        } else {
            work->failure = *failure;
        }
    }
    if (work->results) {
        work->results[work->finished] = (egp_solve_result){failure->status, standing->iterations,
                                                           standing->residual, standing->shift};
    }
    work->finished++;
}

/* ---- Matrices of the systems' own ---- */

/* Columns of the caller's values, as the plan's matrix has them. */
static egp_view arranged_values(const job *work, int64_t first, int64_t count) {
    egp_context *ctx = work->plan->ctx;
    const egp_sparse *a = &work->plan->a;
    const egp_view given = egp_columns(work->values, first, count);
    if (!a->slots) {
        return egp_within_reach(ctx, given);
    }
    const egp_view values = egp_scratch(ctx, given.type, a->csr.entries, count);
    egp_arrange_values(ctx, a, given, values);
    return values;
}

/* A second plan, set up for the next system; null with the reason in *failure if that fails. */
static egp_plan *host_guest(job *work, egp_failure *failure) {
    egp_plan *plan = work->plan;
    egp_context *ctx = plan->ctx;
    if (!work->guest) {
        work->guest = egp_new_plan(ctx, EGP_SOLVE_PLAN, plan->a.csr);
    }
    if (egp_running(ctx)) {
        const egp_mark mark = egp_mark_scratch(ctx);
        work->guest->given = plan->given;
        egp_reload_plan(work->guest, arranged_values(work, work->finished, 1));
        egp_release(ctx, mark);
    }
    return egp_recover(ctx, failure) || !egp_running(ctx) ? nullptr : work->guest;
}

/* Factors the group's matrices together, and marks those that do not suit ICCG. */
static void factor_together(const job *work, egp_group *group, egp_inverse *m) {
    egp_plan *plan = work->plan;
    egp_context *ctx = plan->ctx;
    const egp_csr a = plan->a.csr;
    const int64_t count = group->b.cols;
    egp_begin_stage(ctx, EGP_STAGE_FACTOR);
    *m = plan->inverse;
    m->ic = egp_take_cpjds(ctx, nullptr, &m->coloured, a.type, count, true);
    group->m = m;
    group->values = arranged_values(work, work->finished, count);

    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view diagonals = egp_scratch(ctx, a.type, a.rows, count);
    const egp_view flaws = egp_scratch(ctx, EGP_I32, EGP_FLAW_COUNT, count);
    double *shifts = egp_host_scratch(ctx, EGP_F64, count, 1).data;
    egp_survey(ctx, &a, group->values, diagonals, flaws);
    const int32_t *found = egp_download(ctx, flaws);
    for (int64_t j = 0; found && j < count; j++, found += EGP_FLAW_COUNT) {
        shifts[j] = found[EGP_FLAW_NOT_FINITE] < 0 && egp_looks_definite(found) ? 0 : NAN;
    }
    egp_factor_ic(ctx, &m->coloured, &plan->a, group->values, diagonals, shifts, &m->ic);
    for (int64_t j = 0; egp_running(ctx) && j < count; j++) {
        group->standings[j].ending = isnan(shifts[j]) ? EGP_UNFIT_VALUES : EGP_UNDER_WAY;
        group->standings[j].shift = isnan(shifts[j]) ? 0 : shifts[j];
    }
    egp_release(ctx, mark);
}

/* ---- Groups ---- */

static int64_t group_size(const job *work) {
    const egp_plan *plan = work->plan;
    const egp_device_info *device = &plan->ctx->backend.info;
    if (!egp_is_iccg(plan->inverse.options) || work->x.cols == 1) {
        return 1;
    }
    const egp_coloured *c = &plan->inverse.coloured;
    const int64_t entries = plan->a.csr.entries + c->lower_sources.rows + c->upper_sources.rows;
    const size_t each = egp_bytes(work->x.type, work->x.rows, EGP_ICCG_VECTORS + 10) +
                        egp_bytes(work->x.type, entries, egp_is_present(work->values) ? 2 : 0);
    const size_t limit = plan->ctx->memory_limit, share = device->memory_bytes / MEMORY_SHARE;
    /* An arena that grows by doubling may hold four times what is asked of it. */
    const size_t room = limit && limit / 4 < share ? limit / 4 : share;
    const int64_t most =
        device->memory == EGP_HOST ? SYSTEMS_A_THREAD * device->compute_units : LARGEST_GROUP;
    const int64_t fit = egp_max(egp_min((int64_t)(room / each), most), 1);
    return egp_ceil_div(work->x.cols, egp_ceil_div(work->x.cols, fit));
}

static egp_view right_sides(const job *work, int64_t count) {
    egp_context *ctx = work->plan->ctx;
    const egp_view given = work->b;
    if (given.cols > 1 || count == 1) {
        return egp_within_reach(ctx,
                                egp_columns(given, given.cols > 1 ? work->finished : 0, count));
    }
    const egp_view b = egp_aligned_scratch(ctx, given.type, given.rows, count);
    egp_transfer(ctx, given, egp_columns(b, 0, 1));
    for (int64_t done = 1; done < count; done *= 2) {
        const int64_t more = egp_min(done, count - done);
        egp_copy_vectors(ctx, egp_columns(b, 0, more), egp_columns(b, done, more));
    }
    return b;
}

/* The group's first attempt. Without ICCG, a system with values of its own is left to settle. */
static egp_view attempt_together(const job *work, egp_view b, egp_view guess,
                                 egp_standing *standings) {
    egp_plan *plan = work->plan;
    egp_group group = egp_group_of(plan, work->options, b, guess, standings);
    egp_inverse own;
    if (egp_is_present(work->values) && !egp_is_iccg(plan->inverse.options)) {
        const egp_view x = egp_scratch(plan->ctx, b.type, b.rows, 1);
        *standings = (egp_standing){.ending = EGP_UNFIT_VALUES, .residual = NAN};
        if (egp_is_present(guess)) {
            egp_copy_vectors(plan->ctx, guess, x);
        } else {
            egp_clear_vectors(plan->ctx, x);
        }
        return x;
    }
    if (egp_is_present(work->values)) {
        factor_together(work, &group, &own);
    }
    egp_begin_stage(plan->ctx, EGP_STAGE_ITERATE);
    return egp_refine(&group);
}

/* Takes the next system from where its group left it, at `attempt`, to its end. */
static void settle(job *work, int attempt, egp_view b, egp_view guess, egp_view x,
                   egp_standing *standing) {
    egp_failure failure;
    failure.status = EGP_OK;
    if (standing->ending == EGP_UNFIT_VALUES ||
        (egp_deserves_more(standing, work->options) && egp_can_strengthen(work->plan))) {
        const int before = work->plan->attempt;
        egp_plan *plan = egp_is_present(work->values) ? host_guest(work, &failure) : work->plan;
        if (plan) {
            const egp_group system = egp_group_of(plan, work->options, b, guess, standing);
            egp_escalate(&system, attempt, x);
        }
        /* The plan keeps a stronger choice only if that has solved the system. */
        if (standing->ending != EGP_SOLVED) {
            egp_fall_back(work->plan, before);
        }
    }
    finish_system(work, standing, &failure);
}

static void solve_group(job *work, int64_t count) {
    egp_context *ctx = work->plan->ctx;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view result = egp_columns(work->x, work->finished, count);
    const egp_view b = right_sides(work, count);
    const egp_view guess = work->options.has_guess ? egp_within_reach(ctx, result) : egp_none();
    egp_standing *standings =
        egp_host_scratch(ctx, EGP_F64, sizeof(egp_standing) / sizeof(double), count).data;
    if (!egp_running(ctx)) {
        return;
    }
    for (int64_t j = 0; j < count; j++) {
        standings[j] = (egp_standing){.shift = work->plan->inverse.shift};
    }
    const int attempt = work->plan->attempt;
    const egp_view x = attempt_together(work, b, guess, standings);
    for (int64_t j = 0; egp_running(ctx) && j < count; j++) {
        settle(work, attempt, egp_columns(b, j, 1), egp_columns(guess, j, 1), egp_columns(x, j, 1),
               &standings[j]);
    }
    egp_transfer(ctx, x, result);
    egp_release(ctx, mark);
}

/* ---- The calls ---- */

static void check_job(const job *work, const char *call) {
    const egp_plan *plan = work->plan;
    egp_context *ctx = plan->ctx;
    const int64_t n = plan->a.csr.rows, systems = work->x.cols;
    const bool shares_b = egp_is_present(work->values) && work->b.cols == 1;
    egp_check_plan(plan, call, EGP_SOLVE_PLAN);
    egp_check_operand(plan, call, "X", work->x, n, systems);
    egp_check_operand(plan, call, "B", work->b, n, shares_b ? 1 : systems);
    egp_check_solve_options(ctx, call, work->options, systems);
    egp_check_apart(ctx, call, "B and X", work->b, work->x, true);
    egp_check_memory(ctx, call, "B", work->b);
    egp_check_memory(ctx, call, "X", work->x);
}

static void run(job *work) {
    egp_plan *plan = work->plan;
    egp_context *ctx = plan->ctx;
    const int64_t systems = egp_running(ctx) ? work->x.cols : 0;
    if (work->options.tolerance == 0) {
        work->options.tolerance = work->x.type == EGP_F32 ? 1e-4 : 1e-8;
    }
    while (egp_running(ctx) && work->x.rows > 0 && work->finished < systems) {
        solve_group(work, egp_min(group_size(work), systems - work->finished));
    }
    if (work->x.memory == EGP_DEVICE) {
        egp_synchronize(ctx);
    }
    /* Those of an empty matrix, and all if the call itself has failed. */
    for (int64_t j = 0; work->results && j < systems; j++) {
        if (work->x.rows == 0 || !egp_running(ctx)) {
            work->results[j] = (egp_solve_result){ctx->status, 0, egp_running(ctx) ? 0 : NAN, 0};
        }
    }
    egp_free_plan(work->guest);
    egp_forget_host(ctx, &plan->a);
    if (work->failure.status != EGP_OK) {
        egp_fail_with(ctx, &work->failure);
    }
}

static job job_of(egp_plan *plan, egp_view values, egp_view b, egp_view x,
                  const egp_solve_options *options, egp_solve_result *results) {
    return (job){.plan = plan,
                 .values = values,
                 .b = b,
                 .x = x,
                 .options = options ? *options : (egp_solve_options){},
                 .results = results};
}

egp_status egp_solve(egp_plan *plan, egp_view b, egp_view x, const egp_solve_options *options,
                     egp_solve_result *results) {
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    job work = job_of(plan, egp_none(), b, x, options, results);
    egp_enter(plan->ctx);
    check_job(&work, __func__);
    run(&work);
    return egp_leave(plan->ctx);
}

egp_status egp_solve_many(egp_plan *plan, egp_view values, egp_view b, egp_view x,
                          const egp_solve_options *options, egp_solve_result *results) {
    if (!plan) {
        return EGP_INVALID_ARGUMENT;
    }
    job work = job_of(plan, values, b, x, options, results);
    egp_enter(plan->ctx);
    check_job(&work, __func__);
    egp_check_operand(plan, __func__, "values", values, plan->a.given_entries, x.cols);
    egp_check_apart(plan->ctx, __func__, "values and X", values, x, false);
    egp_check_memory(plan->ctx, __func__, "values", values);
    run(&work);
    return egp_leave(plan->ctx);
}
