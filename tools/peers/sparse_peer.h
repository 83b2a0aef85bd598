/* A library that does our sparse jobs: a peer's module, or Eigenport itself. */
#ifndef EIGENPORT_TOOLS_SPARSE_PEER_H
#define EIGENPORT_TOOLS_SPARSE_PEER_H

#include <eigenport/operators.h>

enum { GMRES_RESTART = 30 };

/* Iterations start from zero. */
typedef enum sparse_routine {
    SPARSE_SPMV,       /* X = A B */
    SPARSE_SPTRSV,     /* x = A⁻¹ b, for a triangular A */
    SPARSE_JACOBI,     /* x = iterate max_iterations, with the residual norm of each on the way */
    SPARSE_ICCG,       /* A x = b, to the tolerance */
    SPARSE_ICCG_BATCH, /* the same for each column of X, with that column of `values` in A */
    SPARSE_ILU_GMRES,  /* A x = b, by ILU(0) on the right */
    SPARSE_MODES       /* A X = M X diag(b), for the lowest b */
} sparse_routine;

static inline bool solves_to_tolerance(sparse_routine routine) {
    return routine == SPARSE_ICCG || routine == SPARSE_ICCG_BATCH || routine == SPARSE_ILU_GMRES;
}

typedef struct sparse_job {
    sparse_routine routine;
    int variant;           /* which of the side's ways to do it */
    egp_csr a, m;          /* on the host, with sorted, distinct columns; M may have no rows */
    egp_view values, b, x; /* in the side's memory, without padding */
    egp_triangle triangle;
    double tolerance; /* on ‖b − A x‖ / ‖b‖ */
    int64_t max_iterations;
    double max_seconds; /* after which a solve may give up */
    int repeat;         /* timed runs; 0 fits them to the time they take */
} sparse_job;

typedef struct sparse_times {
    char failure[256]; /* unless it is empty, nothing else holds */
    double setup_seconds, seconds;
    double first_seconds; /* of both, when they first ran */
    int repeats;
    int64_t iterations; /* summed over the columns that were solved */
    int64_t columns;    /* the first of X, which stand for all in `seconds` */
} sparse_times;

/* Where no more is said, a function returns NULL or why it failed. It serves one job at a time. */
typedef struct sparse_peer {
    const char *name; /* with versions, once it is open */
    egp_memory memory;
    bool loops_over_systems; /* so that some of a batch can stand for all */
    const char *(*open)(int device, int threads);
    void (*close)(void);
    /* The name of the job's variant; NULL past the last. */
    const char *(*variant)(const sparse_job *task);
    const char *(*prepare)(const sparse_job *task); /* all of the set-up, from the upload on */
    const char *(*run)(const sparse_job *task, int64_t *iterations); /* may only queue the work */
    const char *(*synchronize)(void);
    void (*release)(void); /* undoes prepare, whether that ran, failed or neither */
    /* A peer in other processes has this in place of the last four, and calls time_sparse there. */
    sparse_times (*time)(const sparse_job *task);
} sparse_peer;

/* What a module exports. */
EGP_API extern const sparse_peer eigenport_sparse_peer;

/* Loads "cusparse" or "petsc", or fails unless it can be opened. */
const sparse_peer *load_sparse_peer(const char *name, int device, int threads);

#endif
