/* The reference backend for one type: each contract as its plainest serial loop. */
#include "scalar.h"

/* Element (i, j) of op(A). */
static scalar op_at(egp_trans trans, egp_view a, int64_t i, int64_t j) {
    return trans == EGP_PLAIN ? AT(a, i, j) : conjugate(AT(a, j, i));
}

/* Element (i, j) of the symmetric matrix of which A holds one triangle. */
static scalar symmetric_at(egp_triangle triangle, egp_view a, int64_t i, int64_t j) {
    if (i == j) {
        return (real)AT(a, i, i);
    }
    return op_at((i > j) == (triangle == EGP_LOWER) ? EGP_PLAIN : EGP_ADJOINT, a, i, j);
}

/* Element (i, j) of op(A) op(B), summed over first <= k < end. */
static scalar product_at(egp_trans trans_a, egp_view a, egp_trans trans_b, egp_view b, int64_t i,
                         int64_t j, int64_t first, int64_t end) {
    scalar sum = 0;
    for (int64_t k = first; k < end; k++) {
        sum += op_at(trans_a, a, i, k) * op_at(trans_b, b, k, j);
    }
    return sum;
}

/* ---- Element-wise ---- */

static egp_status axpby(egp_context *, double alpha, egp_view a, double beta, egp_view b) {
    for (int64_t j = 0; j < b.cols; j++) {
        for (int64_t i = 0; i < b.rows; i++) {
            AT(b, i, j) = blend(blend(0, alpha, AT(a, i, j)), beta, AT(b, i, j));
        }
    }
    return EGP_OK;
}

static egp_status adjoint(egp_context *, egp_view a, egp_view b) {
    for (int64_t j = 0; j < b.cols; j++) {
        for (int64_t i = 0; i < b.rows; i++) {
            AT(b, i, j) = op_at(EGP_ADJOINT, a, i, j);
        }
    }
    return EGP_OK;
}

static egp_status clear_upper(egp_context *, double diagonal, egp_view a) {
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i <= j && i < a.rows; i++) {
            AT(a, i, j) = i == j ? (real)diagonal : 0;
        }
    }
    return EGP_OK;
}

static egp_status mirror(egp_context *, egp_triangle triangle, double alpha, egp_view a,
                         egp_view c) {
    for (int64_t j = 0; j < c.cols; j++) {
        for (int64_t i = j; i < c.rows; i++) {
            const scalar value = (scalar)(alpha * symmetric_at(triangle, a, i, j));
            AT(c, j, i) = conjugate(value);
            AT(c, i, j) = value;
        }
    }
    return EGP_OK;
}

static egp_status column_max(egp_context *, egp_triangle triangle, egp_view a, egp_view max) {
    double *bound = max.data;
    for (int64_t j = 0; j < a.cols; j++) {
        bound[j] = 0;
        for (int64_t i = 0; i < a.rows; i++) {
            if (triangle == EGP_LOWER ? i >= j : i <= j) {
                bound[j] = larger_part(bound[j], symmetric_at(triangle, a, i, j));
            }
        }
    }
    return EGP_OK;
}

static egp_status apply_phase(egp_context *, egp_view phase, egp_view z, egp_view x) {
    for (int64_t j = 0; j < x.cols; j++) {
        for (int64_t i = 0; i < x.rows; i++) {
            AT(x, i, j) = AT(phase, i, 0) * ((const real *)z.data)[i + j * z.ld];
        }
    }
    return EGP_OK;
}

/* ---- BLAS ---- */

static egp_status gemm(egp_context *, egp_trans trans_a, egp_trans trans_b, double alpha,
                       egp_view a, egp_view b, double beta, egp_view c) {
    const int64_t inner = trans_a == EGP_PLAIN ? a.cols : a.rows;
    for (int64_t j = 0; j < c.cols; j++) {
        for (int64_t i = 0; i < c.rows; i++) {
            const scalar sum = product_at(trans_a, a, trans_b, b, i, j, 0, inner);
            AT(c, i, j) = blend((real)alpha * sum, beta, AT(c, i, j));
        }
    }
    return EGP_OK;
}

static egp_status gemv(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                       double beta, egp_view y) {
    return gemm(ctx, trans, EGP_PLAIN, alpha, a, x, beta, y);
}

static egp_status symm(egp_context *, double alpha, egp_view a, egp_view b, double beta,
                       egp_view c) {
    for (int64_t j = 0; j < c.cols; j++) {
        for (int64_t i = 0; i < c.rows; i++) {
            scalar sum = 0;
            for (int64_t k = 0; k < b.rows; k++) {
                sum += symmetric_at(EGP_LOWER, a, i, k) * AT(b, k, j);
            }
            AT(c, i, j) = blend((real)alpha * sum, beta, AT(c, i, j));
        }
    }
    return EGP_OK;
}

static egp_status syr2k(egp_context *, double alpha, egp_view a, egp_view b, double beta,
                        egp_view c) {
    for (int64_t j = 0; j < c.cols; j++) {
        for (int64_t i = j; i < c.rows; i++) {
            const scalar sum = product_at(EGP_PLAIN, a, EGP_ADJOINT, b, i, j, 0, a.cols) +
                               product_at(EGP_PLAIN, b, EGP_ADJOINT, a, i, j, 0, a.cols);
            const scalar value = blend((real)alpha * sum, beta, AT(c, i, j));
            AT(c, i, j) = i == j ? (real)value : value;
        }
    }
    return EGP_OK;
}

static egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return syr2k(ctx, alpha / 2, a, a, beta, c);
}

/* Each entry of a triangular product involves entries of B on one side of its own only. A solve
 * visits those first, and a product last, so both work in place. */
static void triangular(bool solve, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    const int64_t n = l.rows;
    const bool left = side == EGP_LEFT;
    const bool uses_earlier = left == (trans == EGP_PLAIN);
    for (int64_t vector = 0; vector < (left ? b.cols : b.rows); vector++) {
        for (int64_t step = 0; step < n; step++) {
            const int64_t k = solve == uses_earlier ? step : n - 1 - step;
            const int64_t first = uses_earlier ? 0 : k + 1;
            const int64_t end = uses_earlier ? k : n;
            const scalar rest = left ? product_at(trans, l, EGP_PLAIN, b, k, vector, first, end)
                                     : product_at(EGP_PLAIN, b, trans, l, vector, k, first, end);
            const real pivot = (real)AT(l, k, k);
            scalar *entry = left ? &AT(b, k, vector) : &AT(b, vector, k);
            *entry = solve ? (*entry - rest) / pivot : *entry * pivot + rest;
        }
    }
}

static egp_status trsm(egp_context *, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    triangular(true, side, trans, l, b);
    return EGP_OK;
}

static egp_status trmm(egp_context *, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    triangular(false, side, trans, l, b);
    return EGP_OK;
}

static egp_status potrf(egp_context *, egp_view a, int64_t offset, egp_view info) {
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            AT(a, i, j) -= product_at(EGP_PLAIN, a, EGP_ADJOINT, a, i, j, 0, j);
        }
        const real pivot = (real)AT(a, j, j);
        if (!(pivot > 0)) {
            report_pivot(info, offset + j + 1);
            break;
        }
        const real root = (real)sqrt((double)pivot);
        AT(a, j, j) = root;
        for (int64_t i = j + 1; i < a.rows; i++) {
            AT(a, i, j) /= root;
        }
    }
    return EGP_OK;
}

const egp_operators TYPED(egp_reference_operators) = {
    .axpby = axpby,
    .adjoint = adjoint,
    .clear_upper = clear_upper,
    .mirror = mirror,
    .column_max = column_max,
    .apply_phase = apply_phase,
    .gemm = gemm,
    .gemv = gemv,
    .symm = symm,
    .symv = symm,
    .syr2k = syr2k,
    .syrk = syrk,
    .trsm = trsm,
    .trmm = trmm,
    .potrf = potrf,
    .scale_in = TYPED(egp_host_scale_in),
    .scale_out = TYPED(egp_host_scale_out),
    .householder = TYPED(egp_host_householder),
    .real_tridiagonal = TYPED(egp_host_real_tridiagonal),
    .chase = TYPED(egp_plain_chase),
    .chase_back = TYPED(egp_plain_chase_back),
};
