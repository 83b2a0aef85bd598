/* A matrix times a vector. */
#include "kernels.h"

enum { AT_ONCE = 4 /* columns */, RUN = 128 * LANES /* rows; longer sums would round worse */ };

void KERNEL(add_inner_products)(real alpha, egp_view a, const scalar *x, scalar *y) {
    for (int64_t j = 0; j < a.cols; j += AT_ONCE) {
        const scalar *columns[AT_ONCE];
        UNROLLED for (int c = 0; c < AT_ONCE; c++) {
            columns[c] = &AT(a, 0, at_most(j + c, a.cols - 1));
        }
        for (int64_t top = 0; top < a.rows; top += RUN) {
            const int64_t end = at_most(top + RUN, a.rows);
            inner sums[AT_ONCE] = {};
            int64_t i = top;
            for (; i + LANES <= end; i += LANES) {
                UNROLLED for (int c = 0; c < AT_ONCE; c++) {
                    sums[c] = plus_inner(sums[c], load(columns[c] + i), load(x + i));
                }
            }
            const vec last = load_lanes(x + i, 0, end - i);
            UNROLLED for (int c = 0; c < AT_ONCE; c++) {
                if (j + c < a.cols) {
                    const vec rest = load_lanes(columns[c] + i, 0, end - i);
                    y[j + c] += alpha * total(plus_inner(sums[c], rest, last));
                }
            }
        }
    }
}

INLINE void add_some_columns(int count, egp_view a, const scalar *factors, scalar *y) {
    int64_t i = 0;
    for (; i + LANES <= a.rows; i += LANES) {
        vec sum = load(y + i);
        UNROLLED for (int c = 0; c < count; c++) {
            sum = plus_times(sum, factors[c], load(&AT(a, i, c)));
        }
        store(y + i, sum);
    }
    vec sum = load_lanes(y + i, 0, a.rows - i);
    UNROLLED for (int c = 0; c < count; c++) {
        sum = plus_times(sum, factors[c], load_lanes(&AT(a, i, c), 0, a.rows - i));
    }
    store_lanes(y + i, 0, a.rows - i, sum);
}

void KERNEL(add_columns)(real alpha, egp_view a, egp_trans trans, const scalar *x, int64_t stride,
                         scalar *y) {
    for (int64_t j = 0; j < a.cols;) {
        const int count = j + AT_ONCE <= a.cols ? AT_ONCE : 1;
        scalar factors[AT_ONCE];
        UNROLLED for (int c = 0; c < AT_ONCE; c++) {
            const scalar entry = x[(j + c % count) * stride];
            factors[c] = alpha * (trans == EGP_PLAIN ? entry : conjugate(entry));
        }
        egp_view columns = a;
        columns.data = &AT(a, 0, j);
        count == 1 ? add_some_columns(1, columns, factors, y)
                   : add_some_columns(AT_ONCE, columns, factors, y);
        j += count;
    }
}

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

/* For a few long columns, such as GMRES's basis. Threads own rows, as they do in the sparse
 * operators before and after it. BLAS has the other shapes. */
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
