/* The operators that BLAS and LAPACK provide, through their Fortran interface. */
#include "scalar.h"

#include <limits.h>

#define FORTRAN(name) PASTE(LETTER, name, _)
#if defined(SCALAR_C32) || defined(SCALAR_C64)
#define SYMMETRIC(name) FORTRAN(he##name)
#else
#define SYMMETRIC(name) FORTRAN(sy##name)
#endif

#define blas_gemv FORTRAN(gemv)
#define blas_symv SYMMETRIC(mv)
#define blas_gemm FORTRAN(gemm)
#define blas_symm SYMMETRIC(mm)
#define blas_syrk SYMMETRIC(rk)
#define blas_syr2k SYMMETRIC(r2k)
#define blas_trsm FORTRAN(trsm)
#define blas_trmm FORTRAN(trmm)
#define lapack_potrf FORTRAN(potrf)

/* Each letter argument adds its length, a size_t, at the end. */
typedef const char *letter;
typedef const int *integer;
typedef const scalar *input;

void blas_gemv(letter trans, integer m, integer n, input alpha, input a, integer lda, input x,
               integer incx, input beta, scalar *y, integer incy, size_t);
void blas_symv(letter uplo, integer n, input alpha, input a, integer lda, input x, integer incx,
               input beta, scalar *y, integer incy, size_t);
void blas_gemm(letter transa, letter transb, integer m, integer n, integer k, input alpha, input a,
               integer lda, input b, integer ldb, input beta, scalar *c, integer ldc, size_t,
               size_t);
void blas_symm(letter side, letter uplo, integer m, integer n, input alpha, input a, integer lda,
               input b, integer ldb, input beta, scalar *c, integer ldc, size_t, size_t);
void blas_syrk(letter uplo, letter trans, integer n, integer k, const real *alpha, input a,
               integer lda, const real *beta, scalar *c, integer ldc, size_t, size_t);
void blas_syr2k(letter uplo, letter trans, integer n, integer k, input alpha, input a, integer lda,
                input b, integer ldb, const real *beta, scalar *c, integer ldc, size_t, size_t);
typedef void triangular_routine(letter side, letter uplo, letter trans, letter diag, integer m,
                                integer n, input alpha, input l, integer ldl, scalar *b,
                                integer ldb, size_t, size_t, size_t, size_t);
triangular_routine blas_trsm, blas_trmm;
void lapack_potrf(letter uplo, integer n, scalar *a, integer lda, int *info, size_t);

static const int unit_stride = 1;

typedef struct shape {
    int rows, cols, ld;
} shape;

static bool narrow(egp_view a, shape *s) {
    /* BLAS checks ld even where there is no second column. */
    const int64_t ld = a.cols > 1 && a.rows > 0 ? a.ld : a.rows > 0 ? a.rows : 1;
    *s = (shape){(int)a.rows, (int)a.cols, (int)ld};
    return ld <= INT_MAX && a.cols <= INT_MAX;
}

static egp_status too_large(egp_context *ctx) {
    return egp_fail(ctx, EGP_INVALID_ARGUMENT,
                    "a size or leading dimension is above %d, the most that BLAS takes", INT_MAX);
}

static letter trans_letter(egp_trans trans) {
    return trans == EGP_PLAIN ? "N" : IS_COMPLEX ? "C" : "T";
}

/* BLAS leaves the imaginary parts in place when it returns early. */
static void make_diagonal_real(egp_view a) {
    for (int64_t j = 0; IS_COMPLEX && j < a.cols; j++) {
        AT(a, j, j) = (real)AT(a, j, j);
    }
}

egp_status TYPED(egp_blas_gemv)(egp_context *ctx, egp_trans trans, double alpha, egp_view a,
                                egp_view x, double beta, egp_view y) {
    shape sa;
    if (!narrow(a, &sa)) {
        return too_large(ctx);
    }
    if (x.rows == 0) { /* BLAS would return without applying beta */
        for (int64_t i = 0; i < y.rows; i++) {
            AT(y, i, 0) = blend(0, beta, AT(y, i, 0));
        }
        return EGP_OK;
    }
    blas_gemv(trans_letter(trans), &sa.rows, &sa.cols, &(scalar){(real)alpha}, a.data, &sa.ld,
              x.data, &unit_stride, &(scalar){(real)beta}, y.data, &unit_stride, 1);
    return EGP_OK;
}

egp_status TYPED(egp_blas_symv)(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                                egp_view y) {
    shape sa;
    if (!narrow(a, &sa)) {
        return too_large(ctx);
    }
    blas_symv("L", &sa.rows, &(scalar){(real)alpha}, a.data, &sa.ld, x.data, &unit_stride,
              &(scalar){(real)beta}, y.data, &unit_stride, 1);
    return EGP_OK;
}

static egp_status gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha,
                       egp_view a, egp_view b, double beta, egp_view c) {
    shape sa, sb, sc;
    if (!narrow(a, &sa) || !narrow(b, &sb) || !narrow(c, &sc)) {
        return too_large(ctx);
    }
    const int inner = trans_a == EGP_PLAIN ? sa.cols : sa.rows;
    blas_gemm(trans_letter(trans_a), trans_letter(trans_b), &sc.rows, &sc.cols, &inner,
              &(scalar){(real)alpha}, a.data, &sa.ld, b.data, &sb.ld, &(scalar){(real)beta}, c.data,
              &sc.ld, 1, 1);
    return EGP_OK;
}

static egp_status symm(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                       egp_view c) {
    shape sa, sb, sc;
    if (!narrow(a, &sa) || !narrow(b, &sb) || !narrow(c, &sc)) {
        return too_large(ctx);
    }
    blas_symm("L", "L", &sc.rows, &sc.cols, &(scalar){(real)alpha}, a.data, &sa.ld, b.data, &sb.ld,
              &(scalar){(real)beta}, c.data, &sc.ld, 1, 1);
    return EGP_OK;
}

/* C = alpha A Bᴴ + beta C, in the rows of a trapezoid C that lie below its triangle. */
static egp_status update_below(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                               egp_view c) {
    const int64_t rows = c.rows - c.cols;
    return gemm(ctx, EGP_PLAIN, EGP_ADJOINT, alpha, egp_block(a, c.cols, 0, rows, a.cols),
                egp_block(b, 0, 0, c.cols, b.cols), beta, egp_block(c, c.cols, 0, rows, c.cols));
}

static egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    shape sa, sc;
    if (!narrow(a, &sa) || !narrow(c, &sc)) {
        return too_large(ctx);
    }
    make_diagonal_real(c);
    blas_syrk("L", "N", &sc.cols, &sa.cols, &(real){(real)alpha}, a.data, &sa.ld,
              &(real){(real)beta}, c.data, &sc.ld, 1, 1);
    return update_below(ctx, alpha, a, a, beta, c);
}

static egp_status syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                        egp_view c) {
    shape sa, sb, sc;
    if (!narrow(a, &sa) || !narrow(b, &sb) || !narrow(c, &sc)) {
        return too_large(ctx);
    }
    make_diagonal_real(c);
    blas_syr2k("L", "N", &sc.cols, &sa.cols, &(scalar){(real)alpha}, a.data, &sa.ld, b.data, &sb.ld,
               &(real){(real)beta}, c.data, &sc.ld, 1, 1);
    update_below(ctx, alpha, a, b, beta, c);
    return update_below(ctx, alpha, b, a, 1, c);
}

static egp_status triangular(egp_context *ctx, triangular_routine *routine, egp_side side,
                             egp_trans trans, egp_view l, egp_view b) {
    shape sl, sb;
    if (!narrow(l, &sl) || !narrow(b, &sb)) {
        return too_large(ctx);
    }
    routine(side == EGP_LEFT ? "L" : "R", "L", trans_letter(trans), "N", &sb.rows, &sb.cols,
            &(scalar){1}, l.data, &sl.ld, b.data, &sb.ld, 1, 1, 1, 1);
    return EGP_OK;
}

static egp_status trsm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return triangular(ctx, blas_trsm, side, trans, l, b);
}

static egp_status trmm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return triangular(ctx, blas_trmm, side, trans, l, b);
}

static egp_status potrf(egp_context *ctx, egp_view a, int64_t offset, egp_view info) {
    shape sa;
    if (!narrow(a, &sa)) {
        return too_large(ctx);
    }
    make_diagonal_real(a);
    int failed = 0;
    lapack_potrf("L", &sa.rows, a.data, &sa.ld, &failed, 1);
    /* OpenBLAS runs on past a NaN pivot. */
    for (int j = 0; j < sa.rows; j++) {
        if (j + 1 == failed || isnan((real)AT(a, j, j))) {
            report_pivot(info, offset + j + 1);
            break;
        }
    }
    return EGP_OK;
}

const egp_operators TYPED(egp_blas_operators) = {
    .symv = TYPED(egp_blas_symv),
    .gemm = gemm,
    .symm = symm,
    .syrk = syrk,
    .syr2k = syr2k,
    .trsm = trsm,
    .trmm = trmm,
    .potrf = potrf,
};
