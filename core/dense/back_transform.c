/* Applies stored reflectors a block at a time, in the UT form (Joffrain and others, 2006):
 * H₀ H₁ ... = I − V S⁻ᴴ Vᴴ, where S is the lower triangle of Vᴴ V with a unit diagonal. */
#include "dense.h"

#include <math.h>

/* An error in Vᴴ V is an error in orthogonality. A sum of m equal terms, as constant matrices give,
 * can be off by m ε / 4, so the rows are taken a few √m at a time. */
void egp_reflector_block(egp_context *ctx, egp_view v, egp_view s) {
    enum { UNIT = 128, PER_ROOT = 5 };
    const int64_t run = egp_ceil_div((int64_t)(PER_ROOT * sqrt((double)v.rows)), UNIT) * UNIT;
    for (int64_t top = 0; top < v.rows; top += run) {
        const egp_view rows = egp_rows(v, top, egp_min(run, v.rows - top));
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, rows, rows, top > 0, s);
    }
    egp_clear_upper(ctx, 1, s);
}

void egp_back_transform(egp_context *ctx, egp_view a, int64_t offset, egp_view x) {
    const int64_t count = a.rows - offset;
    if (count <= 0) {
        return;
    }
    const int64_t block = egp_min(ctx->backend.tuning.back_transform_block, count);
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view s_buffer = egp_scratch(ctx, a.type, block, block);
    const egp_view w_buffer = egp_scratch(ctx, a.type, block, x.cols);
    egp_clear_upper(ctx, 0, egp_below(a, offset - 1, 0, count));

    for (int64_t k = (count - 1) / block * block; k >= 0; k -= block) {
        const int64_t width = egp_min(block, count - k);
        /* Starting at an odd row would halve the speed of the products; the row above is zero. */
        const int64_t top = k + offset - offset % 2;
        const egp_view v = egp_below(a, top, k, width);
        const egp_view rows = egp_below(x, top, 0, x.cols);
        const egp_view s = egp_block(s_buffer, 0, 0, width, width);
        const egp_view w = egp_rows(w_buffer, 0, width);

        egp_reflector_block(ctx, v, s);
        /* X −= V (S⁻ᴴ (Vᴴ X)) */
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, v, rows, 0, w);
        egp_trsm(ctx, EGP_LEFT, EGP_ADJOINT, s, w);
        egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, -1, v, w, 1, rows);
    }
    egp_release(ctx, mark);
}
