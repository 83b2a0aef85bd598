/* The parts of egp_modes. They work on K and M scaled to entries near 1, and on A = K + σ M with a
 * shift σ that makes it positive definite. As in storage.h, each structure starts zeroed and is
 * freed built or not. What lasts is in pools, because egp_eig may replace the context's scratch. */
#ifndef EGP_MODES_H
#define EGP_MODES_H

#include "factor.h"
#include "sparse/iteration.h"

/* ---- pencil.c ---- */

typedef struct egp_pencil {
    int64_t n;
    egp_type type;
    int k_exponent, m_exponent; /* the caller's matrices are 2^exponent times these */
    double k_norm, m_norm;      /* the longest rows, which bound the 2-norms from below */
    egp_sparse k, m;
    egp_product by_k, by_m;

    /* On the host. */
    egp_terms terms; /* K and σ M */
    double *k_diagonal, *m_diagonal, *a_diagonal;

    int64_t masses; /* the nonzero rows of M */
    bool lumped;
    bool floats;        /* K's rows sum to zero, as those of a free body do */
    double least_shift; /* with less, A has a negative diagonal entry */

    egp_sum a; /* only where it is needed */
    bool is_formed;
    egp_pool pool;
} egp_pencil;

/* m may be null. Refuses what single entries show to be wrong. */
void egp_load_pencil(egp_context *ctx, egp_pencil *p, egp_csr k, const egp_csr *m);
/* Returns whether A's diagonal is positive. */
bool egp_set_shift(egp_pencil *p, double shift);
/* Brings p->a up to date. */
egp_sum *egp_form_shifted(egp_context *ctx, egp_pencil *p);
/* A square diagonal matrix, whose values stay where they are. */
egp_csr egp_diagonal_csr(egp_context *ctx, egp_pool *pool, egp_view values);
/* X = diag(sizes)^(±1/2) times numbers in (−1, 1) that depend on their place alone, where X starts
 * at column `first`. `sizes` is on the host, and null or a 0 in it stands for 1. */
void egp_fill_random(egp_context *ctx, const double *sizes, bool divides, int64_t first,
                     egp_view x);
void egp_free_pencil(egp_context *ctx, egp_pencil *p);

static inline double egp_shift_of(const egp_pencil *p) {
    return p->terms.second.weight;
}

/* ---- probe.c: the spectrum of T A, for a preconditioner T, from CG on one vector ---- */

typedef enum egp_verdict { EGP_UNDECIDED, EGP_DEFINITE, EGP_SINGULAR, EGP_NEGATIVE } egp_verdict;

typedef struct egp_probe {
    const egp_hdc *a;
    const egp_inverse *t;
    egp_verdict verdict;
    int64_t steps;
    double lowest, highest; /* once it is EGP_DEFINITE */
    egp_view vectors, sums;
    double *known; /* the sums, on the host */
    egp_pool pool;
} egp_probe;

/* `diagonal` is A's, on the host. */
egp_probe egp_begin_probe(egp_context *ctx, const egp_sum *a, const double *diagonal,
                          const egp_inverse *t);
/* Takes some more steps, and returns true, unless there is a verdict already. */
bool egp_advance_probe(egp_context *ctx, egp_probe *probe);

/* ---- inverse.c: A⁻¹, or a symmetric approximation whose quality is known ---- */

typedef struct egp_shift_invert {
    egp_preconditioner kind;
    bool automatic;  /* it may still turn to EGP_CHOLESKY */
    int64_t columns; /* of the block */
    double quality;  /* it is at least this much of A⁻¹ */

    egp_sparse_factor factor;
    egp_csr pattern; /* of A, once it is ordered */
    bool dissected;

    egp_inverse base; /* of a Chebyshev polynomial on low ... high */
    int degree;
    double low, high;
} egp_shift_invert;

/* `kind` may be EGP_ANY_PRECONDITIONER. */
void egp_choose_inverse(egp_context *ctx, egp_shift_invert *t, const egp_pencil *p,
                        egp_preconditioner kind, int64_t columns);
/* Returns whether K + shift M is positive definite. If not, t needs another shift. */
bool egp_try_shift(egp_context *ctx, egp_shift_invert *t, egp_pencil *p, double shift);
/* W ≈ A⁻¹ R. `work` has three times their columns. */
void egp_shift_and_invert(egp_context *ctx, const egp_shift_invert *t, const egp_pencil *p,
                          egp_view r, egp_view w, egp_view work);
void egp_free_shift_invert(egp_context *ctx, egp_shift_invert *t);

/* ---- costs.c: seconds on a nominal machine, since a clock would not give the same bits ---- */

/* A step of CG with that matrix. */
double egp_step_seconds(const egp_context *ctx, egp_csr a, int64_t columns);
double egp_factoring_seconds(const egp_sparse_factor *f);
/* Whether a run with the factors would cost less than `budget`. Orders A as far as that repays, and
 * if so, lays out t->factor. */
bool egp_factors_pay(egp_context *ctx, egp_shift_invert *t, const egp_pencil *p, double budget);
/* A whole run with the polynomial, where the probe takes that many steps. */
double egp_polynomial_seconds(const egp_context *ctx, const egp_shift_invert *t,
                              const egp_pencil *p, double steps);

/* ---- ritz.c: LOBPCG's projected problem, in double precision ---- */

typedef struct egp_ritz {
    int64_t block;
    egp_view sums;         /* Sᵀ A S and Sᵀ M S, as egp_project leaves them */
    egp_view coefficients; /* of the new X, and then of the new P, in the basis S */
    double *values;        /* the block's lowest, ascending */
} egp_ritz;

/* Directions whose squared sine with the others is less are dropped. */
static inline double egp_least_sine(egp_type type) {
    return type == EGP_F32 ? 1e-2 : 1e-6;
}

egp_ritz egp_take_ritz(egp_context *ctx, egp_pool *pool, egp_type type, int64_t block,
                       int64_t order);
/* Takes in the columns first ... of the basis S, a block of them or all that are left, from their
 * `images` [A S, M S]. */
void egp_project(egp_context *ctx, const egp_ritz *ritz, egp_view s, int64_t first,
                 egp_view images);
/* Solves on a basis of `order` columns, with directions P for the last `active` of the block.
 * Returns false, and changes nothing, if A is not positive definite there. */
bool egp_rayleigh_ritz(egp_context *ctx, egp_ritz *ritz, int64_t order, double shift,
                       int64_t active, bool may_drop);
/* The rank of Sᵀ M S. */
int64_t egp_projected_rank(egp_context *ctx, const egp_ritz *ritz, int64_t order);

/* ---- The state of the search ---- */

/* What is summed for each column x of X, with its residual r and w ≈ A⁻¹ r. */
typedef enum egp_dot {
    EGP_X_A_X,
    EGP_X_M_X,
    EGP_X_X,
    EGP_X_DIAG_K_X,
    EGP_X_DIAG_M_X,
    EGP_R_R,
    EGP_R_W,
    EGP_UNUSED,
    EGP_DOT_COUNT
} egp_dot;

typedef struct egp_search {
    egp_context *ctx;
    egp_pencil *p;
    egp_modes_options options;
    egp_modes_result result;
    int64_t wanted, block, directions; /* the last two are the columns of X and of P */
    bool dense;                        /* the first S is the whole space */

    egp_view room;         /* Lanczos's vectors, and then these two: */
    egp_view basis, spare; /* S = [X, P, W], and room for the next that is workspace until then */
    egp_view images;       /* [A X, M X], or the same for another part of S */
    egp_ritz ritz;

    egp_view sums;
    double *known; /* the sums, on the host */
    /* The worst among the wanted modes: */
    double excess;       /* error over what is allowed, so that at most 1 is success */
    double cancellation; /* relative error that rounding A's entries can cause */

    egp_shift_invert t;
    int shifts;
    double unsafe; /* the largest shift that is known to be too small */
    double spread; /* of the block's eigenvalues, a step ago */
    double reviewed_excess;
} egp_search;

static inline void egp_report(const egp_search *s) {
    if (s->options.monitor && egp_running(s->ctx)) {
        s->options.monitor(s->options.monitor_data, s->result.iterations, s->result.residual);
    }
}

/* ---- measure.c ---- */

/* What is known of an approximate eigenpair. */
typedef struct egp_estimate {
    double shifted;  /* λ + σ */
    double eta;      /* bounds ‖r‖ in the norm of A⁻¹ over ‖x‖ in that of A */
    double residual; /* the one of the tolerance */
    double rounding; /* how far rounding A's entries can move λ */
    bool crowded;    /* it may have close neighbours that the block does not show */
} egp_estimate;

/* Its error over what is allowed. */
double egp_excess(const egp_search *s, egp_estimate mode);
/* Of column j of X, as last measured. */
egp_estimate egp_measured(const egp_search *s, int64_t j);
/* [A X, M X] in s->images, with care if cancellation could pass that relative error. */
egp_view egp_images(const egp_search *s, egp_view x, double error);
/* Judges X, and leaves its images, and W for all but its first `locked` columns. */
void egp_measure_block(egp_search *s, int64_t locked);
/* Makes the wanted columns of X orthonormal, and judges them. */
void egp_measure_wanted(egp_search *s);
/* Whether a wanted column is lost to rounding, and lies in M's null space. */
bool egp_is_null_vector(const egp_search *s);

/* ---- mass.c: both fail if M does not suit ---- */

/* Whether it is positive semidefinite. Overwrites the factor. */
void egp_check_mass(egp_search *s);
/* No block is wider than M's rank, which is the number of finite eigenvalues. */
void egp_limit_block(egp_search *s, int64_t rank);

/* ---- shift.c. Those that return a bool say whether the shift changed. ---- */

#define EGP_NO_SHIFT                                                                               \
    "no shift makes K + σ M positive definite: K must be positive definite where M is zero"

void egp_first_shift(egp_search *s);
/* For an A that Rayleigh–Ritz found not to be positive definite after all. */
void egp_reject_shift(egp_search *s);
/* A nearly singular A costs the higher modes digits, and the polynomial time. */
bool egp_raise_shift(egp_search *s);
/* A search that has stalled may lack just those digits. */
bool egp_level_shift(egp_search *s);
/* Seen from a distant shift, the modes are close together and slow to converge. */
bool egp_lower_shift(egp_search *s, egp_estimate lowest);

/* ---- The two methods, each in the file of its name. They leave X in s->basis. ---- */

/* With the factors. Returns whether it has left an X, and measured it. */
bool egp_lanczos(egp_search *s);
/* From the X that is there if `warm`, or else from a random one. */
void egp_lobpcg(egp_search *s, bool warm);

/* ---- search.c ---- */

/* Writes the scaled problem's eigenvalues to the host, and returns its vectors, which are in p's
 * pool. The options have no defaults left but the preconditioner. */
egp_view egp_find_modes(egp_context *ctx, egp_pencil *p, egp_modes_options options, int64_t wanted,
                        double *values, egp_modes_result *result);

#endif
