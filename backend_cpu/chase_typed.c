/* From band to tridiagonal (Lang, 1993), and the way back. */
#include "scalar.h"

#include <limits.h>
#include <string.h>

enum { B = EGP_BANDWIDTH };

static int64_t at_most(int64_t value, int64_t limit) {
    return value < limit ? value : limit;
}

/* xᴴ y */
static inline scalar dot(int64_t length, const scalar *x, const scalar *y) {
    scalar sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < length; i++) {
        sum += conjugate(x[i]) * y[i];
    }
    return sum;
}

/* y += factor x */
static inline void add(int64_t length, scalar factor, const scalar *x, scalar *restrict y) {
    for (int64_t i = 0; i < length; i++) {
        y[i] += factor * x[i];
    }
}

/* The vector of sweep s that starts at row `top`. */
static egp_view stored_vector(egp_view a, int64_t s, int64_t top) {
    return egp_block(a, top - s - 1, a.rows - 1 - s, at_most(a.rows - top, B), 1);
}

/* ---- Chasing ---- */

/* X = H X, where H = I − v vᴴ */
static void reflect_columns(const scalar *v, egp_view x) {
    for (int64_t j = 0; j < x.cols; j++) {
        add(x.rows, -dot(x.rows, v, &AT(x, 0, j)), v, &AT(x, 0, j));
    }
}

/* E = E H */
static void reflect_rows(const scalar *v, egp_view e) {
    scalar ev[B] = {0};
    for (int64_t j = 0; j < e.cols; j++) {
        add(e.rows, v[j], &AT(e, 0, j), ev);
    }
    for (int64_t j = 0; j < e.cols; j++) {
        add(e.rows, -conjugate(v[j]), ev, &AT(e, 0, j));
    }
}

/* H D H = D − v wᴴ − w vᴴ, where w = D v − v (vᴴ D v) / 2 */
static void reflect_both_sides(const scalar *v, egp_view d) {
    const int64_t m = d.rows;
    scalar w[B] = {0};
    for (int64_t j = 0; j < m; j++) {
        w[j] += (real)AT(d, j, j) * v[j] + dot(m - j - 1, &AT(d, j + 1, j), v + j + 1);
        add(m - j - 1, v[j], &AT(d, j + 1, j), w + j + 1);
    }
    add(m, -(real)dot(m, v, w) / 2, v, w);
    for (int64_t j = 0; j < m; j++) {
        add(m - j, -conjugate(w[j]), v + j, &AT(d, j, j));
        add(m - j, -conjugate(v[j]), w + j, &AT(d, j, j));
    }
}

/* The band, with as many diagonals again for the bulges. With ld one less than the length of a
 * stored column, it is indexed like a dense matrix. */
static egp_view compact_band(egp_context *ctx, egp_view a, egp_view r) {
    const int64_t n = a.rows;
    egp_view band = egp_scratch(ctx, a.type, CHASE_ROWS, n);
    band.ld--;
    for (int64_t j = 0; band.data && j < n; j++) {
        const int64_t next_block = j - j % B + B;
        memset(&AT(band, j, j), 0, CHASE_ROWS * sizeof(scalar));
        for (int64_t i = j; i <= j + B && i < n; i++) {
            AT(band, i, j) = i < next_block ? AT(a, i, j) : AT(r, i - next_block, j);
        }
    }
    return band;
}

egp_status TYPED(egp_host_chase)(egp_context *ctx, egp_view a, egp_view r, egp_view sub) {
    const int64_t n = a.rows;
    const egp_view band = compact_band(ctx, a, r);
    if (!band.data) {
        return EGP_NO_MEMORY;
    }
    for (int64_t s = 0; s < n; s++) {
        for (int64_t left = s, top = s + 1; top < n; left = top, top += B) {
            const egp_view v = stored_vector(a, s, top);
            const int64_t m = v.rows;
            memcpy(v.data, &AT(band, top, left), (size_t)m * sizeof(scalar));
            memset(&AT(band, top, left), 0, (size_t)m * sizeof(scalar));
            TYPED(egp_host_householder)(ctx, v, egp_block(band, top, left, 1, 1));
            reflect_columns(v.data, egp_block(band, top, left + 1, m, top - left - 1));
            reflect_both_sides(v.data, egp_block(band, top, top, m, m));
            reflect_rows(v.data, egp_block(band, top + m, top, at_most(n - top - m, B), m));
        }
        AT(a, s, s) = (real)AT(band, s, s);
        if (s + 1 < n) {
            AT(sub, s, 0) = AT(band, s + 1, s);
        }
    }
    return EGP_OK;
}

/* ---- The way back ---- */

egp_status TYPED(egp_plain_chase_back)(egp_context *ctx, egp_view a, egp_view x) {
    (void)ctx;
    for (int64_t s = a.rows - 2; s >= 0; s--) {
        for (int64_t top = s + 1; top < a.rows; top += B) {
            const egp_view v = stored_vector(a, s, top);
            reflect_columns(v.data, egp_block(x, top, 0, v.rows, x.cols));
        }
    }
    return EGP_OK;
}

/* The reflectors of B sweeps at one position, each a row below the last, as I − U Vᴴ. */
typedef struct diamond {
    egp_view v, u;
} diamond;

static diamond diamond_at(egp_view store, int64_t position, int64_t rows_left) {
    const int64_t rows = at_most(rows_left, CHASE_ROWS);
    const int64_t cols = at_most(rows_left, B);
    return (diamond){egp_block(store, 0, 2 * position * B, rows, cols),
                     egp_block(store, 0, (2 * position + 1) * B, rows, cols)};
}

/* uⱼ = H₀ ... Hⱼ₋₁ vⱼ */
static void fill_diamond(diamond d, egp_view a, int64_t s, int64_t top) {
    for (int64_t j = 0; j < d.v.cols; j++) {
        const egp_view v = stored_vector(a, s + j, top + j);
        memset(&AT(d.v, 0, j), 0, CHASE_ROWS * sizeof(scalar));
        memcpy(&AT(d.v, j, j), v.data, (size_t)v.rows * sizeof(scalar));
        memcpy(&AT(d.u, 0, j), &AT(d.v, 0, j), CHASE_ROWS * sizeof(scalar));
        for (int64_t i = 0; i < j; i++) {
            add(i + B, -dot(B + i - j, &AT(d.v, j, i), &AT(d.v, j, j)), &AT(d.u, 0, i),
                &AT(d.u, 0, j));
        }
    }
}

/* A group's product is that of its diamonds from the last to the first. Threads take slabs of
 * columns whose width is fixed, so the bits do not depend on who takes which. */
egp_status TYPED(egp_blocked_chase_back)(egp_context *ctx, egp_view a, egp_view x) {
    enum { SLAB = 64, FEW_COLUMNS = 16 };
    const int64_t n = a.rows;
    if (x.cols < FEW_COLUMNS || x.ld > INT_MAX) { /* not worth the blocking, or too much for BLAS */
        return TYPED(egp_plain_chase_back)(ctx, a, x);
    }
    const egp_view store = egp_scratch(ctx, a.type, CHASE_ROWS, chase_columns(n));
    if (!store.data) {
        return EGP_NO_MEMORY;
    }
#pragma omp parallel if (worth_threads(a))
    for (int64_t s = (n - 2) / B * B; s >= 0; s -= B) {
#pragma omp for
        for (int64_t top = s + 1; top < n; top += B) {
            fill_diamond(diamond_at(store, top / B, n - top), a, s, top);
        }
#pragma omp for schedule(dynamic)
        for (int64_t left = 0; left < x.cols; left += SLAB) {
            _Alignas(64) scalar buffer[B * SLAB];
            for (int64_t top = s + 1; top < n; top += B) {
                const diamond d = diamond_at(store, top / B, n - top);
                const egp_view rows =
                    egp_block(x, top, left, d.v.rows, at_most(x.cols - left, SLAB));
                const egp_view w = egp_host_matrix(x.type, d.v.cols, rows.cols, buffer, B);
                TYPED(egp_blas_gemm)(ctx, EGP_ADJOINT, EGP_PLAIN, 1, d.v, rows, 0, w);
                TYPED(egp_blas_gemm)(ctx, EGP_PLAIN, EGP_PLAIN, -1, d.u, w, 1, rows);
            }
        }
    }
    return EGP_OK;
}
