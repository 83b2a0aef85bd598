/* Times one job, on Eigenport or on a peer, by the same rules. */
#include "bench/bench.h"
#include "bench/clock.h"
#include "cli.h"
#include "element.h"
#include "profile.h"

#include <stdlib.h>

typedef struct trial {
    egp_context *ctx;   /* holds and moves the operands */
    egp_context *timed; /* a new one, unless a peer is timed */
    const peer *peer;
    job work;   /* what the calls are given */
    job saved;  /* beside it, the operands that they overwrite */
    job staged; /* for a GPU peer given host operands: its copies, made on the clock */
    bool staging;
    outcome result;
} trial;

static bool healthy(const trial *t) {
    return t->result.status == EGP_OK;
}

static void note_on(trial *t, const egp_context *ctx, egp_status status) {
    if (status != EGP_OK && healthy(t)) {
        t->result.status = status;
        snprintf(t->result.message, sizeof t->result.message, "%s", explain(ctx, status));
    }
}

static void note(trial *t, egp_status status) {
    note_on(t, t->ctx, status);
}

static void note_peer(trial *t, const char *problem) {
    if (problem && healthy(t)) {
        t->result.status = EGP_DECLINED;
        snprintf(t->result.message, sizeof t->result.message, "%s", problem);
    }
}

/* Does nothing where either side is absent. */
static void copy(trial *t, egp_view from, egp_view to) {
    if (from.data && to.data && healthy(t)) {
        note(t, egp_transfer(t->ctx, from, to));
    }
}

static void copy_operands(trial *t, const job *from, const job *to) {
    copy(t, from->a, to->a);
    copy(t, from->b, to->b);
    copy(t, from->c, to->c);
    note(t, egp_synchronize(t->ctx));
}

static egp_view clone_view(trial *t, egp_view from, egp_memory memory) {
    egp_view to = egp_none();
    if (!from.data || !healthy(t)) {
        return to;
    }
    if (memory == EGP_HOST) {
        to = new_matrix(from.type, from.rows, from.cols);
    } else {
        note(t, egp_allocate(t->ctx, from.type, from.rows, from.cols, &to));
    }
    copy(t, from, to);
    return to;
}

static job clone_job(trial *t, job task, egp_memory memory) {
    task.a = clone_view(t, task.a, memory);
    task.b = clone_view(t, task.b, memory);
    task.c = clone_view(t, task.c, memory);
    return task;
}

void free_view(egp_context *ctx, egp_view view) {
    if (view.memory == EGP_HOST) {
        free(view.data);
    } else if (view.data) {
        egp_free(ctx, view);
    }
}

static void free_job(const trial *t, const job *task) {
    free_view(t->ctx, task->a);
    free_view(t->ctx, task->b);
    free_view(t->ctx, task->c);
}

/* The job with only the operands that hold results. */
static job results_of(job task) {
    int64_t columns = task.count * larger(task.pencils, 1);
    task.a = task.vectors ? egp_block(task.a, 0, 0, task.a.rows, columns) : egp_none();
    task.b = egp_none();
    return task;
}

static void call(trial *t) {
    if (!t->peer) {
        note_on(t, t->timed, run_eigenport(t->timed, &t->work, &t->result.solve));
    } else if (!t->staging) {
        note_peer(t, t->peer->run(&t->work));
    } else {
        copy(t, t->work.a, t->staged.a);
        copy(t, t->work.b, t->staged.b);
        note(t, egp_synchronize(t->ctx)); /* the peer has its own stream */
        note_peer(t, t->peer->run(&t->staged));
        note_peer(t, t->peer->synchronize());
        job from = results_of(t->staged);
        job to = results_of(t->work);
        copy_operands(t, &from, &to);
    }
}

/* Restores the operands, and returns the seconds per call of a train of calls. */
static double sample(void *data, int calls) {
    trial *t = data;
    copy_operands(t, &t->saved, &t->work);
    double start = wall_seconds();
    for (int i = 0; i < calls && healthy(t); i++) {
        call(t);
    }
    if (t->peer) {
        note_peer(t, t->peer->synchronize());
    } else {
        note_on(t, t->timed, egp_synchronize(t->timed));
    }
    return healthy(t) ? (wall_seconds() - start) / calls : NAN;
}

outcome run_trial(verifier *v, trial_options options) {
    trial t = {.ctx = v->ctx, .peer = options.peer};
    egp_memory native = t.peer ? t.peer->memory : egp_device(t.ctx)->memory;
    egp_memory memory = options.host ? EGP_HOST : native;
    t.staging = t.peer && memory != native;
    t.work = clone_job(&t, v->inputs, memory);
    if (t.staging) {
        t.staged = clone_job(&t, v->inputs, native);
    }
    job overwritten = memory == EGP_HOST ? v->inputs : t.work;
    if (overwritten.routine != ROUTINE_EIG) {
        overwritten = results_of(overwritten);
    }
    t.saved = memory == EGP_HOST ? overwritten : clone_job(&t, overwritten, memory);

    /* These two wait for their result, and destroy their input. */
    bool blocking = t.work.routine == ROUTINE_EIG || t.work.routine == ROUTINE_POTRF;
    note(&t, egp_synchronize(t.ctx));
    double start = wall_seconds();
    if (t.peer) {
        note_peer(&t, t.peer->open(options.backend.options.device));
        note_peer(&t, healthy(&t) ? t.peer->prepare(t.staging ? &t.staged : &t.work) : NULL);
    } else {
        t.timed = open_backend_for(&options.backend, true);
    }
    double opening = wall_seconds() - start;
    timing timed = measure(sample, &t, (timing_rules){0.1, 0.5, blocking, options.repeat});
    t.result.seconds = timed.seconds;
    t.result.first_seconds = opening + timed.first;
    t.result.repeats = timed.repeats;
    t.result.plugin_used = t.timed && replacement_ran(t.timed);
    job results = clone_job(&t, results_of(t.work), EGP_HOST);
    if (options.profile && healthy(&t)) {
        egp_reset_profile(t.timed, true);
        sample(&t, 1);
        t.result.profile = capture_profile(t.timed);
    }

    /* The check needs the memory. */
    if (t.peer) {
        t.peer->release();
        t.peer->close();
    } else {
        egp_destroy(t.timed);
    }
    if (memory != EGP_HOST) {
        free_job(&t, &t.saved);
    }
    free_job(&t, &t.work);
    free_job(&t, &t.staged);
    if (healthy(&t)) {
        note(&t, verify(v, &results, &t.result.error));
    }
    free_job(&t, &results);
    return t.result;
}
