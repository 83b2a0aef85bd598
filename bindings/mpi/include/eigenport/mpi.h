/* Eigenport over MPI: a batch spread over the ranks, or one pencil in ScaLAPACK's layout.
 *
 * A call that takes a team and returns a status is collective, and gives every rank the same status
 * and message. */
#ifndef EIGENPORT_MPI_H
#define EIGENPORT_MPI_H

#include <eigenport.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Teams ---- */

/* A copy of a communicator, and a context on each of its ranks. */
typedef struct egp_mpi_team egp_mpi_team;

/* The ranks of a node take its GPUs in turn, from options->device on, and divide its cores unless
 * OMP_NUM_THREADS is set. options may be NULL. For one pencil only rank 0 uses a GPU, so the others
 * may ask for "cpu". After a failure *team still holds the message, and must be destroyed. */
EGP_API egp_status egp_mpi_create(egp_mpi_team **team, MPI_Comm communicator,
                                  const egp_context_options *options);
/* Collective, and before MPI_Finalize. */
EGP_API void egp_mpi_destroy(egp_mpi_team *team);
EGP_API const char *egp_mpi_message(const egp_mpi_team *team);
/* This rank's context, which the team owns. */
EGP_API egp_context *egp_mpi_context(const egp_mpi_team *team);
/* How many threads this rank has in the team's calls. */
EGP_API int egp_mpi_threads(const egp_mpi_team *team);

/* ---- Many pencils ---- */

typedef struct egp_mpi_share {
    int64_t first, count;
} egp_mpi_share;

/* This rank's part of an even split, in which the lowest ranks take the remainder. */
EGP_API egp_mpi_share egp_mpi_share_of(const egp_mpi_team *team, int64_t pencils);

/* egp_eig_batch on each rank's own pencils, of which it may have any number, or none. The whole
 * batch is those of rank 0, then those of rank 1, and so on; the message counts pencils so. */
EGP_API egp_status egp_mpi_eig_batch(egp_mpi_team *team, egp_view a, egp_view b, egp_view w,
                                     egp_view x, const egp_eig_options *options,
                                     egp_eig_result *results);

/* Joins the ranks' batches in `all`, which only the root needs. Both are in host memory. */
EGP_API egp_status egp_mpi_gather(egp_mpi_team *team, int root, egp_view mine, egp_view all);
/* The same for each rank's `count` results, of which there are `total`. */
EGP_API egp_status egp_mpi_gather_results(egp_mpi_team *team, int root, const egp_eig_result *mine,
                                          int64_t count, egp_eig_result *all, int64_t total);

/* ---- One pencil. Without ScaLAPACK in the build, the calls return EGP_NO_BACKEND ---- */

/* Rows or columns, dealt out in blocks. This rank has `place` in the round, or -1 off the grid. */
typedef struct egp_mpi_axis {
    int size, block, processes, place;
} egp_mpi_axis;

/* How many of the indices below `end` this rank holds. */
static inline int64_t egp_mpi_held(egp_mpi_axis axis, int64_t end) {
    if (axis.place < 0) {
        return 0;
    }
    const int64_t round = (int64_t)axis.block * axis.processes;
    const int64_t rest = end % round - (int64_t)axis.place * axis.block;
    return end / round * axis.block + (rest < 0 ? 0 : rest < axis.block ? rest : axis.block);
}

/* The index in the whole matrix of a local one. Both count from 0. */
static inline int64_t egp_mpi_index(egp_mpi_axis axis, int64_t local) {
    return (local / axis.block * axis.processes + axis.place) * axis.block + local % axis.block;
}

/* A block-cyclic matrix in host memory, made by one of the next two calls. All zeros is absent. */
typedef struct egp_mpi_matrix {
    egp_view local;
    egp_mpi_axis rows, cols;
    int descriptor[9];
} egp_mpi_matrix;

/* A ScaLAPACK array, whose BLACS grid holds some or all of the team's ranks. A rank off the grid
 * gives the same descriptor, with the context -1. */
EGP_API egp_mpi_matrix egp_mpi_wrap(egp_type type, const void *data, const int descriptor[9]);
/* Zeros, on a grid that suits so many rows and lasts as long as the team. Release it with
 * free(matrix->local.data). */
EGP_API egp_status egp_mpi_allocate(egp_mpi_team *team, egp_type type, int64_t rows, int64_t cols,
                                    egp_mpi_matrix *matrix);

typedef enum egp_mpi_engine {
    EGP_MPI_AUTOMATIC, /* gathered where a GPU holds it and is faster, else ELPA, else ScaLAPACK */
    EGP_MPI_ELPA,      /* for double precision, in two stages */
    EGP_MPI_SCALAPACK,
    EGP_MPI_GATHERED /* egp_eig on rank 0 */
} egp_mpi_engine;

EGP_API const char *egp_mpi_engine_name(egp_mpi_engine engine);

/* As egp_eig, but without EGP_INTERVAL, drop_tolerance and condense. Every rank gets all of w, in
 * host memory. *engine is the one to use and then the one that ran; NULL is automatic. */
EGP_API egp_status egp_mpi_eig(egp_mpi_team *team, egp_mpi_matrix a, egp_mpi_matrix b, egp_view w,
                               egp_mpi_matrix x, const egp_eig_options *options,
                               egp_mpi_engine *engine, egp_eig_result *result);

#ifdef __cplusplus
}
#endif
#endif
