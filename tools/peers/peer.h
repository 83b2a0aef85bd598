/* A side of a benchmark: Eigenport, or another library that does our jobs. Each of those is a
 * module of its own, loaded when asked for, because merely linking them slows every start. */
#ifndef EIGENPORT_TOOLS_PEER_H
#define EIGENPORT_TOOLS_PEER_H

#include <eigenport/operators.h>
#include <stdlib.h>

enum { GMRES_RESTART = 30 };

typedef enum routine {
    ROUTINE_EIG, /* c = the eigenvalues of (a, b), a = the vectors if wanted; both are lost */
    /* These read the lower triangle of a symmetric or triangular matrix. */
    ROUTINE_SYMV,  /* c = a b */
    ROUTINE_GEMV,  /* c = op(a) b */
    ROUTINE_GEMM,  /* c = op(a) b */
    ROUTINE_SYMM,  /* c = a b */
    ROUTINE_SYR2K, /* c = c − a bᴴ − b aᴴ */
    ROUTINE_POTRF, /* c = its Cholesky factor */
    ROUTINE_TRSM,  /* c = op(a)⁻¹ c */
    ROUTINE_COPY,  /* c = a */
    /* These take the sparse matrix S. Iterations start from zero. */
    ROUTINE_SPMV,       /* c = S b */
    ROUTINE_SPTRSV,     /* c = S⁻¹ b, for a triangular S */
    ROUTINE_JACOBI,     /* c = iterate max_iterations, with the residual norm of each on the way */
    ROUTINE_ICCG,       /* S c = b, to the tolerance */
    ROUTINE_ICCG_BATCH, /* the same for each column, with that column of a as the values of S */
    ROUTINE_ILU_GMRES,  /* S c = b, by ILU(0) on the right */
    ROUTINE_MODES       /* S a = mass a diag(c), for the lowest c */
} routine;

static inline bool is_sparse(routine work) {
    return work >= ROUTINE_SPMV;
}

static inline bool solves_to_tolerance(routine work) {
    return work == ROUTINE_ICCG || work == ROUTINE_ICCG_BATCH || work == ROUTINE_ILU_GMRES;
}

typedef struct job {
    routine routine;
    int variant;      /* which of the side's ways to do it */
    int repeat;       /* timed runs; 0 fits them to the time they take */
    egp_view a, b, c; /* in the side's memory, with no padding, and sizes that fit an int */
    int64_t members;  /* of a batch, side by side in a, b and c; else 0 */
    egp_trans trans;

    egp_eig_options eig; /* a peer has no choice of reduction */
    bool vectors;
    int64_t count; /* eigenvalues in the range; c has room for all */

    egp_csr matrix, mass; /* on the host, with sorted, distinct columns; mass may have no rows */
    egp_triangle triangle;
    bool unconsolidated;
    double tolerance; /* on ‖b − S c‖ / ‖b‖ */
    int64_t max_iterations;
    double max_seconds; /* after which a solve may give up */
} job;

/* Members `first` to first + count − 1 of a batch. */
static inline job some_members(job batch, int64_t first, int64_t count) {
    egp_view *views[] = {&batch.a, &batch.b, &batch.c};
    for (int i = 0; i < 3; i++) {
        int64_t width = views[i]->cols / batch.members;
        *views[i] = egp_block(*views[i], 0, first * width, views[i]->rows, count * width);
    }
    batch.members = count;
    return batch;
}

static inline void free_host_job(job task) {
    free(task.a.data);
    free(task.b.data);
    free(task.c.data);
}

typedef struct job_times {
    char failure[256]; /* unless it is empty, nothing else holds */
    double setup_seconds, seconds;
    double first_seconds; /* of both, when they first ran */
    int repeats;
    int64_t iterations; /* summed over the members */
} job_times;

/* Where no more is said, a function returns null or why it failed. It serves one job at a time. */
typedef struct peer {
    const char *name; /* with versions, once it has been open */
    egp_memory memory;
    bool loops; /* takes a batch with b one member after another, so that some stand for all */
    const char *(*open)(int device, int threads); /* makes its handles */
    void (*close)(void);
    /* The name of the job's variant; null past the last. A side with one way lacks this. */
    const char *(*variant)(const job *task);
    const char *(*prepare)(const job *task); /* the workspace, or all of a sparse set-up */
    const char *(*run)(const job *task, int64_t *iterations); /* may only queue the work */
    const char *(*synchronize)(void);
    void (*release)(void); /* undoes prepare, whether that ran, failed or neither */
    /* A peer in other processes has this in place of the last four, and calls time_job there. */
    job_times (*time)(const job *task);
} peer;

/* What a module exports. */
EGP_API extern const peer eigenport_peer;

/* Loads "lapack", "cuda", "cusparse" or "petsc", or fails unless it can be opened. */
const peer *load_peer(const char *name, int device);

#endif
