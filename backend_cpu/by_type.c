/* A backend's table: each entry picks the copy of a typed operator that suits its views.
 * Compiled once for each value of BACKEND. */
#include "host.h"
#include "sparse.h"

#define TABLE() PASTE(egp_, BACKEND, _operators)
#define DECLARE_TABLES(name) extern const egp_operators name##_s, name##_d, name##_c, name##_z
#define TABLES(name)                                                                               \
    { [EGP_F32] = &name##_s, [EGP_F64] = &name##_d, [EGP_C32] = &name##_c, [EGP_C64] = &name##_z }
/* In the order of kernel_build. */
#ifdef __x86_64__
#define BUILDS(name)                                                                               \
    { TABLES(name##_portable), TABLES(name##_avx2), TABLES(name##_avx512) }
#else
#define BUILDS(name)                                                                               \
    { TABLES(name##_portable) }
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

static egp_status axpby(egp_context *ctx, double alpha, egp_view a, double beta, egp_view b) {
    return typed(ctx, a.type)->axpby(ctx, alpha, a, beta, b);
}

static egp_status adjoint(egp_context *ctx, egp_view a, egp_view b) {
    return typed(ctx, a.type)->adjoint(ctx, a, b);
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

static egp_status mirror(egp_context *ctx, egp_triangle triangle, double alpha, egp_view a,
                         egp_view c) {
    return typed(ctx, a.type)->mirror(ctx, triangle, alpha, a, c);
}

static egp_status column_max(egp_context *ctx, egp_triangle triangle, egp_view a, egp_view max) {
    return typed(ctx, a.type)->column_max(ctx, triangle, a, max);
}

static egp_status scale_in(egp_context *ctx, egp_triangle triangle, egp_view a, egp_view c,
                           egp_view power, egp_view info) {
    return typed(ctx, a.type)->scale_in(ctx, triangle, a, c, power, info);
}

static egp_status scale_out(egp_context *ctx, int first, int second, egp_view power, egp_view x,
                            egp_view y, egp_view info) {
    return typed(ctx, y.type)->scale_out(ctx, first, second, power, x, y, info);
}

static egp_status gemv(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                       double beta, egp_view y) {
    return typed(ctx, a.type)->gemv(ctx, trans, alpha, a, x, beta, y);
}

static egp_status symv(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                       egp_view y) {
    return typed(ctx, a.type)->symv(ctx, alpha, a, x, beta, y);
}

static egp_status gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha,
                       egp_view a, egp_view b, double beta, egp_view c) {
    return products(ctx, a.type)->gemm(ctx, trans_a, trans_b, alpha, a, b, beta, c);
}

static egp_status symm(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                       egp_view c) {
    return products(ctx, a.type)->symm(ctx, alpha, a, b, beta, c);
}

static egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return products(ctx, a.type)->syrk(ctx, alpha, a, beta, c);
}

static egp_status syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                        egp_view c) {
    return products(ctx, a.type)->syr2k(ctx, alpha, a, b, beta, c);
}

static egp_status trsm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return products(ctx, l.type)->trsm(ctx, side, trans, l, b);
}

static egp_status trmm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return products(ctx, l.type)->trmm(ctx, side, trans, l, b);
}

static egp_status potrf(egp_context *ctx, egp_view a, int64_t offset, egp_view info) {
    return products(ctx, a.type)->potrf(ctx, a, offset, info);
}

static egp_status householder(egp_context *ctx, egp_view x, egp_view beta) {
    return typed(ctx, x.type)->householder(ctx, x, beta);
}

static egp_status real_tridiagonal(egp_context *ctx, egp_view diagonal, egp_view sub, egp_view d,
                                   egp_view e, egp_view phase, egp_view info) {
    return typed(ctx, sub.type)->real_tridiagonal(ctx, diagonal, sub, d, e, phase, info);
}

static egp_status apply_phase(egp_context *ctx, egp_view phase, egp_view z, egp_view x) {
    return typed(ctx, x.type)->apply_phase(ctx, phase, z, x);
}

static egp_status chase(egp_context *ctx, egp_view a, egp_view r, egp_view sub) {
    return typed(ctx, a.type)->chase(ctx, a, r, sub);
}

static egp_status chase_back(egp_context *ctx, egp_view a, egp_view x) {
    return typed(ctx, a.type)->chase_back(ctx, a, x);
}

static egp_status solve_leaves(egp_context *ctx, egp_view d, egp_view e, egp_view q,
                               egp_view info) {
    return built(ctx, d.type)->solve_leaves(ctx, d, e, q, info);
}

static egp_status deflate(egp_context *ctx, int64_t width, egp_view d, egp_view e, egp_view top,
                          egp_view bottom, egp_view merge, egp_view info) {
    return built(ctx, top.type)->deflate(ctx, width, d, e, top, bottom, merge, info);
}

static egp_status secular(egp_context *ctx, int64_t width, egp_view merge, egp_view d,
                          egp_view info) {
    return built(ctx, d.type)->secular(ctx, width, merge, d, info);
}

static egp_status merge_vectors(egp_context *ctx, int64_t width, egp_view merge, int64_t first,
                                egp_view u) {
    return built(ctx, u.type)->merge_vectors(ctx, width, merge, first, u);
}

static egp_status tridiagonalize(egp_context *ctx, egp_view a, egp_view sub) {
    return built(ctx, a.type)->tridiagonalize(ctx, a, sub);
}

static egp_status band_panel(egp_context *ctx, egp_view p, egp_view r, egp_view u) {
    return built(ctx, p.type)->band_panel(ctx, p, r, u);
}

static egp_status tridiagonal_values(egp_context *ctx, double epsilon, egp_view d, egp_view e) {
    return built(ctx, d.type)->tridiagonal_values(ctx, epsilon, d, e);
}

#define BY_REAL_TYPE(name, type) ((type) == EGP_F32 ? egp_host_##name##_s : egp_host_##name##_d)

static egp_status dots(egp_context *ctx, egp_view x, egp_view y, egp_view out) {
    return BY_REAL_TYPE(dots, x.type)(ctx, x, y, out);
}

static egp_status combine(egp_context *ctx, egp_ratio a, egp_view x, egp_ratio b, egp_view y) {
    return BY_REAL_TYPE(combine, x.type)(ctx, a, x, b, y);
}

static egp_status gather(egp_context *ctx, egp_view map, egp_view x, egp_view y) {
    return BY_REAL_TYPE(gather, x.type)(ctx, map, x, y);
}

static egp_status spmv(egp_context *ctx, double alpha, const egp_hdc *a, egp_view x, double beta,
                       egp_view y) {
    return BY_REAL_TYPE(spmv, x.type)(ctx, alpha, a, x, beta, y);
}

static egp_status residual(egp_context *ctx, const egp_hdc *a, egp_view values, egp_view b,
                           egp_view x, egp_view r, egp_view squares) {
    return BY_REAL_TYPE(residual, x.type)(ctx, a, values, b, x, r, squares);
}

static egp_status sptrsv(egp_context *ctx, const egp_hec *t, egp_view b, egp_view x) {
    return BY_REAL_TYPE(sptrsv, x.type)(ctx, t, b, x);
}

static egp_status jacobi(egp_context *ctx, const egp_hdc *a, egp_view diagonal, double damping,
                         egp_burst burst, egp_view b_squares, egp_view r, egp_view x,
                         egp_view progress, egp_view history) {
    return BY_REAL_TYPE(jacobi, x.type)(ctx, a, diagonal, damping, burst, b_squares, r, x, progress,
                                        history);
}

static egp_status iccg(egp_context *ctx, const egp_cpjds *a, egp_burst burst, egp_view b_squares,
                       egp_view r, egp_view x, egp_view work, egp_view progress, egp_view history) {
    return BY_REAL_TYPE(iccg, x.type)(ctx, a, burst, b_squares, r, x, work, progress, history);
}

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
