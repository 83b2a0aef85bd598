/* What runs where the caller leaves the choice open: the first of a row of ever stronger attempts
 * that suits the matrix, and the next one when that fails. */
#include "plan.h"

#include <math.h>

/* Exchanging rows saves a matrix with a poor diagonal, but ruins the incomplete factors of others,
 * such as saddle points and strong convection. So each ILUT is tried without that first. */
typedef enum egp_attempt {
    BAND, /* exact LU, or for one who names IC, that in A's own order */
    DEFINITE,
    GENERAL,
    THRESHOLD,
    THRESHOLD_EXCHANGED,
    NEARLY_COMPLETE,
    NEARLY_COMPLETE_EXCHANGED,
    NONE
} egp_attempt;

enum {
    DEFAULT_RESTART = 30,
    DEFAULT_ROW_FILL = 20,
    MOST_SWEEPS = 100000,
    ROWS_A_CPU_SUBDOMAIN = 256, /* at least */
    ROWS_A_GPU_SUBDOMAIN = 4096,
    WIDEST_NARROW_BAND = 12,   /* on average, on each side of the diagonal */
    SHORTEST_NARROW_BAND = 256 /* in widths */
};

static int64_t default_subdomains(const egp_context *ctx, int64_t n) {
    const egp_device_info *device = &ctx->backend.info;
    return device->memory == EGP_HOST ? egp_min(device->compute_units, n / ROWS_A_CPU_SUBDOMAIN)
                                      : n / ROWS_A_GPU_SUBDOMAIN;
}

#define GIVEN_OR(field, value) (options.field > 0 ? options.field : (value))

egp_plan_options egp_complete_options(const egp_context *ctx, egp_plan_options options, int64_t n) {
    const egp_preconditioner kind = options.preconditioner;
    const bool in_parts = kind == EGP_BLOCK_JACOBI || kind == EGP_RAS;
    const int64_t parts = GIVEN_OR(subdomains, egp_max(default_subdomains(ctx, n), 2));
    const bool can_fuse =
        options.method == EGP_JACOBI || (options.method == EGP_CG && kind == EGP_IC);
    return (egp_plan_options){
        .method = options.method,
        .preconditioner = kind,
        .restart = options.method == EGP_GMRES ? GIVEN_OR(restart, DEFAULT_RESTART) : 0,
        .damping = options.method == EGP_JACOBI ? GIVEN_OR(damping, 1) : 0,
        .fill_level = kind == EGP_ILU || in_parts ? options.fill_level : 0,
        .drop_tolerance = kind == EGP_ILUT ? GIVEN_OR(drop_tolerance, 1e-4) : 0,
        .row_fill = kind == EGP_ILUT ? GIVEN_OR(row_fill, DEFAULT_ROW_FILL) : 0,
        .subdomains = in_parts ? (int)egp_min(parts, n) : 0,
        .overlap = kind == EGP_RAS ? GIVEN_OR(overlap, 1) : 0,
        .unconsolidated = can_fuse && options.unconsolidated,
    };
}

int64_t egp_default_limit(egp_method method, int64_t n, bool impatient) {
    const double growth = fmin(20 * (double)n, (impatient ? 100 : 500) * sqrt((double)n));
    return method == EGP_JACOBI ? MOST_SWEEPS : 1000 + (int64_t)growth;
}

/* Then Gershgorin's discs bound the condition by 200, and CG is quick in any order. */
static bool is_strongly_dominant(egp_context *ctx, egp_sparse *matrix) {
    const egp_csr a = egp_on_host(ctx, matrix, true);
    for (int64_t i = 0; egp_running(ctx) && i < a.rows; i++) {
        double margin = 0;
        for (int32_t e = a.starts[i]; e < a.starts[i + 1]; e++) {
            const double size = fabs(egp_entry_value(&a, e));
            margin += a.columns[e] == i ? 0.99 * size : -size;
        }
        if (margin < 0) {
            return false;
        }
    }
    return true;
}

/* In a long, narrow band a multicolour order takes about n iterations, while an exact LU is only a
 * few times A's size. Its fill stays within the envelope, which a few long rows hardly widen. */
static bool has_narrow_pattern(egp_context *ctx, egp_sparse *a) {
    const egp_csr pattern = egp_on_host(ctx, a, false);
    const int64_t n = pattern.rows;
    const int64_t most = n * egp_min(WIDEST_NARROW_BAND, n / SHORTEST_NARROW_BAND);
    int64_t envelope = 0;
    for (int64_t i = 0; egp_running(ctx) && i < n && envelope < most; i++) {
        if (pattern.starts[i] < pattern.starts[i + 1]) {
            envelope += egp_max(i - pattern.columns[pattern.starts[i]], 0);
        }
    }
    return envelope < most;
}

/* ILUT's work grows as n times the square of this. */
static int affordable_row_fill(int64_t n) {
    return (int)fmin(sqrt(1e9 / (double)n), 500);
}

static bool suits(egp_plan *plan, egp_attempt attempt) {
    const egp_plan_options given = plan->given;
    const int32_t *flaws = plan->a.flaws;
    const bool open = given.preconditioner == EGP_ANY_PRECONDITIONER && given.method != EGP_JACOBI;
    const bool may_fill = open && given.method != EGP_CG;
    const bool symmetric = flaws[EGP_FLAW_ASYMMETRIC] < 0;
    const bool has_diagonal = flaws[EGP_FLAW_ZERO_DIAGONAL] < 0;
    const bool on_host = plan->ctx->backend.info.memory == EGP_HOST;
    switch (attempt) {
    case BAND:
        return (open || (given.preconditioner == EGP_IC && on_host)) && symmetric && has_diagonal &&
               plan->is_narrow && !is_strongly_dominant(plan->ctx, &plan->a);
    case DEFINITE:
        return given.method == EGP_CG ||
               (given.method == EGP_ANY_METHOD && given.preconditioner <= EGP_IC &&
                egp_looks_definite(flaws));
    case GENERAL:
        return given.method != EGP_CG && given.preconditioner != EGP_ILUT;
    case THRESHOLD:
    case THRESHOLD_EXCHANGED:
        return may_fill || given.preconditioner == EGP_ILUT;
    default:
        return may_fill && affordable_row_fill(plan->a.csr.rows) > 2 * DEFAULT_ROW_FILL;
    }
}

static egp_plan_options options_for(const egp_plan *plan, egp_attempt attempt) {
    const egp_preconditioner usual = attempt == DEFINITE   ? EGP_IC
                                     : attempt < THRESHOLD ? EGP_ILU
                                                           : EGP_ILUT;
    egp_plan_options options = plan->given;
    const bool definite =
        attempt == DEFINITE || (attempt == BAND && options.preconditioner == EGP_IC);
    options.method = GIVEN_OR(method, definite ? EGP_CG : EGP_GMRES);
    options.preconditioner =
        options.method == EGP_JACOBI ? EGP_DIAGONAL : GIVEN_OR(preconditioner, usual);
    if (attempt == BAND) {
        options.fill_level = (int)plan->a.csr.rows;
    } else if (attempt >= NEARLY_COMPLETE) {
        options.restart = GIVEN_OR(restart, 100);
        options.drop_tolerance = GIVEN_OR(drop_tolerance, 1e-10);
        options.row_fill = GIVEN_OR(row_fill, affordable_row_fill(plan->a.csr.rows));
    }
    return options;
}

static int first_suitable(egp_plan *plan, int attempt) {
    while (attempt < NONE && !suits(plan, attempt)) {
        attempt++;
    }
    return attempt;
}

static void drop_product(egp_plan *plan) {
    egp_free_product(plan->ctx, &plan->product);
    plan->has_product = false;
}

static void set_up(egp_plan *plan, int attempt) {
    egp_context *ctx = plan->ctx;
    egp_sparse *a = &plan->a;
    const egp_plan_options options = options_for(plan, attempt);
    if (options.method == EGP_CG) {
        egp_demand_definite(ctx, a, "CG");
    }
    if (!egp_running(ctx)) {
        return;
    }
    const bool mirrors = options.preconditioner == EGP_IC && a->flaws[EGP_FLAW_UNMIRRORED] >= 0;
    if (plan->has_product && attempt == plan->attempt) {
        egp_refill_inverse(ctx, &plan->inverse, a);
    } else {
        egp_begin_stage(ctx, EGP_STAGE_ANALYSE);
        if (mirrors || egp_is_iccg(options) != egp_is_iccg(plan->inverse.options)) {
            drop_product(plan);
        }
        egp_free_inverse(ctx, &plan->inverse);
        if (mirrors) {
            egp_mirror_pattern(ctx, a);
        }
        if (!plan->has_product) {
            /* ICCG has a copy of A beside its factors, and diagonals would be a third. */
            egp_build_product(ctx, &plan->product, a, !egp_is_iccg(options));
        }
        plan->inverse.exchanges_rows =
            attempt == THRESHOLD_EXCHANGED || attempt == NEARLY_COMPLETE_EXCHANGED;
        plan->inverse.keeps_order = attempt == BAND;
        egp_build_inverse(ctx, &plan->inverse, a, options);
        plan->attempt = attempt;
        plan->has_product = true;
    }
    /* What was left half built must not be refilled. */
    if (ctx->status == EGP_NO_MEMORY) {
        drop_product(plan);
    }
}

static void set_up_from(egp_plan *plan, int first) {
    int attempt = first_suitable(plan, first);
    set_up(plan, attempt);
    egp_failure failure = {};
    while (egp_recover(plan->ctx, &failure)) {
        attempt = first_suitable(plan, attempt + 1);
        if (attempt == NONE) {
            egp_fail_with(plan->ctx, &failure);
            break;
        }
        failure.status = EGP_OK;
        set_up(plan, attempt);
    }
    plan->usable = egp_running(plan->ctx);
}

void egp_choose(egp_plan *plan) {
    if (egp_running(plan->ctx)) {
        if (!plan->has_product) {
            plan->is_narrow = has_narrow_pattern(plan->ctx, &plan->a);
        }
        set_up_from(plan, 0);
    }
}

bool egp_can_strengthen(egp_plan *plan) {
    return plan->given.preconditioner != EGP_IC && first_suitable(plan, plan->attempt + 1) < NONE;
}

bool egp_strengthen(egp_plan *plan) {
    if (!egp_running(plan->ctx) || !egp_can_strengthen(plan)) {
        return false;
    }
    set_up_from(plan, plan->attempt + 1);
    egp_recover(plan->ctx, nullptr);
    return plan->usable;
}

void egp_fall_back(egp_plan *plan, int attempt) {
    if (egp_running(plan->ctx) && (plan->attempt != attempt || !plan->usable)) {
        set_up_from(plan, attempt);
    }
}
