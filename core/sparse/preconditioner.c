/* The preconditioners behind one interface. */
#include "preconditioner.h"

#include <math.h>
#include <stdio.h>

void egp_demand_definite(egp_context *ctx, egp_sparse *a, const char *user) {
    char consequence[128];
    (void)snprintf(consequence, sizeof consequence,
                   "%s needs a symmetric positive definite matrix. Try GMRES with ILU or ILUT",
                   user);
    egp_refuse_flaw(ctx, a, EGP_FLAW_ASYMMETRIC, EGP_NOT_POSITIVE_DEFINITE, consequence);
    egp_refuse_flaw(ctx, a, EGP_FLAW_NEGATIVE_DIAGONAL, EGP_NOT_POSITIVE_DEFINITE, consequence);
    egp_refuse_flaw(ctx, a, EGP_FLAW_ZERO_DIAGONAL, EGP_NOT_POSITIVE_DEFINITE, consequence);
}

static void invert_diagonal(egp_context *ctx, egp_inverse *m, egp_sparse *a) {
    egp_refuse_flaw(ctx, a, EGP_FLAW_ZERO_DIAGONAL, EGP_ZERO_PIVOT,
                    "Jacobi's method divides by it. Try GMRES with ILUT");
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_type type = a->csr.type;
    const egp_view diagonal =
        egp_column_of(EGP_HOST, type, a->csr.rows, egp_download(ctx, a->diagonal));
    for (int64_t i = 0; diagonal.data && i < diagonal.rows; i++) {
        egp_set_number(diagonal, i, 0, 1 / egp_number(diagonal.data, type, i));
    }
    egp_transfer(ctx, diagonal, m->reciprocals);
    egp_release(ctx, mark);
}

double egp_largest_entry(const egp_context *ctx, egp_csr host) {
    const int32_t entries = egp_running(ctx) ? (int32_t)host.entries : 0;
    double largest = 0;
#pragma omp parallel for reduction(max : largest) if (entries >= EGP_THREADS_FROM)
    for (int32_t e = 0; e < entries; e++) {
        const double size = fabs(egp_entry_value(&host, e));
        largest = size > largest ? size : largest;
    }
    return largest;
}

/* The methods square A M⁻¹ times a unit vector, so even "none" must tame an extreme A. */
static void scale_identity(egp_context *ctx, egp_inverse *m, egp_sparse *a) {
    const egp_csr host = egp_on_host(ctx, a, true);
    const double largest = egp_largest_entry(ctx, host);
    m->scale = egp_is_moderate(largest, host.type) ? 1 : egp_scale_to_one(largest, host.type);
}

static void factor_ic(egp_context *ctx, egp_inverse *m, egp_sparse *a) {
    egp_demand_definite(ctx, a, "IC");
    m->shift = 0;
    egp_factor_ic(ctx, &m->coloured, a, egp_values_of(a->csr), a->diagonal, &m->shift, &m->ic);
    if (isnan(m->shift)) {
        m->shift = 0;
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "%s is not positive definite: IC breaks down with every shift of the diagonal. "
                 "Try GMRES with ILU or ILUT",
                 a->name);
    }
}

void egp_build_inverse(egp_context *ctx, egp_inverse *m, egp_sparse *a, egp_plan_options options) {
    m->options = egp_complete_options(ctx, options, a->csr.rows);
    if (!egp_running(ctx) || a->csr.rows == 0) {
        return;
    }
    switch (options.preconditioner) {
    case EGP_NO_PRECONDITIONER:
        break;
    case EGP_DIAGONAL:
        m->reciprocals = egp_take(ctx, &m->pool, a->csr.type, a->csr.rows, 1);
        break;
    case EGP_IC:
        egp_build_coloured(ctx, &m->coloured, a, m->keeps_order);
        m->ic = egp_take_cpjds(ctx, &m->pool, &m->coloured, a->csr.type, 1, egp_is_iccg(options));
        break;
    default:
        egp_analyse_ilu(ctx, &m->ilu, a, m->options);
    }
    egp_refill_inverse(ctx, m, a);
}

void egp_refill_inverse(egp_context *ctx, egp_inverse *m, egp_sparse *a) {
    if (!egp_running(ctx) || a->csr.rows == 0) {
        return;
    }
    egp_begin_stage(ctx, EGP_STAGE_FACTOR);
    switch (m->options.preconditioner) {
    case EGP_NO_PRECONDITIONER:
        scale_identity(ctx, m, a);
        break;
    case EGP_DIAGONAL:
        invert_diagonal(ctx, m, a);
        break;
    case EGP_IC:
        factor_ic(ctx, m, a);
        break;
    default:
        egp_factor_ilu(ctx, &m->ilu, a, m->options, m->exchanges_rows);
    }
}

void egp_apply_inverse(egp_context *ctx, const egp_inverse *m, egp_view r, egp_view z) {
    switch (m->options.preconditioner) {
    case EGP_NO_PRECONDITIONER:
        egp_combine(ctx, (egp_ratio){.scale = m->scale}, r, (egp_ratio){}, z);
        break;
    case EGP_DIAGONAL:
        egp_apply_phase(ctx, m->reciprocals, r, z);
        break;
    case EGP_IC:
        egp_apply_factors(ctx, &m->ic.lower, &m->ic.upper, r, z);
        break;
    default:
        egp_apply_factors(ctx, &m->ilu.lu.lower.hec, &m->ilu.lu.upper.hec, r, z);
    }
}

void egp_free_inverse(egp_context *ctx, egp_inverse *m) {
    egp_free_ilu(ctx, &m->ilu);
    egp_free_coloured(ctx, &m->coloured);
    egp_drain(ctx, &m->pool);
    *m = (egp_inverse){};
}
