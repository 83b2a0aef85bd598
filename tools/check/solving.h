/* Whole solves: making a problem, laying it out as a caller might, and judging the answer.
 * LAPACK here is the runner's oracle_solve. */
#ifndef EIGENPORT_TOOLS_CHECK_SOLVING_H
#define EIGENPORT_TOOLS_CHECK_SOLVING_H

#include "check/case.h"

/* LAPACK's three problem types, and the one without B. */
enum { STANDARD = EGP_BAX_LX + 1, PROBLEM_KINDS };
extern const char *const problem_names[PROBLEM_KINDS];

/* Makes small problems cross every block boundary. */
#define SMALL_BLOCKS                                                                               \
    "cholesky_block=12 cholesky_leaf=5 standard_form_leaf=6 tridiagonal_block=5 leaf_width=4 "     \
    "back_transform_block=7"

typedef struct problem {
    egp_view a, b;      /* on the host; the lower triangles count */
    egp_view spectrum;  /* EGP_F64; if absent, reference LAPACK supplies it when needed */
    double sensitivity; /* how many times 10 √n ε an eigenvalue may be off; 0 means 1 */
    egp_problem type;
    bool beyond_lapack; /* too large or singular, so that its errors excuse none of ours */
} problem;

/* A random symmetric A, with a well-conditioned B unless the kind is STANDARD. */
problem random_problem(egp_type type, int64_t n, int kind);
/* A copy in that type, for the running case. */
egp_view in_type(egp_view a, egp_type type);
/* The largest real or imaginary part in the lower triangle. */
double largest_entry(egp_view a);
/* Reference LAPACK's eigenvalues, computed in double. */
egp_view spectrum_of(problem *p);

/* Which arguments are in device memory. */
enum { DEVICE_A = 1, DEVICE_B = 2, DEVICE_W = 4, DEVICE_X = 8, DEVICE_ALL = 15 };

typedef struct request {
    egp_triangle triangle;
    egp_range range;
    int64_t first, last; /* an interval is drawn round these, out to the next clear gaps */
    egp_reduction reduction;
    unsigned on_device;
    bool values_only, overwrite, x_is_a;
    bool packed; /* each argument is a whole allocation, not a block of one */
} request;

/* Any triangle, range and memories for a spectrum of that size; it only reads the inputs. */
request random_request(int64_t size);

/* An unaligned block of a larger matrix, which holds NaN wherever the solver may not read. */
typedef struct argument {
    egp_view view, whole;
    egp_view original; /* a host copy of `whole` */
} argument;

typedef struct call {
    argument a, b, w, x;
    egp_eig_options options;
    egp_eig_result result;
    int64_t first, count; /* that the result should report */
} call;

call prepare_call(problem *p, request r);
egp_status make_call(egp_context *ctx, call *c);
void expect_inputs_intact(const call *c);

typedef struct solution {
    egp_view w, x; /* on the host */
    egp_reduction reduction;
} solution;

/* Fails unless the call, once made, gave the right count in order, and wrote nothing else. */
solution answer_of(const problem *p, const call *c);

enum { RESIDUAL, ORTHOGONALITY, VALUE_ERROR, MEASURES };
extern const char *const measure_names[MEASURES];

typedef struct errors {
    double of[MEASURES];
} errors;

errors errors_of(problem *p, solution s, int64_t first);
/* Zero where ours need no excuse, or LAPACK has none to give. */
errors lapack_errors(problem *p, errors ours);
void expect_within_rule(const problem *p, errors ours, errors lapacks);
/* Fails unless the eigenvalues from index `first` on, and any vectors, meet the accuracy rule. */
void expect_accurate(problem *p, solution s, int64_t first);
/* Solves, and fails unless the answer meets the accuracy rule and nothing else was written. */
solution expect_solved(egp_context *ctx, problem *p, request r);
/* Takes the spectrum from a solution with all pairs, which expect_solved has judged. */
void adopt_spectrum(problem *p, solution s);
/* The call, once made, must hold the very bits of s. */
void expect_same_answer(const call *c, solution s);

#endif
