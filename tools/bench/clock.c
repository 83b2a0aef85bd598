#include "bench/clock.h"

#include "cli.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Loading code and allocating are so small a part of a call this long that it needs no warm-up. */
static const double warm_seconds = 3;
static const double train_seconds = 2e-3; /* shorter calls are timed back to back */
enum { LEAST_REPEATS = 3, MOST_REPEATS = 500, LONGEST_TRAIN = 200 };

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

timing measure(sampler *sample, void *data, timing_rules rules) {
    const double first = sample(data, 1);
    const double seconds = first > warm_seconds ? first : sample(data, 1);
    int calls = rules.blocking ? 1 : (int)fmin(fmax(train_seconds / seconds, 1), LONGEST_TRAIN);
    int least = rules.repeat ? rules.repeat : seconds > rules.long_seconds ? 1 : LEAST_REPEATS;
    int most = rules.repeat ? rules.repeat : MOST_REPEATS;

    double *samples = malloc((size_t)most * sizeof *samples);
    if (!samples) {
        return (timing){NAN, NAN, 0};
    }
    double deadline = wall_seconds() + rules.repeat_seconds - seconds;
    int count = 0;
    samples[count++] = calls == 1 ? seconds : sample(data, calls);
    while (!isnan(samples[count - 1]) && count < most &&
           (count < least || wall_seconds() < deadline)) {
        samples[count++] = sample(data, calls);
    }
    qsort(samples, (size_t)count, sizeof *samples, ascending);
    timing result = {(samples[(count - 1) / 2] + samples[count / 2]) / 2, first, count};
    free(samples);
    if (calls > 1) {
        sample(data, 1); /* an update in place has piled up over the train */
    }
    return result;
}

/* ---- Sparse jobs ---- */

typedef struct sparse_run {
    const sparse_peer *side;
    sparse_job task;
    sparse_times times;
} sparse_run;

static bool healthy(const sparse_run *run) {
    return !run->times.failure[0];
}

static void note(sparse_run *run, const char *problem) {
    if (problem && healthy(run)) {
        snprintf(run->times.failure, sizeof run->times.failure, "%s", problem);
    }
}

static double seconds_since(sparse_run *run, double start) {
    note(run, run->side->synchronize());
    return healthy(run) ? wall_seconds() - start : NAN;
}

static double sample_setup(void *data, int calls) {
    sparse_run *run = data;
    if (!healthy(run)) {
        return NAN;
    }
    run->side->release();
    double start = wall_seconds();
    note(run, run->side->prepare(&run->task));
    return seconds_since(run, start) / calls;
}

static double sample_work(void *data, int calls) {
    sparse_run *run = data;
    double start = wall_seconds();
    for (int i = 0; i < calls && healthy(run); i++) {
        note(run, run->side->run(&run->task, &run->times.iterations));
    }
    return seconds_since(run, start) / calls;
}

/* Cuts a loop over systems that would take over a second down to a quarter of one. */
static void take_sample(sparse_run *run) {
    int64_t *count = &run->task.x.cols;
    int64_t all = *count;
    *count = 1;
    sample_work(run, 1);
    double each = sample_work(run, 1);
    *count = each * (double)all > 1 ? (int64_t)fmax(0.25 / each, 1) : all;
}

sparse_times time_sparse(const sparse_peer *side, sparse_job task) {
    sparse_run run = {side, task, {.iterations = 0}};
    timing_rules rules = {0.015, 0.15, .blocking = true, .repeat = task.repeat};
    timing setup = measure(sample_setup, &run, rules);

    if (task.routine == SPARSE_ICCG_BATCH && side->loops_over_systems) {
        take_sample(&run);
    }
    rules.blocking = task.routine != SPARSE_SPMV && task.routine != SPARSE_SPTRSV;
    timing work = measure(sample_work, &run, rules);
    run.times.columns = run.task.x.cols;
    double scale = (double)task.x.cols / (double)run.times.columns;
    run.times.setup_seconds = setup.seconds;
    run.times.seconds = scale * work.seconds;
    run.times.first_seconds = setup.first + scale * work.first;
    run.times.repeats = work.repeats;
    return run.times;
}
