/* eigenport eig under an MPI launcher.
 *
 * A rank may fail anywhere. It then waits for the others at their next keep_step, and all end with
 * its status. So keep_step must come between whatever can fail and the next communication. */
#ifndef EIGENPORT_TOOLS_RANKS_H
#define EIGENPORT_TOOLS_RANKS_H

#include "eig/eig.h"

#include <eigenport/mpi.h>

/* ---- ranks.c ---- */

EGP_API int eig_on_ranks(int argc, char **argv);

int this_rank(void);
void keep_step(void);
/* What is written to stderr between these two appears in the order of the ranks. */
void hold_reports(void);
void release_reports(void);
/* This rank's, before the team has shared out the cores. */
int likely_threads(void);
/* gpu_gain, beside so many threads. */
double gain_over(int threads, const request *r, const pencil_files *files, int64_t pencils);
/* All take a GPU if one rank's gain repays it. */
egp_mpi_team *open_team(const backend_choice *choice, double gain);
void require_team(const egp_mpi_team *team, egp_status status);
/* The memory of this rank, taken to be like the others of its node. */
void require_node_memory(double bytes, const char *purpose);
void report_ranks(const egp_mpi_team *team);

/* ---- stack.c and pencil.c. `vectors` is null except on rank 0; each returns the exit status ----
 */

int share_stack(const request *r, pencil_files *files, output *vectors);
int share_pencil(const request *r, pencil_files *files, output *vectors);

/* ---- files.c: MPI-IO ---- */

void require_blockwise(const matrix_file *file);
/* This rank's blocks of the file's matrix, or of its transpose, in the file's type. */
egp_view read_blocks(const matrix_file *file, const egp_mpi_matrix *layout, bool transposed);
/* Each completes and commits the output. */
void write_blocks(const char *path, output *vectors, const egp_mpi_matrix *x);
void write_members(const char *path, output *vectors, egp_view x, int64_t first, int64_t total);

#endif
