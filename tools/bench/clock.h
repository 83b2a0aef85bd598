/* The rules by which every case is timed, on either side. */
#ifndef EIGENPORT_TOOLS_CLOCK_H
#define EIGENPORT_TOOLS_CLOCK_H

#include "peers/sparse_peer.h"

/* The seconds per call of a train of calls, or NaN after a failure. */
typedef double sampler(void *data, int calls);

typedef struct timing_rules {
    double repeat_seconds; /* repeats go on for about this long */
    double long_seconds;   /* a call above this is timed once */
    bool blocking;         /* calls wait for their result, and make no train */
    int repeat;            /* 0 fits the repeats to the time they take */
} timing_rules;

typedef struct timing {
    double seconds; /* the median */
    double first;   /* of the very first call */
    int repeats;
} timing;

/* Its last sample is of one call. */
timing measure(sampler *sample, void *data, timing_rules rules);

/* Times the set-up and then the work, and leaves the side prepared. */
sparse_times time_sparse(const sparse_peer *side, sparse_job task);

#endif
