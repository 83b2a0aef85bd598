/* A batch of pencils, laid out as a caller might, and judged. */
#ifndef EIGENPORT_TESTS_BATCHES_H
#define EIGENPORT_TESTS_BATCHES_H

#include "harness.h"

#include "check/solving.h"

enum { MOST_PENCILS = 20 };

typedef enum layout { PACKED, PADDED, SPACED, INTERLEAVED, LAYOUTS } layout;

/* A batch within a buffer of one column, which holds NaN wherever the solver may not read. */
typedef struct stack {
    egp_view view, buffer;
    egp_view before, after; /* host copies of the buffer */
} stack;

typedef struct batch_case {
    egp_type type;
    int64_t n;
    int kind, count;
    layout layout;
    bool shared_b;
    request request;
    const char *settings;
} batch_case;

typedef struct batch {
    batch_case what;
    problem pencils[MOST_PENCILS];
    stack a, b, w, x;
    egp_eig_options options;
    egp_eig_result results[MOST_PENCILS];
} batch;

batch random_batch(batch_case c);
/* Fills in the stacks and the options. An interval takes the positive eigenvalues. */
void lay_out(batch *t);
/* Lays it out first. */
egp_status solve_batch(egp_context *ctx, batch *t);
/* Every pencil but those in the mask `failing` is right, and nothing else was written. */
void expect_batch(batch *t, unsigned failing);

/* The next two need this, or expect_batch. */
void download_batch(batch *t);
solution solution_of(const batch *t, int k);
void expect_same_bits(const batch *t, int k, const batch *other, int j);

#endif
