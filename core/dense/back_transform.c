/* Applies stored reflectors a block at a time, in the UT form (Joffrain and others, 2006):
 * H₀ H₁ ... = I − U Vᴴ with U = V S⁻ᴴ, where S is the lower triangle of Vᴴ V with a unit diagonal.
 */
#include "dense.h"

#include <math.h>

void egp_block_reflector(egp_context *ctx, egp_view v, egp_view s, egp_view u) {
    /* An error in Vᴴ V is an error in orthogonality. A sum of m equal terms, as constant matrices
     * give, can be off by m ε / 4, so the rows are taken a few √m at a time. */
    enum { UNIT = 128, PER_ROOT = 5 };
    const int64_t run = egp_ceil_div((int64_t)(PER_ROOT * sqrt((double)v.rows)), UNIT) * UNIT;
    for (int64_t top = 0; top < v.rows; top += run) {
        const egp_view rows = egp_rows(v, top, egp_min(run, v.rows - top));
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, rows, rows, top > 0, s);
    }
    egp_clear_upper(ctx, 1, s);
    egp_axpby(ctx, 1, v, 0, u);
    egp_trsm(ctx, EGP_RIGHT, EGP_ADJOINT, s, u);
}

struct block {
    egp_view v, u;
};

static struct block prepare(egp_context *ctx, egp_view vs, int64_t k, egp_view s, egp_view u) {
    const int64_t width = egp_min(u.cols, vs.cols - k);
    const struct block block = {egp_below(vs, k, k, width), egp_below(u, k, 0, width)};
    egp_block_reflector(ctx, block.v, egp_block(s, 0, 0, width, width), block.u);
    return block;
}

/* The next block's U, a chain of small steps, is formed on the side queue. */
void egp_back_transform(egp_context *ctx, egp_view a, int64_t offset, egp_view x) {
    const int64_t count = a.rows - offset;
    if (count <= 0) {
        return;
    }
    /* Starting at an odd row would halve the speed of the products; the row above is zero. */
    const egp_view vs = egp_below(a, offset - offset % 2, 0, count);
    const int64_t width = egp_min(ctx->backend.tuning.back_transform_block, count);
    const int64_t last = (count - 1) / width;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view s = egp_aligned_scratch(ctx, a.type, width, width);
    const egp_view ws = egp_aligned_scratch(ctx, a.type, width, x.cols);
    const egp_view us = egp_aligned_scratch(ctx, a.type, vs.rows, last > 0 ? 2 * width : width);
    egp_clear_upper(ctx, 0, egp_below(a, offset - 1, 0, count));

    struct block block =
        prepare(ctx, vs, last * width, s, egp_columns(us, last % 2 * width, width));
    for (int64_t next = last - 1;; next--) {
        const egp_view rows = egp_below(x, x.rows - block.v.rows, 0, x.cols);
        const egp_view w = egp_rows(ws, 0, block.v.cols);
        if (next >= 0) {
            egp_join(ctx, EGP_SIDE_QUEUE, EGP_MAIN_QUEUE);
        }
        /* X −= U (Vᴴ X) */
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, block.v, rows, 0, w);
        egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, -1, block.u, w, 1, rows);
        if (next < 0) {
            break;
        }
        egp_use_queue(ctx, EGP_SIDE_QUEUE);
        block = prepare(ctx, vs, next * width, s, egp_columns(us, next % 2 * width, width));
        egp_use_queue(ctx, EGP_MAIN_QUEUE);
        egp_join(ctx, EGP_MAIN_QUEUE, EGP_SIDE_QUEUE);
    }
    egp_release(ctx, mark);
}
