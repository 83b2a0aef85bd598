/* The parts of eigenport bench: what is timed, the clock, the check and the report. */
#ifndef EIGENPORT_TOOLS_BENCH_H
#define EIGENPORT_TOOLS_BENCH_H

#include "cli.h"
#include "peers/peer.h"

#include <jansson.h>
#include <math.h>

/* ---- cases.c ---- */

typedef struct bench_op {
    const char *name;
    routine routine;
    bool takes_k, takes_trans;
    bool values_only;
    egp_range range; /* a tenth: the lowest by index, or the middle one as an interval */
    bool batch;      /* of k pencils */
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
} bench_case;

/* NULL if there is none; find_op fails then. */
const bench_op *op_named(const char *name);
const bench_op *find_op(const char *name);
int64_t default_k(const bench_op *op, int64_t n, int compute_units);
/* The case's job, on new host matrices. */
job make_inputs(egp_context *ctx, const bench_case *c);
/* What one call must move, or else compute; both are 0 for a whole solve. */
double case_bytes(const bench_case *c);
double case_flops(const bench_case *c);
/* Only a single whole solve sets the result. */
egp_status run_eigenport(egp_context *ctx, const job *task, egp_eig_result *result);
/* A whole solve, with any eigenvectors side by side in x. */
egp_status solve_pencils(egp_context *ctx, const job *task, egp_view x, egp_eig_result *result);
/* Square matrices or columns that lie side by side, as a batch. */
egp_view as_batch(egp_view all, int64_t count);

/* ---- spectrum.c ---- */

/* Replaces A, so that each pencil has that spectrum. */
void impose_spectrum(egp_context *ctx, const job *task, spectrum wanted);
/* Sets the job's interval and count. */
void choose_interval(egp_context *ctx, job *task);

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
    bool profile;
    int repeat; /* 0 fits the repeats to the time they take */
    backend_choice backend;
} trial_options;

typedef struct outcome {
    egp_status status; /* unless EGP_OK, only the message holds */
    char message[256];
    double seconds, error;
    double first_seconds; /* of the first call, with a new context and its workspace */
    int repeats;
    int64_t sampled; /* the pencils timed, if `seconds` is scaled up from a part of the batch */
    egp_eig_result solve;
    json_t *profile;
    bool plugin_used;
    double builtin_seconds, builtin_error; /* of the same case without the plug-in; or NaN */
} outcome;

static inline void set_builtin(outcome *ours, outcome builtin) {
    ours->builtin_seconds = builtin.status == EGP_OK ? builtin.seconds : NAN;
    ours->builtin_error = builtin.status == EGP_OK ? builtin.error : NAN;
}

outcome run_trial(verifier *v, trial_options options);
/* One from new_matrix or egp_allocate, or an absent one. */
void free_view(egp_context *ctx, egp_view view);

/* ---- report.c ---- */

typedef struct bench_row {
    bench_case what;
    outcome ours, theirs;
    bool passed;
} bench_row;

/* Of the JSON. It rises when a key changes its meaning or goes, and not for a new key. */
enum { RESULTS_FORMAT = 1 };

typedef struct bench_report {
    const egp_device_info *device;
    const char *peer; /* its name; NULL without --peer */
    bool portable, json;
    const backend_choice *backend;
    double bytes_per_second, flops_per_second[EGP_C64 + 1]; /* the machine's, for JSON; or NaN */
} bench_report;

/* The lines above a table. */
void print_preamble(const bench_report *report);
/* The columns that --plugin adds, if it is given. */
void print_builtin_heading(const bench_report *report);
void print_builtin(const bench_report *report, const outcome *ours);
void print_heading(const bench_report *report);
void print_row(const bench_report *report, const bench_row *row);

/* null unless the side has a result, and the value is finite. */
json_t *json_figure(const outcome *result, double value);
/* null unless it is UTF-8. */
json_t *json_name(const char *name);
/* The keys that every op has. The caller adds its own between these two calls. */
json_t *begin_json_row(const bench_report *report, const char *op, egp_type type, int64_t n,
                       const outcome *ours, bool passed);
void end_json_row(const bench_report *report, json_t *line, const outcome *ours,
                  const outcome *theirs);

/* ---- bench.c ---- */

enum { MAX_LIST = 64 };

typedef struct list {
    int count;
    int64_t items[MAX_LIST];
} list;

/* The options, and the run so far. */
typedef struct bench {
    backend_choice backend;
    list orders, ks, types, kinds;
    int file_count;
    const char *files[MAX_LIST];
    bench_case dense; /* what the options say of every dense case */
    bool unstructured, unsymmetric, with_peer, profile;
    int repeat;
    bench_report report;
    egp_context *ctx;
    const peer *peer;
    int exit_status;
} bench;

int64_t largest_item(const list *numbers);
void start_backend(bench *b, egp_context *ctx);
/* The first case that has not passed sets the exit status. */
void count_case(bench *b, const outcome *ours, bool passed);

/* ---- machine.c ---- */

enum { UNCACHED_BYTES = 64 << 20 }; /* a smaller copy may say more of a cache than of the memory */

/* Sets the report's rates, for each type of the run. */
void measure_ceilings(bench *b);
/* The keys for the driver, the system and those rates. */
json_t *describe_machine(const bench_report *report, egp_type type);

#endif
