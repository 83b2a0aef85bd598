/* Right-looking blocked Cholesky, with a recursive panel. */
#include "dense.h"

egp_view egp_new_info(egp_context *ctx) {
    const egp_view info = egp_scratch(ctx, EGP_I32, 1, 1);
    egp_clear_upper(ctx, 0, info);
    return info;
}

static void factor_panel(egp_context *ctx, egp_view panel, int64_t offset, egp_view info) {
    const bool device_leaf =
        ctx->backend.info.memory == EGP_DEVICE && !(ctx->on_host & EGP_OPERATOR_BIT(potrf));
    const int64_t leaf =
        egp_min(ctx->backend.tuning.cholesky_leaf, device_leaf ? EGP_MAX_POTRF_ORDER : INT32_MAX);
    const int64_t width = panel.cols;
    if (width <= leaf) {
        const egp_view l11 = egp_rows(panel, 0, width);
        egp_potrf(ctx, l11, offset, info);
        /* L21 = A21 L11⁻ᴴ */
        egp_trsm(ctx, EGP_RIGHT, EGP_ADJOINT, l11, egp_below(panel, width, 0, width));
        return;
    }
    const int64_t h = egp_split(width, leaf);
    const egp_view right = egp_below(panel, h, h, width - h);
    factor_panel(ctx, egp_columns(panel, 0, h), offset, info);
    egp_syrk(ctx, -1, egp_below(panel, h, 0, h), 1, right);
    factor_panel(ctx, right, offset + h, info);
}

void egp_factor(egp_context *ctx, egp_view b, egp_view info) {
    const int64_t n = b.rows;
    const int64_t block = ctx->backend.tuning.cholesky_block;
    egp_place(ctx, EGP_OP_potrf, ctx->backend.tuning.host_potrf_from, n);

    factor_panel(ctx, egp_columns(b, 0, egp_min(block, n)), 0, info);
    for (int64_t k = block; k < n && egp_running(ctx); k += block) {
        const int64_t width = egp_min(block, n - k);
        const egp_view l21 = egp_below(b, k, k - block, block), a22 = egp_trailing(b, k);
        /* A22 −= L21 L21ᴴ */
        egp_begin_look_ahead(ctx, l21, egp_none(), a22, width);
        factor_panel(ctx, egp_columns(a22, 0, width), k, info);
        egp_end_look_ahead(ctx);
    }
}

egp_status egp_cholesky(egp_context *ctx, egp_view a, int64_t *failed_order) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    egp_check_view(ctx, "egp_cholesky", "a", a);
    if (a.rows != a.cols || a.batch != 1 || ctx->operator_depth > 0) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "egp_cholesky: needs one square matrix, outside any operator; a is " EGP_SHAPE,
                 a.rows, a.cols);
    }
    const egp_view info = egp_new_info(ctx);
    if (egp_running(ctx)) {
        egp_factor(ctx, a, info);
    }
    const int32_t *pivot = egp_download(ctx, info);
    const int64_t order = pivot ? *pivot : 0;
    if (order) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "the matrix is not positive definite: its leading minor of order %" PRId64
                 " is not",
                 order);
    }
    if (failed_order) {
        *failed_order = order;
    }
    return egp_leave(ctx);
}
