/* ICCG in one parallel region: threads share a large system, or each takes systems of its own. */
#include "slice_sums.h"

#include "scalar/judge.h"
#include "scalar/sums.h"

typedef struct twin {
    scalar p, u;
} twin;

typedef struct crew {
    int index, count;
    int turn;                     /* which of the two sets of sums is free */
    double (*sums)[2][SUM_PARTS]; /* shared */
    run_sums *run;                /* its own */
} crew;

/* A thread does the rows of its slices in turn. The first row of a run sums them all. */
typedef struct lane {
    int32_t place;
    int64_t row; /* in the run */
    bool leads;
    const egp_slice *first, *end;
    run_sums *sums;
} lane;

typedef struct cursor {
    lane lane;
    bool valid;
    int64_t end_place; /* of the run */
    const egp_slice *end;
} cursor;

#define EACH_PLACE(team, i, first, end)                                                            \
    for (int64_t i = (first) + part_start((end) - (first), (team)->index, (team)->count),          \
                 stop = (first) + part_start((end) - (first), (team)->index + 1, (team)->count);   \
         (i) < stop; (i)++)

static inline void next_run(cursor *at) {
    at->valid = at->lane.end < at->end;
    if (at->valid) {
        at->lane.first = at->lane.end;
        at->lane.end = end_of_run(at->lane.first, at->end);
        at->lane.place = at->lane.first->first_row;
        at->lane.row = 0;
        at->end_place = place_after(at->lane.end);
    }
}

static inline void next_lane(const crew *, cursor *at) {
    at->lane.row++;
    if (__builtin_expect(++at->lane.place == at->end_place, 0)) {
        next_run(at);
    }
}

static inline cursor first_lane(const crew *team, const egp_sliced *pattern, int colour) {
    const int32_t *starts = pattern->groups.data;
    const egp_slice *slices = (const egp_slice *)pattern->slices.data + starts[colour];
    const int64_t count = starts[colour + 1] - starts[colour];
    cursor at = {{.leads = true,
                  .end = slices + part_start(count, team->index, team->count),
                  .sums = team->run},
                 .end = slices + part_start(count, team->index + 1, team->count)};
    next_run(&at);
    return at;
}

/* Out of line, so that the loops over rows keep their registers. */
KERNEL void sum_lanes(const egp_slice *first, const egp_slice *end, const egp_sliced *pattern,
                      const scalar *values, const float *factors, const scalar *x, run_sums *sums) {
    if (factors) {
        sum_run(product_with(BOTH, pattern, values, factors, x), first, end, sums);
    } else {
        sum_run(product_with(VALUES, pattern, values, nullptr, x), first, end, sums);
    }
}

static inline scalar row_product(lane at, const egp_sliced *pattern, const scalar *values,
                                 const scalar *x) {
    if (__builtin_expect(at.row == 0, 0)) {
        sum_lanes(at.first, at.end, pattern, values, nullptr, x, at.sums);
    }
    return at.sums->values[at.row];
}

static inline twin row_products(lane at, const egp_sliced *pattern, const scalar *values,
                                const float *factors, const twin *twins) {
    if (__builtin_expect(at.row == 0, 0)) {
        sum_lanes(at.first, at.end, pattern, values, factors, (const scalar *)twins, at.sums);
    }
    return (twin){at.sums->values[at.row], at.sums->factors[at.row]};
}

static inline bool is_chief(const crew *team) {
    return team->index == 0;
}

static void meet(const crew *team) {
    if (team->count > 1) {
#pragma omp barrier
    }
}

static void meet_summing(crew *team, double *first, double *second) {
    if (team->count > 1) {
        double (*sums)[SUM_PARTS] = team->sums[team->turn];
        team->turn = !team->turn;
        sums[0][team->index] = *first;
        sums[1][team->index] = *second;
        meet(team);
        *first = sum_of(sums[0], team->count);
        *second = sum_of(sums[1], team->count);
    }
}

#define meet_at(team, equations, pattern, colour) (meet(team), first_lane(team, pattern, colour))

#include "scalar/iccg.h"

KERNEL void solve_system(crew *team, const egp_iccg_job *job, int64_t system) {
    run_sums run = {};
    crew own = *team;
    own.run = &run;
    run_iccg(&own, job, system);
    team->turn = own.turn;
}

egp_status TYPED(egp_host_iccg)(egp_context *, const egp_cpjds *a, egp_burst burst,
                                egp_view b_squares, egp_view r, egp_view x, egp_view work,
                                egp_view progress, egp_view history) {
    const egp_iccg_job job = {*a, burst, b_squares, r, x, work, progress, history};
    const int threads = omp_get_max_threads() < SUM_PARTS ? omp_get_max_threads() : SUM_PARTS;
    if (r.cols >= threads || !worth_barriers(&a->lower.pattern)) {
#pragma omp parallel for schedule(dynamic) if (r.cols > 1)
        for (int64_t system = 0; system < r.cols; system++) {
            solve_system(&(crew){.count = 1}, &job, system);
        }
        return EGP_OK;
    }
    double sums[2][2][SUM_PARTS];
#pragma omp parallel num_threads(threads)
    {
        crew team = {omp_get_thread_num(), omp_get_num_threads(), .sums = sums};
        for (int64_t system = 0; system < r.cols; system++) {
            solve_system(&team, &job, system);
        }
    }
    return EGP_OK;
}
