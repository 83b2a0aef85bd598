/* From band to tridiagonal (Lang, 1993), and the way back, for the reference backend. */
#include "band.h"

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

/* ---- Chasing ---- */

/* X = H X, where H = I − v vᴴ */
static void reflect_columns(const scalar *v, egp_view x) {
    for (int64_t j = 0; j < x.cols; j++) {
        add(x.rows, -dot(x.rows, v, &AT(x, 0, j)), v, &AT(x, 0, j));
    }
}

/* E = E H */
static void reflect_rows(const scalar *v, egp_view e) {
    scalar ev[B] = {};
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
    scalar w[B] = {};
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

egp_status TYPED(egp_plain_chase)(egp_context *ctx, egp_view a, egp_view r, egp_view sub) {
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

egp_status TYPED(egp_plain_chase_back)(egp_context *, egp_view a, egp_view x) {
    for (int64_t s = a.rows - 2; s >= 0; s--) {
        for (int64_t top = s + 1; top < a.rows; top += B) {
            const egp_view v = stored_vector(a, s, top);
            reflect_columns(v.data, egp_block(x, top, 0, v.rows, x.cols));
        }
    }
    return EGP_OK;
}
