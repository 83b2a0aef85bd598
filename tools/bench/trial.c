/* One side's turn at a case: its own copy of the inputs, the clock, and the check. */
#include "bench/bench.h"
#include "bench/clock.h"
#include "element.h"
#include "profile.h"

#include <omp.h>

/* A side's functions take no state, and so neither do those that stand among them here. */
static struct trial {
    egp_context *ctx;
    const peer *side;
    job work;       /* what the caller of the side holds */
    job saved;      /* beside it, the operands that the side overwrites */
    job staged;     /* for a GPU peer given host operands: its copies, made on the clock */
    outcome moving; /* the first failure to hold or move an operand */
} t;

outcome failed_outcome(egp_status status, const char *message) {
    outcome failed = {.status = status};
    snprintf(failed.times.failure, sizeof failed.times.failure, "%s", message);
    return failed;
}

static bool healthy(void) {
    return t.moving.status == EGP_OK;
}

static void note(egp_status status) {
    if (status != EGP_OK && healthy()) {
        t.moving = failed_outcome(status, explain(t.ctx, status));
    }
}

/* ---- Operands ---- */

/* Does nothing where either is absent. */
static void copy(egp_view from, egp_view to) {
    if (from.data && to.data && healthy()) {
        note(egp_transfer(t.ctx, from, to));
    }
}

/* It waits, since each side has its own stream. */
static void copy_operands(job from, job to) {
    copy(from.a, to.a);
    copy(from.b, to.b);
    copy(from.c, to.c);
    note(egp_synchronize(t.ctx));
}

static egp_view view_like(egp_view model, egp_memory memory) {
    egp_view view = egp_none();
    if (model.data && healthy() && memory == EGP_HOST) {
        view = new_matrix(model.type, model.rows, model.cols);
    } else if (model.data && healthy()) {
        note(egp_allocate(t.ctx, model.type, model.rows, model.cols, &view));
    }
    return view;
}

static job clone_job(job from, egp_memory memory) {
    job to = from;
    to.a = view_like(from.a, memory);
    to.b = view_like(from.b, memory);
    to.c = view_like(from.c, memory);
    copy_operands(from, to);
    return to;
}

void free_view(egp_context *ctx, egp_view view) {
    if (view.memory == EGP_HOST) {
        free(view.data);
    } else if (view.data) {
        egp_free(ctx, view);
    }
}

static void free_job(job task) {
    free_view(t.ctx, task.a);
    free_view(t.ctx, task.b);
    free_view(t.ctx, task.c);
}

/* The job with only the operands that hold results. */
static job results_of(job task) {
    int64_t columns = task.count * larger(task.members, 1);
    task.a = task.vectors ? egp_block(task.a, 0, 0, task.a.rows, columns) : egp_none();
    task.b = egp_none();
    return task;
}

/* The job with only the operands that a call both reads and writes. */
static job overwritten(job task) {
    return task.routine == ROUTINE_EIG ? task
           : is_sparse(task.routine)   ? (job){}
                                       : results_of(task);
}

static void restore(void) {
    copy_operands(t.saved, t.work);
}

static const char *run_staged(const job *staged, int64_t *iterations) {
    copy_operands((job){.a = t.work.a, .b = t.work.b}, *staged);
    const char *problem = t.side->run(staged, iterations);
    problem = problem ? problem : t.side->synchronize();
    copy_operands(results_of(*staged), results_of(t.work));
    return problem;
}

/* ---- The trial ---- */

static json_t *profile_ours(void) {
    egp_reset_profile(our_context(), true);
    t.side->release();
    restore();
    bool failed =
        t.side->prepare(&t.work) || t.side->run(&t.work, &(int64_t){}) || t.side->synchronize();
    return failed ? nullptr : capture_profile(our_context());
}

/* Leaves the results on the host. */
static outcome time_side(const bench *b, bool profile, job *results) {
    const egp_device_info *device = egp_device(t.ctx);
    double start = wall_seconds();
    const char *problem =
        t.side->open(b->backend.options.device,
                     device->memory == EGP_HOST ? device->compute_units : omp_get_max_threads());
    double opening = wall_seconds() - start;
    if (problem) {
        fail(EXIT_UNAVAILABLE, "cannot start the peer again: %s", problem);
    }
    bool staging = t.staged.c.data;
    peer side = *t.side;
    side.run = staging ? run_staged : side.run;
    outcome tried = {.times = side.time ? side.time(&t.work)
                                        : time_job(&side, staging ? &t.staged : &t.work,
                                                   t.saved.c.data ? restore : nullptr)};
    tried.times.first_seconds += opening;
    tried.status = tried.times.failure[0] ? EGP_DECLINED : EGP_OK;
    if (our_context()) {
        describe_ours(&tried);
    }
    if (tried.status == EGP_OK) {
        *results = clone_job(results_of(t.work), EGP_HOST);
        tried.profile = profile ? profile_ours() : nullptr;
    }
    if (side.release) {
        side.release();
    }
    side.close();
    return tried;
}

outcome run_trial(const bench *b, bench_case *c, const peer *side, bool profile) {
    t = (struct trial){b->ctx, .side = side};
    egp_memory memory = c->host ? EGP_HOST : side->memory;
    t.work = clone_job(c->inputs, memory);
    t.saved = memory == EGP_HOST ? overwritten(c->inputs) : clone_job(overwritten(t.work), memory);
    t.staged = memory == side->memory ? (job){} : clone_job(c->inputs, side->memory);
    job results = {};
    outcome tried = healthy() ? time_side(b, profile, &results) : t.moving;

    /* The check needs the memory. */
    free_job(memory == EGP_HOST ? (job){} : t.saved);
    free_job(t.work);
    free_job(t.staged);
    if (healthy() && tried.status == EGP_OK && b->sparse) {
        tried.error = sparse_error(c, &results);
    } else if (healthy() && tried.status == EGP_OK) {
        note(dense_error(t.ctx, c, &results, &tried.error));
    }
    free_job(results);

    tried.members = c->inputs.members;
    tried.iterations = (double)tried.times.iterations / (double)larger(tried.members, 1);
    tried.times.seconds /= c->op->routine == ROUTINE_JACOBI ? tried.iterations : 1;
    if (!healthy()) {
        json_decref(tried.profile);
    }
    return healthy() ? tried : t.moving;
}
