/* M⁻¹ ≈ A⁻¹ for a square egp_sparse. As in storage.h, the structure starts zeroed, is freed built
 * or not, and its functions run inside a call. */
#ifndef EGP_SPARSE_PRECONDITIONER_H
#define EGP_SPARSE_PRECONDITIONER_H

#include "ilu.h"

typedef struct egp_inverse {
    egp_plan_options options; /* with the defaults filled in */
    double scale;             /* EGP_NO_PRECONDITIONER: 1, unless A is extreme */
    egp_view reciprocals;     /* EGP_DIAGONAL */
    egp_coloured coloured;    /* EGP_IC */
    egp_cpjds ic;
    double shift;
    egp_ilu ilu; /* the others */
    /* The owner sets these before the build. */
    bool exchanges_rows; /* EGP_ILUT */
    bool keeps_order;    /* EGP_IC */
    egp_pool pool;
} egp_inverse;

/* Whether numbers of that size need no scaling before an iteration. */
static inline bool egp_is_moderate(double size, egp_type type) {
    const double largest = type == EGP_F32 ? 0x1p24 : 0x1p100;
    return 1 / largest <= size && size <= largest;
}

/* The power of two, in the type's range, that brings a finite size nearest to 1. */
static inline double egp_scale_to_one(double size, egp_type type) {
    const int widest = (type == EGP_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    return size == 0 ? 1 : ldexp(1, (int)egp_max(egp_min(-ilogb(size), widest), -widest));
}

/* In magnitude. */
double egp_largest_entry(const egp_context *ctx, egp_csr host);

/* Defaults for the fields that apply to options.method and .preconditioner; zero for the rest. */
egp_plan_options egp_complete_options(const egp_context *ctx, egp_plan_options options, int64_t n);

/* Whether the options call for the fused iccg, which needs A beside its factors. */
static inline bool egp_is_iccg(egp_plan_options options) {
    return options.method == EGP_CG && options.preconditioner == EGP_IC && !options.unconsolidated;
}

/* options.preconditioner is not EGP_ANY_PRECONDITIONER, and the method may be left zero. EGP_IC
 * needs a mirrored pattern. A matrix that does not suit fails with EGP_NOT_POSITIVE_DEFINITE or
 * EGP_ZERO_PIVOT, and other values may then be tried by egp_refill_inverse. */
void egp_build_inverse(egp_context *ctx, egp_inverse *m, egp_sparse *a, egp_plan_options options);
/* After egp_reload_sparse. */
void egp_refill_inverse(egp_context *ctx, egp_inverse *m, egp_sparse *a);
/* Z = M⁻¹ R, for any number of columns in the backend's memory. Z does not overlap R. */
void egp_apply_inverse(egp_context *ctx, const egp_inverse *m, egp_view r, egp_view z);
void egp_free_inverse(egp_context *ctx, egp_inverse *m);

/* Whether the flaws from a survey leave A symmetric, with a positive diagonal. */
static inline bool egp_looks_definite(const int32_t *flaws) {
    return flaws[EGP_FLAW_ASYMMETRIC] < 0 && flaws[EGP_FLAW_ZERO_DIAGONAL] < 0 &&
           flaws[EGP_FLAW_NEGATIVE_DIAGONAL] < 0;
}

/* Fails unless A looks so, which `user` needs. */
void egp_demand_definite(egp_context *ctx, egp_sparse *a, const char *user);

#endif
