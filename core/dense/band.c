/* The first of two stages: from dense to band (Bischof, Lang and Sun), in matrix products alone.
 * A panel's QR factorization gives Q = I − U Vᴴ, and Qᴴ A Q = A − V Wᴴ − W Vᴴ. */
#include "dense.h"

enum { B = EGP_BANDWIDTH };

static void compose_panel(egp_context *ctx, egp_view p, egp_view r, egp_view u) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view s = egp_scratch(ctx, p.type, B, B);
    for (int64_t j = 0; j < r.rows && egp_running(ctx); j++) {
        const egp_view v = egp_below(p, j, j, 1);
        const egp_view rest = egp_trailing(p, j);
        const egp_view right = egp_columns(rest, 1, rest.cols - 1);
        const egp_view t = egp_block(s, 0, 0, right.cols, 1);
        egp_householder(ctx, v, egp_block(r, j, j, 1, 1));
        /* P −= v (Pᴴ v)ᴴ, which finishes row j of R */
        egp_gemv(ctx, EGP_ADJOINT, 1, right, v, 0, t);
        egp_gemm(ctx, EGP_PLAIN, EGP_ADJOINT, -1, v, t, 1, right);
        egp_axpby(ctx, 1, egp_rows(right, 0, 1), 0, egp_block(r, j, j + 1, 1, right.cols));
    }
    egp_clear_upper(ctx, 0, egp_block(p, 0, 1, r.rows, B - 1));
    egp_block_reflector(ctx, p, s, u);
    egp_release(ctx, mark);
}

/* Factors what lies below the band in the panel at column k, if anything does. */
static void factor_panel(egp_context *ctx, egp_view a, egp_view rs, egp_view us, int64_t k) {
    if (k + B >= a.rows) {
        return;
    }
    const egp_view p = egp_below(a, k + B, k, B);
    const egp_view r = egp_block(rs, 0, k, egp_min(p.rows, B), B);
    const egp_view u = egp_rows(us, 0, p.rows);
    if (egp_band_panel(ctx, p, r, u) == EGP_DECLINED) {
        compose_panel(ctx, p, r, u);
    }
}

void egp_reduce_to_band(egp_context *ctx, egp_view a, egp_view r) {
    const int64_t n = a.rows;
    const int64_t look_ahead_from = ctx->backend.tuning.band_look_ahead_from;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view us = egp_aligned_scratch(ctx, a.type, n, B);
    const egp_view ws = egp_aligned_scratch(ctx, a.type, n, B);
    const egp_view g = egp_scratch(ctx, a.type, B, B);

    factor_panel(ctx, a, r, us, 0);
    for (int64_t k = B; k < n && egp_running(ctx); k += B) {
        const egp_view rest = egp_trailing(a, k);
        const egp_view v = egp_below(a, k, k - B, B);
        const egp_view u = egp_rows(us, 0, v.rows);
        const egp_view w = egp_rows(ws, 0, v.rows);

        /* W = A U − V (Uᴴ A U) / 2 */
        egp_symm(ctx, 1, rest, u, 0, w);
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, u, w, 0, g);
        egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, -0.5, v, g, 1, w);

        /* A −= V Wᴴ + W Vᴴ */
        if (look_ahead_from > 0 && v.rows >= egp_max(look_ahead_from, B + 1)) {
            egp_begin_look_ahead(ctx, v, w, rest, B);
            factor_panel(ctx, a, r, us, k);
            egp_end_look_ahead(ctx);
        } else {
            egp_syr2k(ctx, -1, v, w, 1, rest);
            factor_panel(ctx, a, r, us, k);
        }
    }
    egp_release(ctx, mark);
}
