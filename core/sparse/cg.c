/* Preconditioned conjugate gradients: in the fused iccg, or composed from operators. */
#include "iteration.h"

/* Iterates in one launch of iccg, which stops by itself. */
enum { FUSED_BURST = 4096, MONITORED_BURST = 128 };

enum { RHO, CURVATURE, SQUARES, SCALARS };

static void judge_burst(egp_round *round, egp_view scalars) {
    const egp_mark mark = egp_mark_scratch(round->ctx);
    const double *copy = egp_download(round->ctx, scalars);
    for (int32_t k = round->burst.first; copy && k < egp_burst_end(round); k++) {
        const double *found = egp_scalars_in(copy, scalars, k);
        if (found[CURVATURE] <= 0 && round->progress->outcome == EGP_RUNNING) {
            round->progress->outcome = EGP_INDEFINITE;
            break;
        }
        egp_record(round, k, found[SQUARES]);
    }
    egp_release(round->ctx, mark);
}

static void compose(egp_round *round) {
    egp_context *ctx = round->ctx;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view x = round->d, r = egp_take_vector(round), p = egp_take_vector(round);
    const egp_view z = egp_take_vector(round), q = z;
    const egp_view scalars = egp_take_scalars(ctx, SCALARS);
    egp_clear_vectors(ctx, x);
    egp_copy_vectors(ctx, round->r, r);
    while (egp_next_composed_burst(round)) {
        for (int32_t k = round->burst.first; k < egp_burst_end(round); k++) {
            const egp_view rho = egp_scalar(scalars, RHO, k);
            const egp_view curvature = egp_scalar(scalars, CURVATURE, k);
            /* z = M⁻¹ r, ρ = r · z, p = z + (ρ / ρ') p */
            egp_apply_inverse(ctx, round->m, r, z);
            egp_dots(ctx, r, z, rho);
            const egp_ratio beta =
                k == 1 ? egp_times(0) : egp_quotient(1, rho, egp_scalar(scalars, RHO, k - 1));
            egp_combine(ctx, egp_times(1), z, beta, p);
            /* q = A p, α = ρ / (p · q), x += α p, r −= α q */
            egp_spmv(ctx, 1, round->a, p, 0, q);
            egp_dots(ctx, p, q, curvature);
            egp_combine(ctx, egp_quotient(1, rho, curvature), p, egp_times(1), x);
            egp_combine(ctx, egp_quotient(-1, rho, curvature), q, egp_times(1), r);
            egp_dots(ctx, r, r, egp_scalar(scalars, SQUARES, k));
        }
        judge_burst(round, scalars);
    }
    egp_release(ctx, mark);
}

static egp_view column_for(egp_view a, int64_t system) {
    return a.cols > 1 ? egp_columns(a, system, 1) : a;
}

static void compose_system(const egp_round *all, int64_t j) {
    egp_hdc a = *all->a;
    egp_inverse m = *all->m;
    a.rest.values = column_for(all->values, j).data;
    a.whole.values = egp_is_present(a.diagonals) ? a.whole.values : a.rest.values;
    m.ic.lower.values = column_for(m.ic.lower.values, j);
    m.ic.upper.values = column_for(m.ic.upper.values, j);
    m.ic.upper.diagonal = column_for(m.ic.upper.diagonal, j);
    egp_round one = *all;
    one.a = &a;
    one.m = &m;
    one.r = egp_columns(all->r, j, 1);
    one.d = egp_columns(all->d, j, 1);
    one.host_b_squares += j;
    one.progress += j;
    compose(&one);
}

static bool any_running(const egp_round *round) {
    int64_t j = 0;
    while (j < round->r.cols && round->progress[j].outcome != EGP_RUNNING) {
        j++;
    }
    return j < round->r.cols;
}

/* Returns false if the operator declines. */
static bool fuse(egp_round *round) {
    egp_context *ctx = round->ctx;
    const egp_view r = round->r;
    const egp_mark mark = egp_mark_scratch(ctx);
    const int32_t longest = round->monitor ? MONITORED_BURST : FUSED_BURST;
    const egp_view work = egp_aligned_scratch(ctx, r.type, r.rows, EGP_ICCG_VECTORS * r.cols);
    const egp_view progress = egp_scratch(ctx, EGP_F64, EGP_PROGRESS_ROWS, r.cols);
    const egp_view history = round->monitor ? egp_scratch(ctx, EGP_F64, longest, 1) : egp_none();
    egp_status status = EGP_OK;
    for (int32_t first = 0; status == EGP_OK && first <= round->budget && any_running(round);
         first += longest) {
        round->burst.first = first;
        round->burst.count = (int32_t)egp_min(longest, round->budget + 1 - first);
        status = egp_iccg(ctx, &round->m->ic, round->burst, round->b_squares, r, round->d, work,
                          progress, history);
        if (status == EGP_OK) {
            egp_collect(round, progress, history);
        }
    }
    egp_release(ctx, mark);
    return status != EGP_DECLINED || round->burst.first > 0;
}

void egp_cg(egp_round *round) {
    if (round->m->coloured.colours == 1 && round->r.cols == 1) {
        /* A is diagonal, so the first iterate is the answer, D⁻¹ r. */
        egp_sptrsv(round->ctx, &round->m->ic.upper, round->r, round->d);
        egp_record(round, 1, 0);
    } else if (!egp_is_iccg(round->m->options) || !fuse(round)) {
        for (int64_t j = 0; j < round->r.cols; j++) {
            compose_system(round, j);
        }
    }
}
