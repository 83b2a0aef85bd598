/* gemv for a few long columns, such as GMRES's basis. Threads own rows, as they do in the sparse
 * operators before and after it. BLAS has the other shapes. */
#include "kernels.h"

/* y += alpha op(A) x, for one thread's rows of A, in runs whose part of x or y stays cached. */
static void add_rows(egp_trans trans, real alpha, egp_view a, span rows, const scalar *x,
                     scalar *y) {
    for (int64_t i = rows.first; i < rows.end; i += GEMV_RUN) {
        const egp_view run = egp_block(a, i, 0, at_most(GEMV_RUN, rows.end - i), a.cols);
        if (trans == EGP_PLAIN) {
            KERNEL(add_columns)(alpha, run, EGP_PLAIN, x, 1, y + i);
        } else {
            KERNEL(add_inner_products)(alpha, run, x + i, y);
        }
    }
}

egp_status KERNEL(gemv)(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                        double beta, egp_view y) {
    if (a.cols > NARROW_GEMV_UP_TO) {
        return TYPED(egp_blas_gemv)(ctx, trans, alpha, a, x, beta, y);
    }
    scalar *out = y.data;
    for (int64_t i = 0; beta != 1 && i < y.rows; i++) {
        out[i] = blend(0, beta, out[i]);
    }
    const int parts = (int)at_most(threads_if(worth_threads(a)), a.rows / GEMV_ROWS_PER_THREAD);
    if (parts <= 1) {
        add_rows(trans, (real)alpha, a, (span){0, a.rows}, x.data, out);
        return EGP_OK;
    }
    scalar(*sums)[NARROW_GEMV_UP_TO] = egp_scratch(ctx, a.type, NARROW_GEMV_UP_TO, parts).data;
    if (!sums) {
        return EGP_NO_MEMORY;
    }
#pragma omp parallel for
    for (int part = 0; part < parts; part++) {
        memset(sums[part], 0, sizeof *sums);
        add_rows(trans, (real)alpha, a, share(a.rows, LANES, part, parts), x.data,
                 trans == EGP_PLAIN ? out : sums[part]);
    }
    for (int part = 0; trans != EGP_PLAIN && part < parts; part++) {
        for (int64_t j = 0; j < a.cols; j++) {
            out[j] += sums[part][j];
        }
    }
    return EGP_OK;
}
