/* A batch of pencils: side by side on a device, a thread each on the host, or one after another.
 * Each part is a call of its own, so that one pencil's failure does not stick to the rest. */
#include "dense.h"

#include <omp.h>
#include <stdlib.h>

#define BIT EGP_OPERATOR_BIT
#define REFUSE(...) egp_fail(ctx, EGP_INVALID_ARGUMENT, "egp_eig_batch: " __VA_ARGS__)

/* The failure to report: the first pencil's, unless there is one of the device or the memory. */
typedef struct failure {
    egp_failure cause;
    int64_t pencil;
} failure;

static bool is_fatal(egp_status status) {
    return status == EGP_NO_MEMORY || status == EGP_DEVICE_FAILURE || status == EGP_NO_BACKEND;
}

static void note(failure *kept, const egp_context *ctx, int64_t pencil) {
    if (ctx->status == EGP_OK) {
        return;
    }
#pragma omp critical(egp_batch_failure)
    if (kept->cause.status == EGP_OK ||
        (!is_fatal(kept->cause.status) && (is_fatal(ctx->status) || pencil < kept->pencil))) {
        *kept = (failure){egp_failure_of(ctx), pencil};
    }
}

egp_eig_problem egp_some_pencils(const egp_eig_problem *batch, int64_t first, int64_t count) {
    return (egp_eig_problem){
        egp_members(batch->a, first, count), egp_members(batch->b, first, count),
        egp_members(batch->w, first, count), egp_members(batch->x, first, count), batch->options};
}

/* `shared` is the factor of the one B, or null. */
static void solve_one(egp_context *ctx, const egp_eig_problem *batch, const egp_b_factor *shared,
                      int64_t k, egp_eig_result *results, failure *kept) {
    const egp_eig_problem one = egp_some_pencils(batch, k, 1);
    if (shared) {
        egp_eig_factored(ctx, one.a, shared, one.w, one.x, &one.options, &results[k]);
    } else {
        egp_eig(ctx, one.a, one.b, one.w, one.x, &one.options, &results[k]);
    }
    note(kept, ctx, k);
}

/* ---- On the host ---- */

enum {
    MOST_LANES = 16,              /* small pencils that a backend may solve for the price of one */
    TURNS = 32,                   /* in which a thread takes its share of a large batch */
    LEAST_SHARED_CUBES = 1 << 13, /* of n + 2, over small pencils; less does not pay for threads */
};

static void hire_workers(egp_context *ctx, int count) {
    if (count <= ctx->worker_count) {
        return;
    }
    egp_context **workers = realloc(ctx->workers, count * sizeof(egp_context *));
    if (!workers) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
        return;
    }
    ctx->workers = workers;
    const egp_context_options options = {.backend = ctx->backend.info.backend,
                                         .portable_kernels = ctx->portable_kernels};
    while (ctx->worker_count < count && egp_running(ctx)) {
        egp_context *worker;
        if (egp_create(&worker, &options)) {
            egp_fail(ctx, EGP_NO_MEMORY, "%s", egp_message(worker));
            egp_destroy(worker);
        } else {
            workers[ctx->worker_count++] = worker;
        }
    }
}

/* Frees what would pass the memory limit once each of these workers holds its share. */
static void share_memory(egp_context *ctx, int threads) {
    egp_drop_workspace(ctx);
    for (int i = 0; i < ctx->worker_count; i++) {
        egp_context *worker = ctx->workers[i];
        worker->memory_limit = ctx->memory_limit / threads;
        if (i >= threads || egp_workspace_held(worker) > worker->memory_limit) {
            egp_drop_workspace(worker);
        }
    }
}

/* The pencils from `first`: together if they are small, and then one by one those that are left. */
static void solve_some(egp_context *ctx, const egp_eig_problem *batch, const egp_b_factor *shared,
                       int64_t first, int64_t count, egp_eig_result *results, failure *kept) {
    const egp_eig_problem some = egp_some_pencils(batch, first, count);
    egp_enter(ctx);
    ctx->pencils = count;
    egp_solve_whole(ctx, &some, nullptr, results + first);
    egp_leave(ctx);
    for (int64_t k = first; k < first + count; k++) {
        if (results[k].status == EGP_DECLINED) {
            solve_one(ctx, batch, shared, k, results, kept);
        }
    }
}

/* Returns how many of the wanted workers are ready. */
static int prepare_workers(egp_context *ctx, const egp_eig_problem *batch, int64_t wanted) {
    size_t bytes = 0;
    if (ctx->memory_limit) {
        const egp_eig_problem one = egp_some_pencils(batch, 0, 1);
        egp_eig_workspace(ctx, one.a, one.b, one.w, one.x, &one.options, &bytes);
    }
    const size_t fit = bytes ? ctx->memory_limit / bytes : SIZE_MAX;
    const int threads = fit < (size_t)wanted ? (int)egp_max((int64_t)fit, 1) : (int)wanted;
    egp_enter(ctx);
    hire_workers(ctx, threads);
    if (ctx->memory_limit) {
        share_memory(ctx, threads);
    }
    return egp_leave(ctx) == EGP_OK ? threads : 0;
}

static void solve_on_threads(egp_context *ctx, const egp_eig_problem *batch,
                             const egp_b_factor *shared, egp_eig_result *results, failure *kept) {
    const int64_t count = batch->a.batch, side = batch->a.rows + 2;
    const bool whole = egp_solves_whole(ctx, batch);
    if (whole && count <= LEAST_SHARED_CUBES / (side * side * side)) {
        solve_some(ctx, batch, shared, 0, count, results, kept);
        return;
    }
    const int threads = prepare_workers(ctx, batch, egp_min(omp_get_max_threads(), count));
    note(kept, ctx, 0);
    if (threads == 0) {
        return;
    }
    const int64_t unit = whole ? MOST_LANES : 1;
    const int64_t step =
        egp_min(egp_ceil_div(count, unit * TURNS * threads) * unit, egp_ceil_div(count, threads));
    _Atomic int64_t taken = 0;
    /* A whole team, since GCC's runtime ends the threads that a smaller one leaves out. */
#pragma omp parallel if (threads > 1)
    if (omp_get_thread_num() < threads) {
        const int64_t team = egp_min(omp_get_num_threads(), threads);
        egp_context *worker = ctx->workers[omp_get_thread_num()];
        worker->backend.tuning = ctx->backend.tuning;
        egp_reset_profile(worker, ctx->profile.timed);
        omp_set_num_threads(1);
        /* Each thread is sure of its first turn, so that none first allocates in a later call. */
        for (int64_t k = omp_get_thread_num() * step; k < count; k = (team + taken++) * step) {
            solve_some(worker, batch, shared, k, egp_min(step, count - k), results, kept);
        }
#pragma omp critical(egp_batch_profile)
        egp_add_profile(&ctx->profile, &worker->profile, 1.0 / (double)team);
    }
}

/* ---- On a device ---- */

static void solve_in_parts(egp_context *ctx, const egp_eig_problem *batch, egp_eig_result *results,
                           failure *kept) {
    egp_enter(ctx);
    const int64_t most = egp_most_side_by_side(ctx, batch);
    egp_leave(ctx);
    for (int64_t k = 0; most > 0 && k < batch->a.batch && ctx->status == EGP_OK; k += most) {
        const egp_eig_problem part = egp_some_pencils(batch, k, egp_min(most, batch->a.batch - k));
        egp_enter(ctx);
        egp_solve_side_by_side(ctx, &part, results + k);
        for (int64_t j = 0; !egp_running(ctx) && j < part.a.batch; j++) {
            results[k + j].status = EGP_DECLINED;
        }
        egp_leave(ctx);
    }
    note(kept, ctx, 0);
}

/* ---- The call ---- */

static bool members_overlap(egp_view a) {
    if (a.batch <= 1 || egp_is_empty(a)) {
        return false;
    }
    const bool stacked = a.stride >= a.ld * (a.cols - 1) + a.rows;
    const bool interleaved = a.stride >= a.rows && (a.ld - a.rows) / (a.batch - 1) >= a.stride;
    return !stacked && !interleaved;
}

static void check_batch(egp_context *ctx, const egp_eig_problem *batch) {
    const int64_t count = batch->a.batch;
    const egp_view views[] = {batch->a, batch->b, batch->w, batch->x};
    const char *const names[] = {"A", "B", "w", "x"};
    for (int i = 0; i < 4; i++) {
        if (egp_is_present(views[i])) {
            egp_check_view(ctx, "egp_eig_batch", names[i], views[i]);
        }
        if (views[i].batch != count && (egp_is_present(views[i]) || i == 2)) {
            REFUSE("%s is a batch of %" PRId64 ", but A is one of %" PRId64, names[i],
                   views[i].batch, count);
        } else if (i >= 2 && egp_running(ctx) && members_overlap(views[i])) {
            REFUSE("the members of %s overlap, as its stride is only %" PRId64, names[i],
                   views[i].stride);
        } else if (i < 2 && count > 1 && egp_is_present(views[i]) && !egp_is_empty(batch->x) &&
                   views[i].data == batch->x.data && views[i].stride != batch->x.stride) {
            REFUSE("x starts where %s does, but has another stride", names[i]);
        }
    }
    if (egp_running(ctx) && count > 0) {
        const egp_eig_problem one = egp_some_pencils(batch, 0, 1);
        egp_check_eig_arguments(ctx, &one);
    }
}

/* Whether all pencils take the same steps. A replacement must take effect, and may not expect
 * several threads. */
static bool goes_side_by_side(const egp_context *ctx, const egp_eig_problem *batch) {
    const egp_eig_options *options = &batch->options;
    if (batch->a.rows == 0 || batch->a.rows > ctx->backend.tuning.batch_up_to) {
        return false;
    }
    if (ctx->backend.info.memory == EGP_HOST) {
        return !ctx->replaced;
    }
    return !(ctx->replaced & ~(BIT(scale_in) | BIT(scale_out))) && options->range != EGP_INTERVAL &&
           options->reduction != EGP_TWO_STAGE && options->drop_tolerance == 0 &&
           !options->condense;
}

/* One B is factored once, unless that is done side by side anyway. The factor is not workspace, so
 * it would escape a memory limit. */
static bool shares_factor(const egp_context *ctx, const egp_eig_problem *batch) {
    return batch->b.batch > 1 && batch->b.stride == 0 && !ctx->memory_limit &&
           (!goes_side_by_side(ctx, batch) ||
            (ctx->backend.info.memory == EGP_HOST && !egp_solves_whole(ctx, batch)));
}

static void solve_batch(egp_context *ctx, const egp_eig_problem *batch, egp_eig_result *results,
                        failure *kept) {
    egp_b_factor *shared = nullptr;
    egp_eig_result of_b = {};
    if (shares_factor(ctx, batch)) {
        egp_factor_b(ctx, egp_member(batch->b, 0), &batch->options, &shared, &of_b);
        note(kept, ctx, 0);
    }
    for (int64_t k = 0; k < batch->a.batch; k++) {
        results[k] = of_b.status != EGP_OK ? of_b : (egp_eig_result){.status = EGP_DECLINED};
    }
    if (of_b.status == EGP_OK && goes_side_by_side(ctx, batch)) {
        if (ctx->backend.info.memory == EGP_HOST) {
            solve_on_threads(ctx, batch, shared, results, kept);
        } else {
            solve_in_parts(ctx, batch, results, kept);
        }
    }
    for (int64_t k = 0; k < batch->a.batch; k++) {
        if (results[k].status == EGP_DECLINED && is_fatal(kept->cause.status)) {
            results[k] = (egp_eig_result){.status = kept->cause.status};
        } else if (results[k].status == EGP_DECLINED) {
            solve_one(ctx, batch, shared, k, results, kept);
        }
    }
    egp_destroy_factor(shared);
}

egp_status egp_eig_batch(egp_context *ctx, egp_view a, egp_view b, egp_view w, egp_view x,
                         const egp_eig_options *options, egp_eig_result *results) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_eig_problem batch = {a, b.batch == 1 ? egp_batch(b, a.batch, 0) : b, w, x,
                             options ? *options : (egp_eig_options){}};
    egp_enter(ctx);
    check_batch(ctx, &batch);
    egp_eig_result *own = !results && egp_running(ctx) ? calloc(a.batch + 1, sizeof *own) : nullptr;
    results = results ? results : own;
    if (!results) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
    }
    if (egp_leave(ctx) != EGP_OK || !results || a.batch == 0) {
        for (int64_t k = 0; results && k < a.batch; k++) {
            results[k] = (egp_eig_result){.status = ctx->status};
        }
        free(own);
        return ctx->status;
    }
    /* What pencils share must outlast the first of them. */
    batch.options.overwrite &= !members_overlap(a) && !members_overlap(batch.b);

    failure kept = {};
    solve_batch(ctx, &batch, results, &kept);
    free(own);
    egp_enter(ctx);
    if (is_fatal(kept.cause.status)) {
        egp_fail_with(ctx, &kept.cause);
    } else if (kept.cause.status != EGP_OK) {
        egp_fail(ctx, kept.cause.status, "pencil %" PRId64 ": %s", kept.pencil, kept.cause.message);
    }
    return egp_leave(ctx);
}
