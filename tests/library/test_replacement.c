/* Replacing each operator in turn with one that counts its calls, or fails. */
#include "accuracy.h"
#include "harness.h"

#include "check/solving.h"
#include "check/sparse_support.h"

#include <eigenport/backend.h>

enum { N = 19, PAST_THE_BAND = EGP_BANDWIDTH + 9 };

typedef struct spy {
    int64_t calls;
    int64_t failing_call; /* counted from 1; 0 is none */
} spy;

static bool must_fail(egp_context *ctx) {
    spy *state = egp_user_data(ctx);
    return ++state->calls == state->failing_call;
}

#define UNWRAP(...) __VA_ARGS__
#define WRAPPER(name, parameters, ...)                                                             \
    static egp_status spy_##name(egp_context *ctx, UNWRAP parameters) {                            \
        typeof(egp_##name) *original = egp_builtin_operators(ctx)->name;                           \
        if (must_fail(ctx)) {                                                                      \
            return EGP_DEVICE_FAILURE;                                                             \
        }                                                                                          \
        return original ? original(ctx, __VA_ARGS__) : EGP_DECLINED;                               \
    }

typedef egp_view view;
WRAPPER(axpby, (double alpha, view a, double beta, view b), alpha, a, beta, b)
WRAPPER(adjoint, (view a, view b), a, b)
WRAPPER(clear_upper, (double diagonal, view a), diagonal, a)
WRAPPER(mirror, (egp_triangle t, double alpha, view a, view c), t, alpha, a, c)
WRAPPER(column_max, (egp_triangle t, view a, view max), t, a, max)
WRAPPER(scale_in, (egp_triangle t, view a, view c, view power, view info), t, a, c, power, info)
WRAPPER(scale_out, (int first, int second, view power, view x, view y, view info), first, second,
        power, x, y, info)
WRAPPER(gemv, (egp_trans t, double alpha, view a, view x, double beta, view y), t, alpha, a, x,
        beta, y)
WRAPPER(symv, (double alpha, view a, view x, double beta, view y), alpha, a, x, beta, y)
WRAPPER(gemm, (egp_trans s, egp_trans t, double alpha, view a, view b, double beta, view c), s, t,
        alpha, a, b, beta, c)
WRAPPER(symm, (double alpha, view a, view b, double beta, view c), alpha, a, b, beta, c)
WRAPPER(syrk, (double alpha, view a, double beta, view c), alpha, a, beta, c)
WRAPPER(syr2k, (double alpha, view a, view b, double beta, view c), alpha, a, b, beta, c)
WRAPPER(trsm, (egp_side side, egp_trans t, view l, view b), side, t, l, b)
WRAPPER(trmm, (egp_side side, egp_trans t, view l, view b), side, t, l, b)
WRAPPER(potrf, (view a, int64_t offset, view info), a, offset, info)
WRAPPER(householder, (view x, view beta), x, beta)
WRAPPER(real_tridiagonal, (view a, view sub, view d, view e, view phase, view info), a, sub, d, e,
        phase, info)
WRAPPER(apply_phase, (view phase, view z, view x), phase, z, x)
WRAPPER(chase, (view a, view r, view sub), a, r, sub)
WRAPPER(chase_back, (view a, view x), a, x)
WRAPPER(solve_leaves, (view d, view e, view q, view info), d, e, q, info)
WRAPPER(deflate, (int64_t width, view d, view e, view top, view bottom, view merge, view info),
        width, d, e, top, bottom, merge, info)
WRAPPER(secular, (int64_t width, view merge, view d, view info), width, merge, d, info)
WRAPPER(merge_vectors, (int64_t width, view merge, int64_t first, view u), width, merge, first, u)
WRAPPER(tridiagonal_panel, (view a, view sub, view w), a, sub, w)
WRAPPER(tridiagonalize, (view a, view sub), a, sub)
WRAPPER(band_panel, (view p, view r, view u), p, r, u)
WRAPPER(small_eig, (view a, view d, view info), a, d, info)
WRAPPER(tridiagonal_values, (double epsilon, view d, view e), epsilon, d, e)
WRAPPER(dots, (view x, view y, view out), x, y, out)
WRAPPER(combine, (egp_ratio a, view x, egp_ratio b, view y), a, x, b, y)
WRAPPER(gather, (view map, view x, view y), map, x, y)
WRAPPER(spmv, (double alpha, const egp_hdc *a, view x, double beta, view y), alpha, a, x, beta, y)
WRAPPER(residual, (const egp_hdc *a, view values, view b, view x, view r, view squares), a, values,
        b, x, r, squares)
WRAPPER(sptrsv, (const egp_hec *t, view b, view x), t, b, x)
WRAPPER(survey, (const egp_csr *a, view values, view diagonal, view flaws), a, values, diagonal,
        flaws)
WRAPPER(fill_slices,
        (const egp_csr *a, egp_part part, egp_ordering ordering, view slices, view columns,
         view sources),
        a, part, ordering, slices, columns, sources)
WRAPPER(ic0,
        (const egp_csr *a, egp_ordering ordering, int64_t first, int64_t count, view values,
         view shifts, view l, view d, view info),
        a, ordering, first, count, values, shifts, l, d, info)
WRAPPER(jacobi,
        (const egp_hdc *a, view diagonal, double damping, egp_burst burst, view b_squares, view r,
         view x, view state, view history),
        a, diagonal, damping, burst, b_squares, r, x, state, history)
WRAPPER(iccg,
        (const egp_cpjds *a, egp_burst burst, view b_squares, view r, view x, view work, view state,
         view history),
        a, burst, b_squares, r, x, work, state, history)

#define ONE_REPLACED(name) {#name, {.name = spy_##name}},
static const struct {
    const char *name;
    egp_operators table;
} replacements[] = {EGP_OPERATORS(ONE_REPLACED)};

static const egp_timing *timing_of(egp_operator op) {
    const egp_timing *timing = egp_operator_timing(tested, (int)op);
    ck_assert_str_eq(timing->name, replacements[op].name);
    return timing;
}

#define BIT EGP_OPERATOR_BIT
#define FUSED                                                                                      \
    (BIT(tridiagonal_panel) | BIT(tridiagonalize) | BIT(band_panel) | BIT(small_eig) |             \
     BIT(tridiagonal_values))
#define ONLY_IN_ONE_STAGE (BIT(symv) | BIT(tridiagonal_panel) | BIT(tridiagonalize))
#define ONLY_IN_TWO_STAGES (BIT(symm) | BIT(band_panel) | BIT(chase) | BIT(chase_back))
#define BESIDE_SMALL_EIG                                                                           \
    (BIT(mirror) | BIT(column_max) | BIT(potrf) | BIT(syrk) | BIT(trmm) | BIT(small_eig))
#define ONLY_IN_BATCHES (BIT(scale_in) | BIT(scale_out))
/* What the fused operators stand in for. */
#define IN_PANEL (BIT(symv) | BIT(gemv) | BIT(householder) | BIT(adjoint))
#define ON_CHIP (IN_PANEL | BIT(tridiagonal_panel) | BIT(syr2k))
#define IN_BAND_PANEL                                                                              \
    (BIT(householder) | BIT(gemv) | BIT(gemm) | BIT(trsm) | BIT(axpby) | BIT(clear_upper))

static bool is_in(egp_operator_set set, egp_operator op) {
    return set >> op & 1;
}

static int64_t order_for(egp_operator op) {
    return is_in(ONLY_IN_TWO_STAGES, op) ? PAST_THE_BAND : N;
}

static void replace(const void *parameters) {
    const egp_operator op = *(const egp_operator *)parameters;
    /* This kind, in a complex type, calls every operator. */
    problem p = random_problem(EGP_C64, order_for(op), op == EGP_OP_trmm ? EGP_BAX_LX : EGP_AX_LBX);
    apply_settings(tested,
                   SMALL_BLOCKS " host_potrf_from=1 host_leaves_from=1 host_deflate_from=1");
    /* The replacement must outweigh the size. */
    apply_settings(tested, is_in(ONLY_IN_ONE_STAGE, op) ? "two_stage_vectors_from=1"
                                                        : "two_stage_vectors_from=0");
    const request asked = {.values_only = op == EGP_OP_tridiagonal_values};
    spy state = {};
    EXPECT_OK(tested, egp_replace_operators(tested, &replacements[op].table, &state));
    const bool unreduced = is_in(BESIDE_SMALL_EIG, op) && egp_builtin_operators(tested)->small_eig;
    ck_assert_int_eq(expect_solved(tested, &p, asked).reduction, unreduced ? EGP_AUTOMATIC
                                                                 : is_in(ONLY_IN_TWO_STAGES, op)
                                                                     ? EGP_TWO_STAGE
                                                                     : EGP_ONE_STAGE);
    ck_assert_int_gt(state.calls, 0);
    /* The profile counts a batch once, and a declined call not at all. */
    ck_assert_int_le(timing_of(op)->calls, state.calls);
    ck_assert(timing_of(op)->calls > 0 || is_in(FUSED, op));
    ck_assert_int_eq(timing_of(op)->host_calls, 0);
    ck_assert(timing_of(EGP_OP_tridiagonalize)->calls == 0 || !is_in(ON_CHIP, op));
    if (is_in(IN_PANEL, op)) {
        ck_assert_int_eq(timing_of(EGP_OP_tridiagonal_panel)->calls, 0);
        ck_assert_int_ge(state.calls, N - 2);
    }

    const int64_t failing_calls[] = {1, state.calls};
    for (int i = 0; i < COUNT(failing_calls); i++) {
        state = (spy){.failing_call = failing_calls[i]};
        call c = prepare_call(&p, asked);
        egp_reset_profile(tested, i == 1);
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_DEVICE_FAILURE, replacements[op].name);
        ck_assert_int_eq(state.calls, state.failing_call);
        expect_inputs_intact(&c);
    }

    state = (spy){};
    EXPECT_OK(tested, egp_replace_operators(tested, nullptr, &state));
    expect_solved(tested, &p, asked);
    ck_assert_int_eq(state.calls, 0);
}

/* The option outweighs a replacement, and a fused operator bypasses none. */
static void replace_in_two_stages(const void *parameters) {
    const egp_operator op = *(const egp_operator *)parameters;
    problem p = random_problem(EGP_F64, PAST_THE_BAND, STANDARD);
    spy state = {};
    EXPECT_OK(tested, egp_replace_operators(tested, &replacements[op].table, &state));
    expect_solved(tested, &p, (request){.reduction = EGP_TWO_STAGE});
    ck_assert_int_eq(state.calls > 0, is_in(IN_BAND_PANEL, op));
    ck_assert(timing_of(EGP_OP_band_panel)->calls == 0 || !is_in(IN_BAND_PANEL, op));
}

/* Only a device scales pencils side by side. */
static void replace_in_batch(const void *parameters) {
    enum { PENCILS = 3 };
    const egp_operator op = *(const egp_operator *)parameters;
    problem p = random_problem(EGP_F64, N, EGP_AX_LBX);
    const egp_view a = egp_batch(p.a, PENCILS, 0), values = zeros(EGP_F64, N, PENCILS);
    const egp_view w = egp_batch(egp_block(values, 0, 0, N, 1), PENCILS, N);
    spy state = {};
    EXPECT_OK(tested, egp_replace_operators(tested, &replacements[op].table, &state));
    EXPECT_OK(tested, egp_eig_batch(tested, a, p.b, w, egp_none(), nullptr, nullptr));
    for (int k = 0; k < PENCILS; k++) {
        ck_assert(value_error(egp_member(w, k), spectrum_of(&p), 0) <= accuracy_bound(EGP_F64, N));
    }
    if (is_in(ONLY_IN_BATCHES, op) && !tested_on_device()) {
        ck_assert_int_eq(state.calls, 0);
        return;
    }
    ck_assert_int_ge(state.calls, op == EGP_OP_potrf ? 1 : PENCILS); /* they share B */
    state = (spy){.failing_call = state.calls};
    EXPECT_FAILURE(tested, egp_eig_batch(tested, a, p.b, w, egp_none(), nullptr, nullptr),
                   EGP_DEVICE_FAILURE, replacements[op].name);
}

/* ---- In sparse solves ---- */

#define IN_ITERATION (BIT(spmv) | BIT(dots) | BIT(combine) | BIT(clear_upper))
#define IN_JACOBI (IN_ITERATION | BIT(apply_phase))
#define IN_ICCG (IN_ITERATION | BIT(sptrsv))

static egp_status solve_sparse(egp_method method, egp_csr a, egp_view b) {
    const egp_plan_options options = {.method = method,
                                      .preconditioner = method == EGP_CG ? EGP_IC : EGP_DIAGONAL};
    const egp_view x = zeros(a.type, a.rows, 1);
    egp_plan *plan = nullptr;
    egp_status status = egp_plan_solve(tested, a, &options, &plan);
    if (status == EGP_OK) {
        status = egp_solve(case_plan(plan), b, x, nullptr, nullptr);
    }
    EXPECT(status != EGP_OK || true_residual(a, b, x) <= 1e-8, "the solution is wrong");
    return status;
}

static void replace_in_sparse(const void *parameters) {
    const egp_operator op = *(const egp_operator *)parameters;
    const bool in_jacobi = op == EGP_OP_jacobi || op == EGP_OP_apply_phase;
    const egp_method method = in_jacobi ? EGP_JACOBI : EGP_CG;
    const egp_csr a = generated_csr(STENCIL_7, EGP_F64, 3);
    const egp_view b = random_columns(a.type, a.rows, 1);
    spy state = {};
    EXPECT_OK(tested, egp_replace_operators(tested, &replacements[op].table, &state));
    EXPECT_OK(tested, solve_sparse(method, a, b));
    ck_assert_int_gt(state.calls, 0);
    ck_assert(timing_of(EGP_OP_jacobi)->calls == 0 || !is_in(IN_JACOBI, op));
    ck_assert(timing_of(EGP_OP_iccg)->calls == 0 || !is_in(IN_ICCG, op));

    const int64_t failing_calls[] = {1, state.calls};
    for (int i = 0; i < COUNT(failing_calls); i++) {
        state = (spy){.failing_call = failing_calls[i]};
        EXPECT_FAILURE(tested, solve_sparse(method, a, b), EGP_DEVICE_FAILURE,
                       replacements[op].name);
        ck_assert_int_eq(state.calls, state.failing_call);
    }
}

/* ---- Replacements that do more than forward ---- */

static egp_status symv_by_gemv(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                               egp_view y) {
    const egp_view full = egp_scratch(ctx, a.type, a.rows, a.cols);
    egp_mirror(ctx, EGP_LOWER, 1, a, full);
    return egp_gemv(ctx, EGP_PLAIN, alpha, full, x, beta, y);
}

static egp_status symv_of_nan(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                              egp_view y) {
    return egp_builtin_operators(ctx)->symv(ctx, alpha * NAN, a, x, beta, y);
}

static egp_status refusing_adjoint(egp_context *ctx, egp_view, egp_view) {
    return egp_fail(ctx, EGP_NO_MEMORY, "needs %d more bytes", 7);
}

static void custom(const void *parameters) {
    problem p = random_problem(*(const egp_type *)parameters, N, EGP_AX_LBX);
    call c = prepare_call(&p, (request){});
    EXPECT_OK(tested,
              egp_replace_operators(tested, &(egp_operators){.symv = symv_of_nan}, nullptr));
    EXPECT_FAILURE(tested, make_call(tested, &c), EGP_NO_CONVERGENCE, "NaN");
    EXPECT_OK(tested, egp_replace_operators(tested, &(egp_operators){.adjoint = refusing_adjoint},
                                            nullptr));
    EXPECT_FAILURE(tested, make_call(tested, &c), EGP_NO_MEMORY, "needs 7 more bytes");
    EXPECT_OK(tested,
              egp_replace_operators(tested, &(egp_operators){.symv = symv_by_gemv}, nullptr));
    expect_solved(tested, &p, (request){});
}

void add_replacement_cases(void) {
    for (egp_operator op = 0; op < EGP_OP_dots; op++) {
        if (!is_in(ONLY_IN_BATCHES, op)) {
            ADD_CASE(replace, op, order_for(op), "api replace %s", replacements[op].name);
        }
        if (is_in(ONLY_IN_BATCHES | BIT(potrf) | BIT(secular), op)) {
            ADD_CASE(replace_in_batch, op, N, "api replace %s batch", replacements[op].name);
        }
        if (is_in(IN_BAND_PANEL | ONLY_IN_ONE_STAGE, op)) {
            ADD_CASE(replace_in_two_stages, op, PAST_THE_BAND, "api replace %s two-stage",
                     replacements[op].name);
        }
    }
    for (egp_operator op = 0; op < EGP_OPERATOR_COUNT; op++) {
        if (op >= EGP_OP_dots || is_in(IN_JACOBI, op)) {
            ADD_CASE(replace_in_sparse, op, N, "api replace %s sparse", replacements[op].name);
        }
    }
    for (int i = 0; i < COUNT(floating_types); i++) {
        ADD_CASE(custom, floating_types[i], N, "api replace custom %c",
                 type_letter(floating_types[i]));
    }
}
