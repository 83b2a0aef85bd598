/* How ranks keep in step. A failure is recorded where it happens, and egp_agree tells the others.
 * Code branches around communication only on what all ranks know alike. */
#ifndef EIGENPORT_MPI_TEAM_H
#define EIGENPORT_MPI_TEAM_H

#include <eigenport/mpi.h>
#include <eigenport/operators.h>
#include <inttypes.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define REFUSE(...) egp_team_fail(team, EGP_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct egp_verdict {
    egp_status status;
    bool of_one_pencil; /* and so less grave than a failure of the call */
    char message[512];
} egp_verdict;

struct egp_mpi_team {
    MPI_Comm ranks, node;
    int rank, size;
    int threads, callers_threads;
    egp_context *ctx;
    size_t memory_limit;
    bool is_open;
    egp_verdict verdict;
    int *counts, *starts; /* for each rank, in a gather */
    int *grids;           /* BLACS contexts, by their number of ranks less 1 */
    void (*close_grids)(egp_mpi_team *team);
};

/* A call begins only if this is true, and then ends with egp_team_leave. */
bool egp_team_enter(egp_mpi_team *team);
egp_status egp_team_leave(egp_mpi_team *team);
/* Of a call that could not begin. */
egp_status egp_team_status(const egp_mpi_team *team);
/* The first failure sticks. */
[[gnu::format(printf, 3, 4)]]
void egp_team_fail(egp_mpi_team *team, egp_status status, const char *format, ...);
/* Collective: all take the gravest failure, from the lowest rank. Returns whether there is none. */
bool egp_agree(egp_mpi_team *team);

typedef struct egp_argument {
    const char *name;
    int64_t value;
} egp_argument;

/* Collective: fails unless the values are equal on all ranks where they `matter`. */
void egp_require_alike(egp_mpi_team *team, const egp_argument *arguments, int count, bool matter);
void egp_require_options_alike(egp_mpi_team *team, const egp_eig_options *options, bool matter);
/* Collective: fails if the node cannot hold what its ranks want, rather than be killed later. */
void egp_require_memory(egp_mpi_team *team, double bytes);
/* Zeros, for free. null after any failure. */
void *egp_team_memory(egp_mpi_team *team, int64_t count, int64_t size);

#endif
