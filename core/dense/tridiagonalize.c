/* One-stage blocked tridiagonalization (Dongarra, Hammarling and Sorensen; LAPACK's sytrd).
 * Within a panel, the trailing matrix stands for A − V Wᴴ − W Vᴴ. */
#include "dense.h"

/* column −= V (first row of W)ᴴ */
static void update_column(egp_context *ctx, egp_view v, egp_view w, egp_view t, egp_view column) {
    egp_adjoint(ctx, egp_rows(w, 0, 1), t);
    egp_gemv(ctx, EGP_PLAIN, -1, v, t, 1, column);
}

/* y += alpha V Wᴴ x */
static void add_low_rank(egp_context *ctx, double alpha, egp_view v, egp_view w, egp_view x,
                         egp_view t, egp_view y) {
    egp_gemv(ctx, EGP_ADJOINT, 1, w, x, 0, t);
    egp_gemv(ctx, EGP_PLAIN, alpha, v, t, 1, y);
}

static void compose_panel(egp_context *ctx, egp_view a, egp_view sub, egp_view ws) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view buffer = egp_scratch(ctx, a.type, ws.cols, 1);
    for (int64_t j = 0; j < ws.cols && egp_running(ctx); j++) {
        const egp_view t = egp_rows(buffer, 0, j);
        const egp_view column = egp_below(a, j, j, 1);
        const egp_view v = egp_below(a, j + 1, j, 1);
        const egp_view w = egp_below(ws, j + 1, j, 1);

        if (j > 0) {
            update_column(ctx, egp_below(a, j, 0, j), egp_below(ws, j, 0, j), t, column);
            update_column(ctx, egp_below(ws, j, 0, j), egp_below(a, j, 0, j), t, column);
        }
        egp_householder(ctx, v, egp_rows(sub, j, 1));

        /* w = (A − V Wᴴ − W Vᴴ) v */
        egp_symv(ctx, 1, egp_trailing(a, j + 1), v, 0, w);
        if (j > 0) {
            add_low_rank(ctx, -1, egp_below(a, j + 1, 0, j), egp_below(ws, j + 1, 0, j), v, t, w);
            add_low_rank(ctx, -1, egp_below(ws, j + 1, 0, j), egp_below(a, j + 1, 0, j), v, t, w);
        }
        /* w −= v (vᴴ w) / 2 */
        add_low_rank(ctx, -0.5, v, v, w, egp_rows(buffer, 0, 1), w);
    }
    egp_release(ctx, mark);
}

void egp_reduce_in_one_stage(egp_context *ctx, egp_view a, egp_view sub) {
    const int64_t n = a.rows;
    const int64_t block = egp_min(ctx->backend.tuning.tridiagonal_block, n);
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view buffer = egp_aligned_scratch(ctx, a.type, n, block);
    for (int64_t k = 0; k < n - 1; k += block) {
        const int64_t width = egp_min(block, n - 1 - k);
        const egp_view rest = egp_trailing(a, k);
        const egp_view w = egp_below(buffer, k, 0, width);
        if (egp_tridiagonalize(ctx, rest, egp_below(sub, k, 0, 1)) != EGP_DECLINED) {
            break;
        }
        if (egp_tridiagonal_panel(ctx, rest, egp_rows(sub, k, width), w) == EGP_DECLINED) {
            compose_panel(ctx, rest, egp_rows(sub, k, width), w);
        }
        /* A −= V Wᴴ + W Vᴴ */
        egp_syr2k(ctx, -1, egp_below(rest, width, 0, width), egp_below(w, width, 0, width), 1,
                  egp_trailing(rest, width));
    }
    egp_release(ctx, mark);
}
