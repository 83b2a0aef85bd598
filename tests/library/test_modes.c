/* The call egp_modes: its forms of input, its limits and its refusals. */
#include "modes_support.h"

static void any_form_gives_the_same_bits(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    const sparse_pencil p = laplace_pencil(type, SMALL);
    modes first;
    EXPECT_OK(tested, find_modes(p, (egp_modes_options){}, &first));

    const egp_csr k = csr_to(tested, p.k), m = csr_to(tested, p.m);
    const egp_view w = case_matrix(tested, type, p.wanted, 1);
    const egp_view x =
        egp_block(case_matrix(tested, type, k.rows + 3, p.wanted), 1, 0, k.rows, p.wanted);
    EXPECT_OK(tested, egp_modes(tested, k, &m, w, x, nullptr, nullptr));
    ck_assert(same_bits(copy_to(cpu, w), first.w) && same_bits(copy_to(cpu, x), first.x));
    const egp_view alone = zeros(type, p.wanted, 1);
    EXPECT_OK(tested, egp_modes(tested, p.k, &p.m, alone, egp_none(), nullptr, nullptr));
    ck_assert(same_bits(alone, first.w));
}

static void untidy_csr_is_tidied(const void *parameters) {
    const sparse_pencil p = laplace_pencil(*(const egp_type *)parameters, SMALL);
    modes found;
    EXPECT_OK(tested,
              find_modes((sparse_pencil){scrambled(p.k), scrambled(p.m), p.wanted, .shift = 0},
                         (egp_modes_options){}, &found));
    expect_eigenpairs(p, found, modes_tolerance(p.k.type));
    const egp_view expected = dense_modes(p);
    for (int64_t j = 0; j < p.wanted; j++) {
        ck_assert_double_eq_tol(value_at(found.w, j, 0) / value_at(expected, j, 0), 1, 1e-6);
    }
}

typedef struct history {
    int64_t count;
    double last;
} history;

static void follow(void *data, int64_t iteration, double residual) {
    history *seen = data;
    ck_assert_int_eq(iteration, seen->count++);
    seen->last = residual;
}

static void stopping_short_is_no_success(const void *parameters) {
    const sparse_pencil p = laplace_pencil(*(const egp_type *)parameters, SMALL);
    history seen = {};
    modes found;
    const egp_modes_options brief = {.max_iterations = 1,
                                     .preconditioner = EGP_DIAGONAL,
                                     .monitor = follow,
                                     .monitor_data = &seen};
    EXPECT_FAILURE(tested, find_modes(p, brief, &found), EGP_NO_CONVERGENCE, "which is the limit");
    ck_assert(found.result.iterations == 1 && found.result.converged < p.wanted);
    ck_assert(seen.count == 2 && seen.last == found.result.residual);
    expect_eigenpairs(p, found, found.result.residual);
}

/* Lanczos needs a second set of random vectors for the ninth copy. */
static void a_missed_copy_is_no_success(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    entry_list k = {};
    for (int64_t i = 0; i < SMALL; i++) {
        add_entry(&k, i, i, i < 9 ? 1 : i < 40 ? 2 : 3);
    }
    const sparse_pencil p = {listed_csr(&k, type, SMALL, SMALL), .wanted = 9};
    for (int64_t limit = 1; limit < 4; limit++) {
        modes found;
        const egp_modes_options brief = {.max_iterations = limit, .preconditioner = EGP_CHOLESKY};
        const egp_status status = find_modes(p, brief, &found);
        ck_assert_int_eq(status, found.result.converged == 9 ? EGP_OK : EGP_NO_CONVERGENCE);
        expect_values(p, found, dense_modes(p), 0);
    }
    expect_dense_modes(p, EGP_CHOLESKY);
}

static void a_small_residual_is_no_success(const void *parameters) {
    modes found;
    const egp_modes_options brief = {.max_iterations = 1, .preconditioner = EGP_DIAGONAL};
    EXPECT_FAILURE(tested,
                   find_modes(penalty_pencil(*(const egp_type *)parameters, SMALL), brief, &found),
                   EGP_NO_CONVERGENCE, "eigenvalues are not yet sure");
    ck_assert_double_lt(found.result.residual, 1e-8);
}

static void an_impossible_tolerance_is_given_up(const void *parameters) {
    const sparse_pencil p = laplace_pencil(*(const egp_type *)parameters, SMALL);
    modes found;
    EXPECT_FAILURE(tested, find_modes(p, (egp_modes_options){.tolerance = 1e-20}, &found),
                   EGP_NO_CONVERGENCE, "rounding errors allow no more");
    ck_assert_double_lt(found.result.residual, modes_tolerance(p.k.type));
    expect_eigenpairs(p, found, found.result.residual);
}

static egp_status failing_spmv(egp_context *ctx, double alpha, const egp_hdc *a, egp_view x,
                               double beta, egp_view y) {
    int *calls_left = egp_user_data(ctx);
    return --*calls_left < 0 ? egp_fail(ctx, EGP_DEVICE_FAILURE, "planted")
                             : egp_builtin_operators(ctx)->spmv(ctx, alpha, a, x, beta, y);
}

static void a_failure_at_any_point_is_returned(const void *parameters) {
    const sparse_pencil p = laplace_pencil(*(const egp_type *)parameters, SMALL);
    egp_status status = EGP_DEVICE_FAILURE;
    for (int calls = 0; status != EGP_OK; calls += 1 + calls / 4) {
        int calls_left = calls;
        modes found;
        egp_replace_operators(tested, &(egp_operators){.spmv = failing_spmv}, &calls_left);
        status = find_modes(p, (egp_modes_options){}, &found);
        ck_assert_int_eq(status, calls_left < 0 ? EGP_DEVICE_FAILURE : EGP_OK);
    }
}

static void expect_refused(egp_csr k, egp_csr m, int64_t wanted, egp_status status,
                           const char *words) {
    modes found;
    EXPECT_FAILURE(
        tested,
        find_modes((sparse_pencil){k, m, wanted, .shift = 0}, (egp_modes_options){}, &found),
        status, words);
}

static void bad_pencils_are_refused(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    const egp_csr k = tridiagonal_csr(type, SMALL, -1, 2, -1), none = {};
    const egp_csr skewed = tridiagonal_csr(type, SMALL, -1, 3, -0.5);
    expect_refused(skewed, none, 2, EGP_INVALID_ARGUMENT, "K is not symmetric");
    expect_refused(k, skewed, 2, EGP_INVALID_ARGUMENT, "M is not symmetric");
    expect_refused(k, diagonal_csr(type, SMALL, NAN), 2, EGP_NOT_FINITE, "M has NaN");

    const char *indefinite_mass = "not positive semidefinite";
    for (int i = 0; i < 3; i++) {
        const egp_csr m = tridiagonal_csr(type, SMALL, 1, (const double[]){-3, 0.5, 1.9}[i], 1);
        expect_refused(k, m, 2, EGP_NOT_POSITIVE_DEFINITE, indefinite_mass);
    }
    expect_refused(k, sparse_masses(type, SMALL, 5), 6, EGP_INVALID_ARGUMENT, "M has rank 5");
    expect_refused(k, shared_mass_pencil(type, SMALL).m, 6, EGP_INVALID_ARGUMENT, "M has rank 5");
    expect_refused(k, diagonal_csr(type, SMALL, 0), 1, EGP_INVALID_ARGUMENT, "M has rank 0");

    const char *no_shift = "positive definite where M is zero";
    const egp_csr floating =
        mesh_pencil((sparse_recipe){LAPLACE, type, .free_body = true}, 27, 0).k;
    expect_refused(floating, floating, 2, EGP_NOT_POSITIVE_DEFINITE, no_shift);
    expect_refused(diagonal_csr(type, SMALL, -1), sparse_masses(type, SMALL, 9), 2,
                   EGP_NOT_POSITIVE_DEFINITE, no_shift);
    expect_refused(tridiagonal_csr(type, SMALL, 1, 0.5, 1), sparse_masses(type, SMALL, 9), 2,
                   EGP_NOT_POSITIVE_DEFINITE, no_shift);

    const double large = is_single(type) ? 1e30 : 1e300;
    expect_refused(diagonal_csr(type, 3, large), diagonal_csr(type, 3, 1 / large), 1, EGP_OVERFLOW,
                   "beyond the range");
}

static void bad_arguments_are_refused(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    const egp_type other = is_single(type) ? EGP_F64 : EGP_F32;
    const egp_csr k = diagonal_csr(type, 6, 1), none = {};
    egp_csr complex_k = k;
    complex_k.type = EGP_C32;
    const egp_status invalid = EGP_INVALID_ARGUMENT;
    expect_refused(complex_k, none, 1, invalid, "K is complex");
    expect_refused(k, complex_k, 1, invalid, "M is complex");
    expect_refused(random_csr(type, 6, 5, 2), none, 1, invalid, "must be square");
    expect_refused(k, diagonal_csr(type, 5, 1), 1, invalid, "M is 5 x 5");
    expect_refused(k, diagonal_csr(other, 6, 1), 1, invalid, "the same type");
    expect_refused(k, none, 7, invalid, "at most 6 eigenvalues");

    const egp_view w = zeros(type, 2, 1), x = zeros(type, 6, 2), absent = egp_none();
    EXPECT_FAILURE(tested, egp_modes(tested, k, nullptr, zeros(other, 2, 1), x, nullptr, nullptr),
                   invalid, "w has the type");
    EXPECT_FAILURE(tested, egp_modes(tested, k, nullptr, w, zeros(type, 6, 3), nullptr, nullptr),
                   invalid, "must be 6 x 2");
    EXPECT_FAILURE(tested,
                   egp_modes(tested, k, nullptr, egp_block(x, 0, 0, 2, 1), x, nullptr, nullptr),
                   invalid, "overlap");
    const egp_modes_options negative = {.tolerance = -1}, ilut = {.preconditioner = EGP_ILUT};
    EXPECT_FAILURE(tested, egp_modes(tested, k, nullptr, w, x, &negative, nullptr), invalid,
                   "tolerance");
    EXPECT_FAILURE(tested, egp_modes(tested, k, nullptr, w, x, &ilut, nullptr), invalid,
                   "Cholesky");
    ck_assert_int_eq(egp_modes(nullptr, k, nullptr, w, x, nullptr, nullptr), invalid);

    const egp_view nothing = zeros(type, 0, 1);
    EXPECT_OK(tested, egp_modes(tested, k, nullptr, nothing, absent, nullptr, nullptr));
    EXPECT_OK(tested, egp_modes(tested, diagonal_csr(type, 0, 1), nullptr, nothing, absent, nullptr,
                                nullptr));
}

void add_modes_cases(void) {
    static const struct {
        case_function *run;
        const char *name;
    } calls[] = {
        NAMED(any_form_gives_the_same_bits),       NAMED(untidy_csr_is_tidied),
        NAMED(stopping_short_is_no_success),       NAMED(a_missed_copy_is_no_success),
        NAMED(a_small_residual_is_no_success),     NAMED(an_impossible_tolerance_is_given_up),
        NAMED(a_failure_at_any_point_is_returned), NAMED(bad_pencils_are_refused),
        NAMED(bad_arguments_are_refused)};
    for (int t = 0; t < COUNT(real_types); t++) {
        for (int i = 0; i < COUNT(calls); i++) {
            ADD_CASE(calls[i].run, real_types[t], SMALL, "modes %s %c", calls[i].name,
                     type_letter(real_types[t]));
        }
    }
}
