/* A backend's table: each entry picks the copy of a typed operator that suits its views.
 * Compiled once for each value of BACKEND. */
#include "host.h"
#include "sparse.h"

#define TABLE() PASTE(egp_, BACKEND, _operators)
#define DECLARE_TABLES(name) extern const egp_operators name##_s, name##_d, name##_c, name##_z
#define TABLES(name)                                                                               \
    {[EGP_F32] = &name##_s, [EGP_F64] = &name##_d, [EGP_C32] = &name##_c, [EGP_C64] = &name##_z}
/* In the order of kernel_build. */
#ifdef __x86_64__
#define BUILDS(name) {TABLES(name##_portable), TABLES(name##_avx2), TABLES(name##_avx512)}
#else
#define BUILDS(name) {TABLES(name##_portable)}
#endif

DECLARE_TABLES(egp_reference_operators);
DECLARE_TABLES(egp_blas_operators);
DECLARE_TABLES(egp_operators_portable);
DECLARE_TABLES(egp_operators_avx2);
DECLARE_TABLES(egp_operators_avx512);

static const egp_operators *built(egp_context *ctx, egp_type type) {
    static const egp_operators *const builds[][4] = BUILDS(egp_operators);
    return builds[egp_kernel_build(egp_current_tuning(ctx)->vector_bits)][type];
}

static const egp_operators *typed(egp_context *ctx, egp_type type) {
    static const egp_operators *const plain[] = TABLES(egp_reference_operators);
    return IS_REFERENCE ? plain[type] : built(ctx, type);
}

/* For the operators that BLAS has too. */
static const egp_operators *products(egp_context *ctx, egp_type type) {
    static const egp_operators *const blas[] = TABLES(egp_blas_operators);
    return !IS_REFERENCE && egp_current_tuning(ctx)->blas_products ? blas[type] : typed(ctx, type);
}

static egp_status clear_upper(egp_context *ctx, double diagonal, egp_view a) {
    if (a.type != EGP_I32) {
        return typed(ctx, a.type)->clear_upper(ctx, diagonal, a);
    }
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i <= j && i < a.rows; i++) {
            ((int32_t *)a.data)[i + j * a.ld] = i == j ? (int32_t)diagonal : 0;
        }
    }
    return EGP_OK;
}

#define UNWRAP(...) __VA_ARGS__
/* To the table that `pick` gives for the type of that operand. */
#define FORWARD(name, pick, operand, parameters, ...)                                              \
    static egp_status name(egp_context *ctx, UNWRAP parameters) {                                  \
        return pick(ctx, (operand).type)->name(ctx, __VA_ARGS__);                                  \
    }

FORWARD(axpby, typed, a, (double alpha, egp_view a, double beta, egp_view b), alpha, a, beta, b)
FORWARD(adjoint, typed, a, (egp_view a, egp_view b), a, b)
FORWARD(mirror, typed, a, (egp_triangle triangle, double alpha, egp_view a, egp_view c), triangle,
        alpha, a, c)
FORWARD(column_max, typed, a, (egp_triangle triangle, egp_view a, egp_view max), triangle, a, max)
FORWARD(scale_in, typed, a,
        (egp_triangle triangle, egp_view a, egp_view c, egp_view power, egp_view info), triangle, a,
        c, power, info)
FORWARD(scale_out, typed, y,
        (int first, int second, egp_view power, egp_view x, egp_view y, egp_view info), first,
        second, power, x, y, info)
FORWARD(gemv, typed, a,
        (egp_trans trans, double alpha, egp_view a, egp_view x, double beta, egp_view y), trans,
        alpha, a, x, beta, y)
FORWARD(symv, products, a, (double alpha, egp_view a, egp_view x, double beta, egp_view y), alpha,
        a, x, beta, y)
FORWARD(gemm, products, a,
        (egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a, egp_view b, double beta,
         egp_view c),
        trans_a, trans_b, alpha, a, b, beta, c)
FORWARD(symm, products, a, (double alpha, egp_view a, egp_view b, double beta, egp_view c), alpha,
        a, b, beta, c)
FORWARD(syrk, products, a, (double alpha, egp_view a, double beta, egp_view c), alpha, a, beta, c)
FORWARD(syr2k, products, a, (double alpha, egp_view a, egp_view b, double beta, egp_view c), alpha,
        a, b, beta, c)
FORWARD(trsm, products, l, (egp_side side, egp_trans trans, egp_view l, egp_view b), side, trans, l,
        b)
FORWARD(trmm, products, l, (egp_side side, egp_trans trans, egp_view l, egp_view b), side, trans, l,
        b)
FORWARD(potrf, products, a, (egp_view a, int64_t offset, egp_view info), a, offset, info)
FORWARD(householder, typed, x, (egp_view x, egp_view beta), x, beta)
FORWARD(real_tridiagonal, typed, sub,
        (egp_view diagonal, egp_view sub, egp_view d, egp_view e, egp_view phase, egp_view info),
        diagonal, sub, d, e, phase, info)
FORWARD(apply_phase, typed, x, (egp_view phase, egp_view z, egp_view x), phase, z, x)
FORWARD(chase, typed, a, (egp_view a, egp_view r, egp_view sub), a, r, sub)
FORWARD(chase_back, typed, a, (egp_view a, egp_view x), a, x)
FORWARD(solve_leaves, built, d, (egp_view d, egp_view e, egp_view q, egp_view info), d, e, q, info)
FORWARD(deflate, built, top,
        (int64_t width, egp_view d, egp_view e, egp_view top, egp_view bottom, egp_view merge,
         egp_view info),
        width, d, e, top, bottom, merge, info)
FORWARD(secular, built, d, (int64_t width, egp_view merge, egp_view d, egp_view info), width, merge,
        d, info)
FORWARD(merge_vectors, built, u, (int64_t width, egp_view merge, int64_t first, egp_view u), width,
        merge, first, u)
FORWARD(tridiagonalize, built, a, (egp_view a, egp_view sub), a, sub)
FORWARD(band_panel, built, p, (egp_view p, egp_view r, egp_view u), p, r, u)
FORWARD(tridiagonal_values, built, d, (double epsilon, egp_view d, egp_view e), epsilon, d, e)

#define FORWARD_SPARSE(name, parameters, ...)                                                      \
    static egp_status name(egp_context *ctx, UNWRAP parameters) {                                  \
        return (x.type == EGP_F32 ? egp_host_##name##_s : egp_host_##name##_d)(ctx, __VA_ARGS__);  \
    }

FORWARD_SPARSE(dots, (egp_view x, egp_view y, egp_view out), x, y, out)
FORWARD_SPARSE(combine, (egp_ratio a, egp_view x, egp_ratio b, egp_view y), a, x, b, y)
FORWARD_SPARSE(gather, (egp_view map, egp_view x, egp_view y), map, x, y)
FORWARD_SPARSE(spmv, (double alpha, const egp_hdc *a, egp_view x, double beta, egp_view y), alpha,
               a, x, beta, y)
FORWARD_SPARSE(residual,
               (const egp_hdc *a, egp_view values, egp_view b, egp_view x, egp_view r,
                egp_view squares),
               a, values, b, x, r, squares)
FORWARD_SPARSE(sptrsv, (const egp_hec *t, egp_view b, egp_view x), t, b, x)
FORWARD_SPARSE(jacobi,
               (const egp_hdc *a, egp_view diagonal, double damping, egp_burst burst,
                egp_view b_squares, egp_view r, egp_view x, egp_view progress, egp_view history),
               a, diagonal, damping, burst, b_squares, r, x, progress, history)
FORWARD_SPARSE(iccg,
               (const egp_cpjds *a, egp_burst burst, egp_view b_squares, egp_view r, egp_view x,
                egp_view work, egp_view progress, egp_view history),
               a, burst, b_squares, r, x, work, progress, history)

#if !IS_REFERENCE
#define DECLARE_SOLVERS(name) small_solver name##_s, name##_d, name##_c, name##_z
DECLARE_SOLVERS(egp_solve_small_portable);
DECLARE_SOLVERS(egp_solve_small_avx2);
DECLARE_SOLVERS(egp_solve_small_avx512);

void egp_cpu_solve_small(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results) {
    static small_solver *const builds[][4] = BUILDS(egp_solve_small);
    const egp_type type = job->a.batch ? job->a.type : job->b.type;
    const kernel_build widest = egp_kernel_build(egp_current_tuning(ctx)->vector_bits);
    /* A lone pencil gains nothing from more lanes, and they would crowd the cache. */
    builds[egp_in_batch(ctx) ? widest : at_most(widest, AVX2_BUILD)][type](ctx, job, results);
}
#endif

const egp_operators TABLE() = {
    .axpby = axpby,
    .adjoint = adjoint,
    .clear_upper = clear_upper,
    .mirror = mirror,
    .column_max = column_max,
    .scale_in = scale_in,
    .scale_out = scale_out,
    .gemv = gemv,
    .symv = symv,
    .gemm = gemm,
    .symm = symm,
    .syrk = syrk,
    .syr2k = syr2k,
    .trsm = trsm,
    .trmm = trmm,
    .potrf = potrf,
    .householder = householder,
    .real_tridiagonal = real_tridiagonal,
    .apply_phase = apply_phase,
    .chase = chase,
    .chase_back = chase_back,
    .solve_leaves = solve_leaves,
    .deflate = deflate,
    .secular = secular,
    .merge_vectors = merge_vectors,
    .tridiagonalize = tridiagonalize,
    .band_panel = band_panel,
    .tridiagonal_values = tridiagonal_values,
    .dots = dots,
    .combine = combine,
    .gather = gather,
    .spmv = spmv,
    .residual = residual,
    .sptrsv = sptrsv,
    .survey = egp_host_survey,
    .fill_slices = egp_host_fill_slices,
    .ic0 = egp_host_ic0,
    .jacobi = jacobi,
    .iccg = iccg,
};
