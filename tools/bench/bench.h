/* The parts of eigenport bench. A case's inputs are made once, and each side has a trial on them:
 * it is timed, and its result verified. The outcomes make a row of JSON, which a table may show. */
#ifndef EIGENPORT_TOOLS_BENCH_H
#define EIGENPORT_TOOLS_BENCH_H

#include "cli.h"
#include "peers/peer.h"

#include <jansson.h>
#include <math.h>

/* Of the JSON. It rises when a key changes its meaning or goes, and not for a new key. */
enum { RESULTS_FORMAT = 1 };

typedef struct bench_op {
    const char *name;
    routine routine;
    bool takes_k, takes_trans;
    int64_t default_k; /* unless it follows from n */
    bool batch;        /* of k members */
    bool values_only;
    egp_range range; /* a tenth: the lowest by index, or the middle one as an interval */
    egp_triangle triangle;
    bool unconsolidated;
} bench_op;

typedef enum spectrum { RANDOM, CLUSTERED, GRADED } spectrum;
#define SPECTRA "random|clustered|graded"

typedef struct bench_case {
    const bench_op *op;
    egp_type type;
    int64_t n, k;
    bool trans, host, standard;
    egp_eig_options eig; /* the problem, the triangle and the reduction */
    spectrum spectrum;

    char matrix_name[64];
    int64_t edge; /* 0 for a file */
    egp_csr matrix, mass;

    job inputs;             /* in host memory */
    egp_view reference;     /* Jacobi's last iterate, or the spectrum from a solve with vectors */
    double reference_error; /* of that solve */
} bench_case;

typedef struct outcome {
    egp_status status; /* unless EGP_OK, only times.failure holds */
    job_times times;   /* of one sweep, for Jacobi */
    double error;
    double iterations;   /* the mean over the members */
    int64_t members;     /* that were timed, and stand for all */
    const char *variant; /* or null */
    /* Of Eigenport alone. */
    egp_reduction reduction;
    size_t plan_bytes;
    bool plugin_used;
    json_t *profile;
} outcome;

static inline double total_seconds(const outcome *side) {
    return side->times.setup_seconds + side->times.seconds;
}

typedef struct bench_row {
    outcome ours, builtin;          /* with any plug-in, and without */
    outcome theirs, their_shortest; /* the fastest variant, and the same with its set-up */
    json_t *variants;               /* each one's seconds, or why it failed; or null */
    bool passed;
} bench_row;

enum { MAX_LIST = 64 };

typedef struct list {
    int count;
    int64_t items[MAX_LIST];
} list;

/* The options, and the run so far. */
typedef struct bench {
    backend_choice backend;
    int op_count, file_count;
    const bench_op **ops;
    const char *files[MAX_LIST];
    list orders, ks, types, kinds;
    bench_case dense; /* what the options say of every dense case */
    bool sparse, unstructured, unsymmetric, with_peer, profile, json;
    int repeat;

    egp_context *ctx; /* holds operands and verifies; it is never timed */
    const peer *peer; /* or null */
    double bytes_per_second, flops_per_second[EGP_C64 + 1]; /* the machine's, for JSON; or NaN */
    int exit_status;
} bench;

/* ---- ops.c ---- */

/* null if there is none. */
const bench_op *op_named(const char *name);
int64_t default_k(const bench_op *op, int64_t n, int compute_units);
/* What one call must move, or else compute; both are 0 for a solve. */
double case_bytes(const bench_case *c);
double case_flops(const bench_case *c);
double error_bound(const bench_case *c);

/* ---- dense_inputs.c, sparse_inputs.c ---- */

/* They set c->inputs. Outputs start as noise, so that a call that writes nothing fails. */
void make_dense_inputs(egp_context *ctx, bench_case *c);
void make_sparse_inputs(bench_case *c);

/* ---- spectrum.c ---- */

/* Replaces A, so that each pencil has that spectrum. */
void impose_spectrum(egp_context *ctx, const job *task, spectrum wanted);
/* Sets the job's interval and count. */
void choose_interval(egp_context *ctx, job *task);

/* ---- dense_verify.c, sparse_verify.c ---- */

/* `results` holds a run's c, and any eigenvectors as a, in host memory. */
egp_status dense_error(egp_context *ctx, bench_case *c, const job *results, double *error);
double sparse_error(const bench_case *c, const job *results);
/* Iterates until the residual has vanished, or at most `sweeps` times. Returns how many, or 0 if it
 * has grown. A new EGP_F64 column with the iterate takes the place of *x. */
int64_t reference_jacobi(egp_csr a, egp_view b, int64_t sweeps, egp_view *x);

/* ---- ours.c ---- */

/* Eigenport as a side, until the next such call. Each `open` makes a new context. */
const peer *our_side(const backend_choice *backend, egp_memory memory);
/* While it is open; else null. */
egp_context *our_context(void);
/* Adds what only Eigenport tells, of the job that it has prepared and run. */
void describe_ours(outcome *tried);
/* A whole solve, with any eigenvectors side by side in x. */
egp_status solve_pencils(egp_context *ctx, const job *task, egp_view x, egp_eig_result *result);
/* Square matrices or columns that lie side by side, as a batch. */
egp_view as_batch(egp_view all, int64_t count);

/* ---- trial.c ---- */

outcome run_trial(const bench *b, bench_case *c, const peer *side, bool profile);
outcome failed_outcome(egp_status status, const char *message);
/* One from new_matrix or egp_allocate, or an absent one. */
void free_view(egp_context *ctx, egp_view view);

/* ---- run.c ---- */

void run_dense(bench *b);
void run_sparse(bench *b);

/* ---- report.c, table.c ---- */

json_t *describe_row(const bench *b, const bench_case *c, const bench_row *row);
void print_heading(const bench *b);
void print_table_row(const bench *b, json_t *row);

/* ---- machine.c ---- */

enum { UNCACHED_BYTES = 64 << 20 }; /* a smaller copy may say more of a cache than of the memory */

/* Sets the machine's rates, for each type of the run. */
void measure_ceilings(bench *b);
/* The keys for the driver, the system and those rates. */
json_t *describe_machine(const bench *b, egp_type type);

#endif
