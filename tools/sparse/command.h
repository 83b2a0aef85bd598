/* What the sparse subcommands share. Each function ends the program if it fails. */
#ifndef EIGENPORT_TOOLS_SPARSE_COMMAND_H
#define EIGENPORT_TOOLS_SPARSE_COMMAND_H

#include "cli.h"
#include "formats/input.h"
#include "formats/output.h"
#include "sparse/csr.h"

/* In the order of egp_method and egp_preconditioner, for parse_choice and choice_name. */
#define METHODS "auto|cg|gmres|bicgstab|jacobi"
#define PRECONDITIONERS "auto|none|jacobi|ic|ilu|ilut|block-jacobi|ras"

/* ---- input.c ---- */

/* Reads the header of a real square matrix. */
void open_sparse(matrix_file *file, const char *path);
/* Refuses a header whose rows are mostly empty, which would cost time and memory for nothing. */
void require_filled_rows(const matrix_file *file);
/* Reads and closes the file, whose matrix must be finite and in the type's range. */
egp_csr read_sparse(matrix_file *file, const char *name, egp_type type);
/* The same two for real columns of n rows, which may be a 1-D .npy. */
void open_columns(matrix_file *file, const char *path, const char *name, int64_t n);
egp_view read_columns(matrix_file *file, const char *name, egp_type type);

/* The context for iterating with A on that many vectors: a GPU only where it repays its start. */
egp_context *open_sparse_backend(const backend_choice *choice, egp_csr a, int64_t vectors);

/* ---- progress.c ---- */

#define HISTORY_HELP "  --history FILE      write 'ITERATION RESIDUAL' for each iteration\n"

/* Shows an iteration on standard error if that is a terminal, and records it in a file. */
typedef struct progress {
    egp_monitor *monitor; /* to be given this struct as its data; null if nobody watches */
    output *history;
    bool on_terminal, shown;
    double due;
} progress;

/* history may be null. */
progress begin_progress(output *history);
/* Clears the terminal's line. Call it before anything else is printed. */
void end_progress(progress *p);
/* Like require. But a run that did not converge keeps its history, to show why, and gives up only
 * its `result`, which may be null. */
void require_converged(const egp_context *ctx, egp_status status, output *result);

#endif
