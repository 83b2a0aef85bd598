/* The stages of the dense eigensolver. All views are in the backend's memory unless a comment
 * says otherwise, and symmetric matrices are held in their lower triangle. */
#ifndef EGP_DENSE_H
#define EGP_DENSE_H

#include "context.h"
#include "view.h"

/* The arguments of egp_eig, in the caller's memory. */
typedef struct egp_eig_problem {
    egp_view a, b, w, x;
    egp_eig_options options;
} egp_eig_problem;

static inline bool egp_wants_basis(const egp_eig_options *options) {
    return options->drop_tolerance > 0 || options->condense;
}

/* Gives back the backend's scratch since the mark, but not the host's. */
static inline void egp_release_backend(egp_context *ctx, egp_mark mark) {
    egp_release(ctx, (egp_mark){mark.backend, egp_mark_scratch(ctx).host});
}

/* Columns that pass through the host at a time. */
enum { EGP_HOST_PANEL = 128 };

/* ---- eig_arguments.c ---- */

void egp_check_eig_arguments(egp_context *ctx, const egp_eig_problem *problem);
/* The range, and the room in w and x, for a spectrum of that size. */
void egp_check_range(egp_context *ctx, const egp_eig_problem *problem, int64_t rank);
void egp_check_factor_arguments(egp_context *ctx, egp_view b, const egp_eig_options *options);
/* Completes the problem with what the factor knows of B, and checks it. */
void egp_check_factored_arguments(egp_context *ctx, egp_eig_problem *problem,
                                  const egp_b_factor *factor);
void egp_check_copy_arguments(egp_context *ctx, const egp_b_factor *factor, egp_triangle triangle,
                              egp_view to);

/* ---- scaling.c ---- */

/* The matrix meant is 2^exponent times the one stored. */
typedef struct egp_scaled {
    egp_view matrix;
    int exponent;
} egp_scaled;

/* Brings one triangle of the caller's matrix to the backend's memory, in `work` if need be. */
egp_view egp_fetch_triangle(egp_context *ctx, egp_triangle triangle, egp_view input, egp_view work);
/* One triangle of a matrix: its largest entry, and the first column that is not finite, or -1. */
typedef struct egp_magnitudes {
    egp_view matrix;
    egp_triangle triangle;
    double largest;
    int64_t bad_column;
} egp_magnitudes;

/* These three wait for the queue. The first two give doubles in host scratch, which are null unless
 * the context is running. */
double *egp_column_maxima(egp_context *ctx, egp_triangle triangle, egp_view a);
egp_view egp_real_diagonal(egp_context *ctx, egp_view a);
egp_magnitudes egp_survey_triangle(egp_context *ctx, egp_triangle triangle, egp_view a);
/* Copies the triangle to all of `work`, which may be the same matrix, and scales it by a power of 4
 * if that keeps later stages in range. Fails before writing if it holds NaN or Inf. */
egp_scaled egp_load(egp_context *ctx, const char *name, egp_magnitudes input, egp_view work);
/* Fetches, surveys and loads. */
egp_scaled egp_load_now(egp_context *ctx, const char *name, egp_triangle triangle, egp_view input,
                        egp_view work);
/* Scales c to a largest entry near 1, as householder and divide and conquer expect. Returns the
 * exponent of the power of 2 that it was divided by. */
int egp_normalize(egp_context *ctx, egp_view c);

/* ---- look_ahead.c ---- */

/* A −= V Wᴴ + W Vᴴ, or V Vᴴ if w is absent. Until the end, operators may use only A's first `width`
 * columns, and overlap the update of the others. */
void egp_begin_look_ahead(egp_context *ctx, egp_view v, egp_view w, egp_view a, int64_t width);
void egp_end_look_ahead(egp_context *ctx);

/* ---- cholesky.c ---- */

/* A zeroed `info` in scratch. */
egp_view egp_new_info(egp_context *ctx);
/* B = L Lᴴ in place. Sets info to the order of the first minor that is not positive definite. */
void egp_factor(egp_context *ctx, egp_view b, egp_view info);

/* ---- condition.c: an estimate of B's, in steps that do not wait for the queue ---- */

typedef struct egp_probes {
    egp_view start, vectors, gram; /* in scratch */
} egp_probes;

egp_probes egp_new_probes(egp_context *ctx, egp_view b);
/* With all of B, before it is factored; and then with its factor. */
void egp_probe_matrix(egp_context *ctx, egp_view b, const egp_probes *probes);
void egp_probe_factor(egp_context *ctx, egp_view l, const egp_probes *probes);
/* From the downloaded probes->gram, for that member. +Inf if it is out of range. */
double egp_condition_of(egp_type type, const void *gram, int64_t member);
/* Whether that means singular to working precision. */
bool egp_is_singular(egp_type type, double condition);
double egp_singular_condition(egp_type type); /* the least that does */

/* ---- factor.c ---- */

#define EGP_WAYS_OUT                                                                               \
    "use options.drop_tolerance for a nearly dependent basis, or options.condense for massless "   \
    "unknowns"

enum { EGP_ZERO_ROWS_FIRST, EGP_GIVEN_ORDER };

/* Of B / 4^exponent. A lone solve keeps one in scratch. */
struct egp_b_factor {
    enum { EGP_TRIANGULAR, EGP_DROPPING, EGP_CONDENSING } kind;
    egp_view matrix;   /* n × n, with the Cholesky factor L in its first `rank` rows and columns */
    egp_view basis;    /* n × n, with Q in its first n − zero_rows; absent if EGP_TRIANGULAR */
    egp_view maps;     /* for gather on real parts: the columns P and Pᵀ */
    egp_view diagonal; /* EGP_F64, of a graded B */
    int exponent;
    int64_t rank, zero_rows;
    double drop_tolerance, condition;
    double dropped_share; /* the largest dropped eigenvalue, over the largest of all */
    bool is_graded;       /* singular to working precision by its diagonal scaling alone */
    bool is_in_b, is_spent;
    egp_context *owner; /* null in scratch */
};

static inline egp_view egp_triangle_of(const egp_b_factor *factor) {
    return egp_block(factor->matrix, 0, 0, factor->rank, factor->rank);
}

static inline egp_view egp_basis_of(const egp_b_factor *factor) {
    const int64_t m = factor->basis.rows - factor->zero_rows;
    return egp_block(factor->basis, 0, 0, m, m);
}

typedef egp_view egp_allocator(egp_context *ctx, egp_type type, int64_t rows, int64_t cols);
egp_b_factor egp_empty_factor(egp_context *ctx, const egp_eig_options *options, egp_view b,
                              bool may_overwrite, egp_allocator *allocate);

/* ---- factoring.c ---- */

/* Without an `info` the factor is complete, and the steps after the first leave it alone. */
typedef struct egp_factoring {
    egp_view b; /* the caller's */
    const egp_eig_options *options;
    egp_b_factor *factor;
    egp_view info;
    egp_probes probes;
    egp_mark before_copy;
} egp_factoring;

/* Finds a basis, or queues Cholesky. Writes nothing to b. */
egp_factoring egp_begin_factoring(egp_context *ctx, const egp_eig_options *options, egp_view b,
                                  egp_b_factor *factor);
/* Fetches A while B is factored, and with one wait surveys A and judges B's pivots. */
egp_magnitudes egp_survey_meanwhile(egp_context *ctx, const egp_factoring *job, egp_view a,
                                    egp_view work, egp_eig_result *result);
/* Estimates it on the side queue, and waits only for that. b must still be intact. */
void egp_judge_condition(egp_context *ctx, const egp_factoring *job);
/* Moves a factor that is to live in b there. */
void egp_end_factoring(egp_context *ctx, const egp_factoring *job);
/* All those steps, with no A. */
void egp_factor_alone(egp_context *ctx, const egp_eig_options *options, egp_view b,
                      egp_b_factor *factor, egp_eig_result *result);

/* ---- graded.c: b and problem->a are the caller's, and intact ---- */

/* Refuses B unless it is well conditioned with its diagonal scaled to 1. Overwrites the probes'
 * start. */
void egp_require_graded(egp_context *ctx, egp_view b, egp_b_factor *factor, egp_view start);
/* Refuses a graded B unless A is scaled to match. */
void egp_require_graded_alike(egp_context *ctx, const egp_eig_problem *problem,
                              const egp_b_factor *factor);

/* ---- basis.c and subspace.c: here symmetric matrices are held whole ---- */

/* Eigenvalues below this share of the largest cannot be told from zero. */
double egp_eigenvalue_noise(egp_type type, int64_t n);
void egp_scale_columns(egp_context *ctx, egp_ratio scales, egp_view from, egp_view to);
/* A = P A Pᵀ. `work` has A's shape. */
void egp_permute(egp_context *ctx, const egp_b_factor *factor, egp_view a, egp_view work);
/* On the host: a semidefinite matrix's diagonal, and its like for any other; all positive. */
egp_view egp_balancing_sizes(egp_context *ctx, egp_view a);
/* Qᴴ A Q = Λ, which is returned ascending on the host; Qᴴ diag(sizes) Q = I, or Qᴴ Q = I if they
 * are absent. Overwrites a. */
egp_view egp_diagonalize(egp_context *ctx, egp_reduction reduction, egp_view a, egp_view sizes,
                         egp_view q);
/* Fills in a factor for dropping or condensing. b is the caller's. */
void egp_find_basis(egp_context *ctx, const egp_eig_options *options, egp_view b,
                    egp_b_factor *factor);
/* Returns the block of a that makes a definite pencil with L Lᴴ. */
egp_view egp_to_subspace(egp_context *ctx, const egp_eig_options *options,
                         const egp_b_factor *factor, egp_view a);
/* Turns its eigenvectors, in the first rows of x, into the whole's. Overwrites that same a. */
void egp_from_subspace(egp_context *ctx, const egp_b_factor *factor, egp_view a, egp_view x);

/* ---- standard_form.c ---- */

/* Multiplying B by 4ᵏ multiplies the eigenvalues, and the eigenvectors, by 2ᵏ to these powers. */
static inline int egp_power_in_values(egp_problem problem) {
    return problem == EGP_AX_LBX ? -2 : 2;
}

static inline int egp_power_in_vectors(egp_problem problem) {
    return problem == EGP_BAX_LX ? 1 : -1;
}

/* A = L⁻¹ A L⁻ᴴ, or Lᴴ A L for types 2 and 3. A's upper triangle is workspace. */
void egp_to_standard_form(egp_context *ctx, egp_problem problem, egp_view a, egp_view l);
/* Turns the standard problem's eigenvectors into the pencil's. */
void egp_from_standard_form(egp_context *ctx, egp_problem problem, egp_view l, egp_view x);

/* ---- tridiagonalize.c, band.c and back_transform.c ---- */

/* Qᴴ A Q = T, with Q = H₀ H₁ ... and Hⱼ = I − vⱼ vⱼᴴ. T's diagonal is left on A's, and its
 * subdiagonal in `sub`; vⱼ is left below the diagonal in column j. */
void egp_reduce_in_one_stage(egp_context *ctx, egp_view a, egp_view sub);
/* Qᴴ A Q = M, a band matrix left in a and r as the chase operator reads it. vⱼ is left in column j,
 * from EGP_BANDWIDTH rows below the diagonal, with zeros above it within its panel. */
void egp_reduce_to_band(egp_context *ctx, egp_view a, egp_view r);
/* The U with H₀ H₁ ... = I − U Vᴴ. The square s is workspace. */
void egp_block_reflector(egp_context *ctx, egp_view v, egp_view s, egp_view u);
/* X = H₀ H₁ ... X, where vⱼ starts `offset` rows below the diagonal of a. Zeroes a above them. */
void egp_back_transform(egp_context *ctx, egp_view a, int64_t offset, egp_view x);

/* ---- divide_conquer.c ---- */

/* A level of the tree: nodes of `width` rows, with their eigenvectors side by side in q. */
typedef struct egp_level {
    int64_t width;
    egp_view q, merge;
} egp_level;

/* Overwrites d with the ascending eigenvalues of the tridiagonal (d, e). Returns, in scratch, the
 * last level, from which egp_tridiagonal_vectors forms eigenvectors if `vectors` is set. */
egp_level egp_divide_conquer(egp_context *ctx, egp_view d, egp_view e, egp_type real, bool vectors,
                             egp_view info);
/* The eigenvectors for d(first...), one for each column of x, with rows scaled by `phase`. */
void egp_tridiagonal_vectors(egp_context *ctx, const egp_level *top, egp_view phase, int64_t first,
                             egp_view x);

/* ---- spectrum.c ---- */

/* How many eigenpairs are wanted; for an interval, how many there is room for. */
int64_t egp_most_results(const egp_eig_problem *problem);
/* Finds the wanted part of the eigenvalues 2^exponent values(0 ... n−1), and returns it in host
 * scratch, in w's type. `values` is on the host, and null unless the context is running. */
egp_view egp_select_eigenvalues(egp_context *ctx, const egp_eig_problem *problem, double *values,
                                int exponent, egp_eig_result *result);

/* ---- standard_problem.c ---- */

/* A standard problem on its way, in scratch. */
typedef struct egp_standard {
    egp_view a, d, info;     /* d gets the ascending eigenvalues */
    egp_reduction reduction; /* EGP_AUTOMATIC if small_eig has been queued instead */
    /* What the search for eigenvalues leaves for the eigenvectors. */
    egp_view phase;
    egp_level top;
    egp_mark before_top;
} egp_standard;

/* Queues small_eig on a, or else chooses a reduction. This and the next two do not wait. */
egp_standard egp_begin_standard(egp_context *ctx, const egp_eig_problem *problem, egp_view a,
                                egp_view info);
/* By the reduction, for an a whose largest entry is near 1. */
void egp_find_eigenvalues(egp_context *ctx, egp_standard *s, bool vectors);
/* The eigenvectors for d(first...). Gives back the scratch from `top` on. */
void egp_find_eigenvectors(egp_context *ctx, const egp_standard *s, int64_t first, egp_view x);

/* Returns the wanted eigenvalues of 2^exponent a in host scratch, and writes their eigenvectors to
 * the first columns of x, if it is present. Overwrites a. */
egp_view egp_finish_standard(egp_context *ctx, const egp_eig_problem *problem, egp_standard s,
                             int exponent, egp_view x, egp_eig_result *result);

/* ---- small.c ---- */

bool egp_solves_whole(const egp_context *ctx, const egp_eig_problem *problem);
/* For a batch, or for one pencil with B's factor `given`. A result's status becomes EGP_OK, or else
 * that pencil is untouched. */
void egp_solve_whole(egp_context *ctx, const egp_eig_problem *problem, const egp_b_factor *given,
                     egp_eig_result *results);
bool egp_factor_whole(egp_context *ctx, const egp_eig_options *options, egp_view b,
                      egp_b_factor *factor);

/* ---- batch_*.c ---- */

/* Pencils `first` to first + count − 1 of a batch. */
egp_eig_problem egp_some_pencils(const egp_eig_problem *batch, int64_t first, int64_t count);
/* The most pencils that egp_solve_side_by_side should take at once; 0 if memory is too short. */
int64_t egp_most_side_by_side(egp_context *ctx, const egp_eig_problem *batch);
/* On a device. A pencil that needs more care is left untouched, with the status EGP_DECLINED. */
void egp_solve_side_by_side(egp_context *ctx, const egp_eig_problem *batch,
                            egp_eig_result *results);

#endif
