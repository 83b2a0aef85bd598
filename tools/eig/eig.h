/* The parts of eigenport eig. Each ends the program if it fails. */
#ifndef EIGENPORT_TOOLS_EIG_H
#define EIGENPORT_TOOLS_EIG_H

#include "accuracy.h"
#include "cli.h"
#include "formats/input.h"
#include "formats/output.h"

/* ---- eig.c ---- */

typedef struct request {
    run_options run;
    egp_eig_options solve;
    const char *vectors_path;
    bool values_only, check;
    int engine; /* an egp_mpi_engine */
} request;

typedef struct pencil_files {
    matrix_file a, b;
    bool has_b;
    egp_type type; /* to solve in */
} pencil_files;

/* Leaves optind at the files. */
request parse_request(int argc, char **argv);
/* Reads the headers, which must fit each other and the request. */
void open_pencil(pencil_files *files, const request *r, int count, char **paths);
/* Begins the report's line, for report_backend to end. */
void report_solve(const request *r, egp_type type, egp_eig_result result, double seconds);
void report_condition(egp_eig_result result, int64_t n);

/* The library's message, with the command's names for its options. Valid until the next call. */
const char *in_command_terms(const char *message);
int64_t most_pairs(const request *r, int64_t n);
/* egp_eig_gpu_gain of so many of the files' pencils. */
double gpu_gain(const request *r, const pencil_files *files, int64_t pencils);
void require_room(egp_context *ctx, const request *r, egp_type type, int64_t n, int files);

/* ---- stack.c ---- */

/* Returns the exit status. */
int solve_stack(const request *r, pencil_files *files, output *vectors);

/* Some or all of the files' pencils, for the steps of solve_stack. */
typedef struct stack {
    int64_t first;
    pencil input; /* a is a batch, and b may be */
    egp_eig_options options;
    egp_view w, x;
    egp_eig_result *results;
    bool *reported; /* as bad input, before the solve */
    int exit_status;
} stack;

egp_view new_batch(egp_type type, int64_t rows, int64_t cols, int64_t count);
double bytes_per_pencil(const request *r, const pencil_files *files);
stack load_stack(egp_context *ctx, const request *r, pencil_files *files, int64_t first,
                 int64_t count);
/* The next three read only w, the results and the shapes of the input. */
void report_stack(egp_context *ctx, const request *r, const stack *s, double seconds);
/* The most pairs that a pencil has. */
int64_t widest_result(const stack *s);
void print_stack(const stack *s, int64_t widest);
void explain_failures(egp_context *ctx, stack *s);
/* x, with NaN for the vectors that a pencil lacks. */
egp_view padded_vectors(const stack *s, int64_t widest);
void check_stack(egp_context *ctx, stack *s);
void free_stack(const stack *s);

/* ---- input.c ---- */

/* The largest of some measure over the elements, and where it is first found. */
typedef struct peak {
    double value;
    int64_t row, col;
} peak;

/* Returns whether p is the new top. */
static inline bool raise_peak(peak *top, peak p) {
    bool above =
        p.value > top->value ||
        (p.value == top->value && (p.col < top->col || (p.col == top->col && p.row < top->row)));
    if (above) {
        *top = p;
    }
    return above;
}

/* As find_flaw, from the largest element, and the one that differs most from its opposite. */
complaint judge_elements(const matrix_file *file, const char *name, egp_type type,
                         matrix_entry largest, matrix_entry worst, double complex opposite);
/* Whether the file's matrix a is finite, Hermitian and in the type's range. */
bool is_flawless(const matrix_file *file, egp_view a, egp_type type);
/* Why one is not. */
complaint find_flaw(const matrix_file *file, const char *name, egp_view a, egp_type type);
/* Reads and closes the file, whose matrix must be finite, Hermitian and in the type's range. */
egp_view read_hermitian(matrix_file *file, const char *name, egp_type type);

/* ---- check.c ---- */

/* Reports the accuracy of the eigenvalues, and of their vectors unless x is absent. Returns
 * whether they meet the accuracy rule. */
bool check_solution(egp_context *ctx, pencil input, const egp_eig_options *options, egp_view w,
                    egp_view x, egp_eig_result result);

/* ---- project.c ---- */

typedef struct projection {
    pencil pencil;
    egp_view x;
    double blur; /* after dropping, ε times the condition of the B that is kept; else 0 */
} projection;

/* The pencil, dropped or condensed to that rank, and x in its basis. The caller frees the three
 * views. */
projection project(egp_context *ctx, pencil input, const egp_eig_options *options, int64_t rank,
                   egp_view x);

#endif
