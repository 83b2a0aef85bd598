/* Between the pencil and a standard problem. The reductions are LAPACK's sygst made recursive,
 * so that they take n³ flops, nearly all in large products. */
#include "dense.h"

/* Two whole triangular operations leave C slightly unsymmetric. Its symmetric part is exact for a
 * nearby A; either triangle alone is not, when B is ill-conditioned. */
static void reduce_leaf(egp_context *ctx, egp_problem problem, egp_view a, egp_view l) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view c = egp_aligned_scratch(ctx, a.type, a.rows, a.cols);
    egp_mirror(ctx, EGP_LOWER, 1, a, c);
    if (problem == EGP_AX_LBX) {
        egp_trsm(ctx, EGP_RIGHT, EGP_ADJOINT, l, c);
        egp_trsm(ctx, EGP_LEFT, EGP_PLAIN, l, c);
    } else {
        egp_trmm(ctx, EGP_RIGHT, EGP_PLAIN, l, c);
        egp_trmm(ctx, EGP_LEFT, EGP_ADJOINT, l, c);
    }
    egp_adjoint(ctx, c, a);
    egp_axpby(ctx, 0.5, c, 0.5, a);
    egp_release(ctx, mark);
}

/* With C11 in place: finishes C21 of L⁻¹ A L⁻ᴴ, and leaves in A22 what L22 has yet to reduce. */
static void couple_inverse(egp_context *ctx, egp_quadrants a, egp_quadrants l, egp_view y) {
    /* Y = L21 C11 */
    egp_mirror(ctx, EGP_LOWER, 1, a.a11, a.a11);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, l.a21, a.a11, 0, y);
    /* A21 = A21 L11⁻ᴴ − Y/2 */
    egp_trsm(ctx, EGP_RIGHT, EGP_ADJOINT, l.a11, a.a21);
    egp_axpby(ctx, -0.5, y, 1, a.a21);
    /* A22 −= A21 L21ᴴ + L21 A21ᴴ */
    egp_syr2k(ctx, -1, a.a21, l.a21, 1, a.a22);
    /* C21 = L22⁻¹ (A21 − Y/2) */
    egp_axpby(ctx, -0.5, y, 1, a.a21);
    egp_trsm(ctx, EGP_LEFT, EGP_PLAIN, l.a22, a.a21);
}

/* With L11ᴴ A11 L11 in place: finishes C11 and C21 of Lᴴ A L. */
static void couple_forward(egp_context *ctx, egp_quadrants a, egp_quadrants l, egp_view y) {
    /* Y = A22 L21 */
    egp_mirror(ctx, EGP_LOWER, 1, a.a22, a.a22);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, a.a22, l.a21, 0, y);
    /* A21 = A21 L11 + Y/2, and A12 = A21ᴴ */
    egp_trmm(ctx, EGP_RIGHT, EGP_PLAIN, l.a11, a.a21);
    egp_axpby(ctx, 0.5, y, 1, a.a21);
    egp_adjoint(ctx, a.a21, a.a12);
    /* C21 = L22ᴴ (A21 + Y/2) */
    egp_axpby(ctx, 0.5, y, 1, a.a21);
    egp_trmm(ctx, EGP_LEFT, EGP_ADJOINT, l.a22, a.a21);
    /* C11 += A12 L21 + L21ᴴ A12ᴴ */
    const egp_view l12 = egp_reshape(y, y.cols, y.rows);
    egp_adjoint(ctx, l.a21, l12);
    egp_syr2k(ctx, 1, a.a12, l12, 1, a.a11);
}

void egp_to_standard_form(egp_context *ctx, egp_problem problem, egp_view a, egp_view l) {
    const int64_t leaf = ctx->backend.tuning.standard_form_leaf;
    if (a.rows <= leaf) {
        reduce_leaf(ctx, problem, a, l);
        return;
    }
    const int64_t h = egp_split(a.rows, leaf);
    const egp_quadrants as = egp_partition(a, h);
    const egp_quadrants ls = egp_partition(l, h);

    egp_to_standard_form(ctx, problem, as.a11, ls.a11);
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view y = egp_scratch(ctx, a.type, a.rows - h, h);
    (problem == EGP_AX_LBX ? couple_inverse : couple_forward)(ctx, as, ls, y);
    egp_release(ctx, mark);
    egp_to_standard_form(ctx, problem, as.a22, ls.a22);
}

void egp_from_standard_form(egp_context *ctx, egp_problem problem, egp_view l, egp_view x) {
    if (problem == EGP_BAX_LX) {
        egp_trmm(ctx, EGP_LEFT, EGP_PLAIN, l, x); /* X = L X */
    } else {
        egp_trsm(ctx, EGP_LEFT, EGP_ADJOINT, l, x); /* X = L⁻ᴴ X */
    }
}
