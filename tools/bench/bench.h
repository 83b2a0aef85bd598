/* The parts of eigenport bench: what is timed, the clock, the check and the report. */
#ifndef EIGENPORT_TOOLS_BENCH_H
#define EIGENPORT_TOOLS_BENCH_H

#include "peers/peer.h"

#include <jansson.h>

/* ---- cases.c ---- */

typedef struct bench_op {
    const char *name;
    routine routine;
    bool takes_k, takes_trans;
    bool values_only, lowest_tenth;
} bench_op;

typedef struct bench_case {
    const bench_op *op;
    egp_type type;
    int64_t n, k;
    bool trans, host, standard;
    egp_reduction reduction;
} bench_case;

const bench_op *find_op(const char *name);
int64_t default_k(const bench_op *op, int64_t n);
/* The case's job, on new host matrices. `memory` is where it will run. */
job make_inputs(const bench_case *c, egp_memory memory);
/* What one call must move, or else compute; both are 0 for a whole solve. */
double case_bytes(const bench_case *c);
double case_flops(const bench_case *c);
/* Only a whole solve sets the result. */
egp_status run_eigenport(egp_context *ctx, const job *task, egp_eig_result *result);

/* ---- verify.c ---- */

/* Judges results for one set of inputs. */
typedef struct verifier {
    egp_context *ctx;
    job inputs;
    egp_view spectrum;     /* for values only: from a solve with vectors, made when first needed */
    double spectrum_error; /* of that solve */
} verifier;

/* `results` holds a run's c, and any eigenvectors as a, in host memory. */
egp_status verify(verifier *v, const job *results, double *error);
void free_verifier(verifier *v);
double error_bound(const bench_case *c);
double peer_error_bound(const bench_case *c);

/* ---- trial.c ---- */

typedef struct trial_options {
    const peer *peer; /* NULL times Eigenport */
    bool host;        /* operands start and end in host memory */
    bool has_run;     /* its libraries are loaded, so a long first run needs no warm-up */
    bool profile;
    int repeat; /* 0 fits the repeats to the time they take */
} trial_options;

typedef struct outcome {
    egp_status status; /* unless EGP_OK, only the message holds */
    char message[256];
    double seconds, error;
    int repeats;
    egp_eig_result solve;
    json_t *profile;
} outcome;

outcome run_trial(verifier *v, trial_options options);

/* ---- report.c ---- */

typedef struct bench_row {
    bench_case what;
    outcome ours, theirs;
    bool passed;
} bench_row;

typedef struct bench_report {
    const egp_device_info *device;
    const peer *peer; /* NULL without --peer */
    bool portable, json;
} bench_report;

void print_heading(const bench_report *report);
void print_row(const bench_report *report, const bench_row *row);

#endif
