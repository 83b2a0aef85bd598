/* Other libraries that do our jobs. Each is a module of its own, loaded when asked for, because
 * merely linking them slows every start. */
#ifndef EIGENPORT_TOOLS_PEER_H
#define EIGENPORT_TOOLS_PEER_H

#include <eigenport/operators.h>
#include <stdlib.h>

/* The operators read the lower triangle of a symmetric or triangular matrix. */
typedef enum routine {
    ROUTINE_EIG,   /* c = the eigenvalues of (a, b), a = the vectors if wanted; both are lost */
    ROUTINE_SYMV,  /* c = a b */
    ROUTINE_GEMV,  /* c = op(a) b */
    ROUTINE_GEMM,  /* c = op(a) b */
    ROUTINE_SYMM,  /* c = a b */
    ROUTINE_SYR2K, /* c = c − a bᴴ − b aᴴ */
    ROUTINE_POTRF, /* c = its Cholesky factor */
    ROUTINE_TRSM,  /* c = op(a)⁻¹ c */
    ROUTINE_COPY   /* c = a */
} routine;

/* The views have no padding, and sizes that fit an int. */
typedef struct job {
    routine routine;
    egp_trans trans;
    egp_eig_options eig; /* a peer has no choice of reduction */
    bool vectors;
    int64_t count; /* eigenvalues in the range; c has room for all */
    egp_view a, b, c;
    int64_t pencils; /* of a batch, side by side in a, b and c; else 0 */
} job;

/* Pencils `first` to first + count − 1 of a batch. */
static inline job some_pencils(job batch, int64_t first, int64_t count) {
    int64_t n = batch.a.rows;
    batch.a = egp_block(batch.a, 0, first * n, n, count * n);
    batch.b = egp_block(batch.b, 0, first * n, n, count * n);
    batch.c = egp_block(batch.c, 0, first, n, count);
    batch.pencils = count;
    return batch;
}

static inline void free_host_job(job task) {
    free(task.a.data);
    free(task.b.data);
    free(task.c.data);
}

/* Each function returns NULL, or why it failed. A peer serves one job at a time. */
typedef struct peer {
    const char *name; /* with versions, once it is open */
    egp_memory memory;
    const char *(*open)(int device); /* makes its handles */
    void (*close)(void);
    const char *(*prepare)(const job *task); /* allocates the workspace */
    const char *(*run)(const job *task);     /* may only queue the work */
    const char *(*synchronize)(void);
    void (*release)(void);   /* frees the workspace, after a failure too */
    bool loops_over_pencils; /* takes a batch with B one pencil after another */
} peer;

/* What a module exports. */
EGP_API extern const peer eigenport_peer;

/* Loads "lapack" or "cuda", or fails unless it can be opened. */
const peer *load_peer(const char *name, int device);

#endif
