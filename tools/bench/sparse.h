/* The sparse half of eigenport bench. */
#ifndef EIGENPORT_TOOLS_BENCH_SPARSE_H
#define EIGENPORT_TOOLS_BENCH_SPARSE_H

#include "bench/bench.h"
#include "peers/sparse_peer.h"

/* ---- sparse_cases.c ---- */

typedef struct sparse_op {
    const char *name;
    sparse_routine routine;
    int64_t default_k; /* 0 if it takes none */
    egp_triangle triangle;
    bool unconsolidated;
} sparse_op;

/* A generated matrix, or a file's. */
typedef struct sparse_subject {
    char name[64];
    int64_t edge; /* 0 for a file */
    egp_csr a, m;
} sparse_subject;

typedef struct sparse_case {
    const sparse_op *op;
    const sparse_subject *subject;
    int64_t k;
    sparse_job inputs;  /* in host memory */
    egp_view reference; /* Jacobi's last iterate */
} sparse_case;

/* NULL if there is none of that name. */
const sparse_op *find_sparse_op(const char *name);
sparse_case make_sparse_case(const sparse_op *op, const sparse_subject *subject, int64_t k);
void free_sparse_case(const sparse_case *c);
/* What a product in CSR must move. */
double spmv_bytes(const sparse_case *c);

/* ---- sparse_ours.c ---- */

/* Eigenport as a side, for one case at a time. */
sparse_peer our_side(const backend_choice *backend, egp_memory memory, const sparse_op *op);
/* While it is open. */
egp_context *our_context(void);
/* Of its last call. */
egp_status our_status(void);
egp_plan_info our_plan(void);

/* ---- sparse_verify.c ---- */

/* Iterates until the residual has vanished, or at most `sweeps` times. Returns how many, or 0 if it
 * has grown. A new EGP_F64 column with the iterate takes the place of *x. */
int64_t reference_jacobi(egp_csr a, egp_view b, int64_t sweeps, egp_view *x);
/* Of the host columns x, and for modes of the eigenvalues w. */
double sparse_error(const sparse_case *c, egp_view w, egp_view x);
double sparse_error_bound(const sparse_case *c);

/* ---- sparse_report.c ---- */

typedef struct sparse_outcome {
    outcome result; /* seconds are those of one sweep, for Jacobi */
    const char *variant;
    double setup_seconds;
    double iterations; /* the mean over the systems */
    int64_t columns;   /* that were computed and checked */
} sparse_outcome;

typedef struct sparse_row {
    const sparse_case *what;
    sparse_outcome ours;
    egp_plan_info plan;
    sparse_outcome theirs, their_shortest; /* the fastest variant, and the same with its set-up */
    json_t *variants;                      /* each one's seconds, or why it failed */
    bool passed;
} sparse_row;

static inline double total_seconds(const sparse_outcome *side) {
    return side->setup_seconds + side->result.seconds;
}

void print_sparse_heading(const bench_report *report);
void print_sparse_row(const bench_report *report, const sparse_row *row);

/* ---- sparse_run.c ---- */

void run_sparse(bench *b, int op_count, char **ops);

#endif
