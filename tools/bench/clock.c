#include "bench/clock.h"

#include "cli.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Loading code and allocating are so small a part of a call this long that it needs no warm-up. */
constexpr double warm_seconds = 3;
constexpr double train_seconds = 2e-3; /* shorter calls are timed back to back */
enum { LEAST_REPEATS = 3, MOST_REPEATS = 500, LONGEST_TRAIN = 200 };

typedef struct pace {
    double repeat_seconds; /* repeats go on for about this long */
    double long_seconds;   /* a call above this is timed once */
} pace;

/* A sparse case has a set-up and several variants to time. */
static const pace dense_pace = {0.1, 0.5}, sparse_pace = {0.015, 0.15};

typedef struct stopwatch {
    const peer *side;
    const job *task;
    void (*restore)(void);
    job_times times;
} stopwatch;

typedef struct timing {
    double first, median;
    int repeats;
} timing;

/* The seconds per call of a train of calls, or NaN after a failure. */
typedef double sampler(stopwatch *s, int calls);

static bool healthy(const stopwatch *s) {
    return !s->times.failure[0];
}

static void note(stopwatch *s, const char *problem) {
    if (problem && healthy(s)) {
        snprintf(s->times.failure, sizeof s->times.failure, "%s", problem);
    }
}

static double seconds_since(stopwatch *s, double start) {
    note(s, s->side->synchronize());
    return healthy(s) ? wall_seconds() - start : NAN;
}

static double sample_setup(stopwatch *s, int calls) {
    if (!healthy(s)) {
        return NAN;
    }
    s->side->release();
    double start = wall_seconds();
    note(s, s->side->prepare(s->task));
    return seconds_since(s, start) / calls;
}

static double sample_work(stopwatch *s, int calls) {
    if (s->restore) {
        s->restore();
    }
    double start = wall_seconds();
    for (int i = 0; i < calls && healthy(s); i++) {
        note(s, s->side->run(s->task, &s->times.iterations));
    }
    return seconds_since(s, start) / calls;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Calls that wait for their result make no train. */
static timing measure(stopwatch *s, sampler *sample, bool waits) {
    const pace rules = is_sparse(s->task->routine) ? sparse_pace : dense_pace;
    const int repeat = s->task->repeat;
    const double first = sample(s, 1);
    const double seconds = first > warm_seconds ? first : sample(s, 1);
    int calls = waits ? 1 : (int)fmin(fmax(train_seconds / seconds, 1), LONGEST_TRAIN);
    int least = repeat ? repeat : seconds > rules.long_seconds ? 1 : LEAST_REPEATS;
    int most = repeat ? repeat : MOST_REPEATS;

    double *samples = malloc((size_t)most * sizeof *samples);
    if (!samples) {
        note(s, "no memory for the times");
        return (timing){NAN, NAN, 0};
    }
    double deadline = wall_seconds() + rules.repeat_seconds - seconds;
    int count = 0;
    samples[count++] = calls == 1 ? seconds : sample(s, calls);
    while (!isnan(samples[count - 1]) && count < most &&
           (count < least || wall_seconds() < deadline)) {
        samples[count++] = sample(s, calls);
    }
    qsort(samples, (size_t)count, sizeof *samples, ascending);
    timing result = {first, (samples[(count - 1) / 2] + samples[count / 2]) / 2, count};
    free(samples);
    if (calls > 1) {
        sample(s, 1); /* an update in place has piled up over the train */
    }
    return result;
}

job_times time_job(const peer *side, const job *task, void (*restore)(void)) {
    stopwatch s = {side, task, restore, {.repeats = 0}};
    routine work = task->routine;
    timing setup =
        is_sparse(work) ? measure(&s, sample_setup, true) : (timing){.first = sample_setup(&s, 1)};
    bool waits = work == ROUTINE_EIG || work == ROUTINE_POTRF || work >= ROUTINE_JACOBI;
    timing call = measure(&s, sample_work, waits);
    s.times.setup_seconds = setup.median;
    s.times.seconds = call.median;
    s.times.first_seconds = setup.first + call.first;
    s.times.repeats = call.repeats;
    return s.times;
}
