/* egp_modes against the dense solver. */
#include "harness.h"

#include "check/sparse_support.h"

#include <float.h>
#include <stdio.h>

typedef struct sparse_pencil {
    egp_csr k, m; /* m is zeroed for the identity */
    int64_t wanted;
    double shift; /* that makes K + shift M positive definite */
} sparse_pencil;

typedef struct modes {
    egp_view w, x;
    egp_modes_result result;
} modes;

static double real_at(egp_view a, int64_t i, int64_t j) {
    return creal(get(a, i, j));
}

static egp_csr diagonal_csr(egp_type type, int64_t n, double value) {
    return tridiagonal_csr(type, n, 0, value, 0);
}

static egp_csr mass_of(sparse_pencil p) {
    return p.m.rows ? p.m : diagonal_csr(p.k.type, p.k.rows, 1);
}

static egp_status find(sparse_pencil p, egp_modes_options options, modes *found) {
    found->w = zeros(p.k.type, p.wanted, 1);
    found->x = zeros(p.k.type, p.k.rows, p.wanted);
    return egp_modes(tested, p.k, p.m.rows ? &p.m : NULL, found->w, found->x, &options,
                     &found->result);
}

/* ---- Judging ---- */

static double default_tolerance(egp_type type) {
    return is_single(type) ? 1e-5 : 1e-8;
}

/* From M x = μ (K + σ M) x in double precision, which holds for a singular M, and gives the lowest
 * eigenvalues of a stiff pencil more digits than the direct form does. */
static egp_view dense_spectrum(sparse_pencil p) {
    const int64_t n = p.k.rows;
    const egp_view k = dense_of(p.k), m = dense_of(mass_of(p));
    const egp_view a = zeros(EGP_F64, n, n), b = zeros(EGP_F64, n, n), mu = zeros(EGP_F64, n, 1);
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = j; i < n; i++) {
            put(a, i, j, get(m, i, j));
            put(b, i, j, get(k, i, j) + p.shift * get(m, i, j));
        }
    }
    EXPECT_OK(
        cpu, egp_eig(cpu, a, b, mu, egp_none(), &(egp_eig_options){.accept_singular = true}, NULL));
    const egp_view values = zeros(EGP_F64, p.wanted, 1);
    for (int64_t j = 0; j < p.wanted; j++) {
        put(values, j, 0, 1 / real_at(mu, n - 1 - j, 0) - p.shift);
    }
    return values;
}

/* |x|ᵀ |K| |x|: an eigenvalue moves by ε times this when K's entries are rounded. It is no more
 * than the uncertainty of a dense solve in the same type, and usually far less. */
static double sensitivity(egp_csr k, egp_view x, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < k.rows; i++) {
        for (int64_t at = k.starts[i]; at < k.starts[i + 1]; at++) {
            sum += fabs(real_at(x, i, j) * csr_value(k, at) * real_at(x, k.columns[at], j));
        }
    }
    return sum;
}

static void expect_eigenpairs(sparse_pencil p, modes found, double tolerance) {
    const bool finished = found.result.converged == p.wanted;
    const double orthogonality = (finished ? 30 : 1e3) * egp_epsilon(p.k.type);
    const egp_csr m = mass_of(p);
    const double k_norm = csr_norm(p.k), m_norm = csr_norm(m);
    const egp_view mx = product_of(m, found.x), r = zeros(EGP_F64, p.k.rows, 1);
    for (int64_t j = 0; j < p.wanted; j++) {
        const double value = real_at(found.w, j, 0);
        EXPECT(j == 0 || value >= real_at(found.w, j - 1, 0), "value %d is out of order", (int)j);
        for (int64_t i = 0; i < p.k.rows; i++) {
            put(r, i, 0,
                (double)(row_product(p.k, i, found.x, j) - value * row_product(m, i, found.x, j)) /
                    fmax(k_norm + fabs(value) * m_norm, DBL_MIN));
        }
        const double residual = column_norm(r, 0) / column_norm(found.x, j);
        EXPECT(residual <= tolerance, "mode %d has the residual %g", (int)j, residual);
        for (int64_t other = 0; other <= j; other++) {
            double error = -(other == j);
            for (int64_t i = 0; i < p.k.rows; i++) {
                error += real_at(found.x, i, other) * real_at(mx, i, j);
            }
            EXPECT(fabs(error) <= orthogonality, "entry (%d, %d) of Xᵀ M X − I is %g", (int)other,
                   (int)j, error);
        }
    }
}

/* `doubt` is the error that the reference itself may have. */
static void expect_modes(sparse_pencil p, egp_modes_options options, egp_view expected,
                         double doubt) {
    const egp_type type = p.k.type;
    modes found;
    EXPECT_OK(tested, find(p, options, &found));
    ck_assert_int_eq(found.result.converged, p.wanted);
    expect_eigenpairs(p, found, default_tolerance(type));
    const double largest = fmax(-real_at(expected, 0, 0), real_at(expected, p.wanted - 1, 0));
    for (int64_t j = 0; j < p.wanted; j++) {
        const double value = real_at(found.w, j, 0), right = real_at(expected, j, 0);
        const double rounding = 4 * egp_epsilon(type) * (sensitivity(p.k, found.x, j) + largest);
        EXPECT(fabs(value - right) <= fmax(1e-6 * fabs(right), rounding + doubt),
               "eigenvalue %d is %.12g, not %.12g", (int)j, value, right);
    }
}

static void expect_dense_modes(sparse_pencil p, egp_preconditioner preconditioner) {
    expect_modes(p, (egp_modes_options){.preconditioner = preconditioner}, dense_spectrum(p),
                 100 * DBL_EPSILON * fabs(p.shift));
}

/* ---- Pencils of about n rows ---- */

static sparse_pencil from_mesh(sparse_recipe recipe, int64_t n, int64_t wanted) {
    recipe.edge = llround(cbrt((double)n / unknowns_per_node(recipe.kind)));
    recipe.with_mass = true;
    const sparse_problem problem = case_problem(recipe);
    return (sparse_pencil){problem.a, problem.m, wanted, recipe.free_body};
}

static sparse_pencil laplace(egp_type type, int64_t n) {
    return from_mesh((sparse_recipe){LAPLACE, type, .unstructured = true}, n, 4);
}

/* The second to fourth eigenvalues are equal. */
static sparse_pencil cut_triple(egp_type type, int64_t n) {
    return from_mesh((sparse_recipe){LAPLACE, type, .constant = true, .lumped = true}, n, 3);
}

static sparse_pencil free_body(egp_type type, int64_t n) {
    return from_mesh((sparse_recipe){ELASTICITY, type, .free_body = true}, n, 8);
}

static sparse_pencil only_rigid(egp_type type, int64_t n) {
    return from_mesh((sparse_recipe){ELASTICITY, type, .free_body = true}, n, 2);
}

static sparse_pencil hundredth(egp_type type, int64_t n) {
    return (sparse_pencil){diagonal_csr(type, n, 0.01), .wanted = 5};
}

static sparse_pencil zero(egp_type type, int64_t n) {
    return (sparse_pencil){diagonal_csr(type, n, 0), .wanted = 3, .shift = 1};
}

static sparse_pencil indefinite(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, 1, 0, 1), dominant_csr(type, n, 2, true), 4, 8};
}

static sparse_pencil far_from_zero(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, -1e4, -1), .wanted = 4, .shift = 1e4 + 3};
}

/* The shift must pass one eigenvalue that lies far below the rest. */
static sparse_pencil outlier(egp_type type, int64_t n) {
    const egp_csr k = generated_csr(STENCIL_7, type, llround(cbrt((double)n)));
    put(csr_values(k), find_entry(k, 7, 7), 0, -1e4);
    return (sparse_pencil){k, .wanted = 4, .shift = 2e4};
}

static sparse_pencil nearly_all(egp_type type, int64_t n) {
    n /= 4;
    return (sparse_pencil){dominant_csr(type, n, 3, true), dominant_csr(type, n, 1, true), n - 1,
                           0};
}

/* Chains of 4 masses that do not touch: the lowest eigenvalue fills more than the block. */
static sparse_pencil many_copies(egp_type type, int64_t n) {
    entry_list k = {0};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&k, i, i, 2);
        if (i % 4 > 0) {
            add_entry(&k, i, i - 1, -1);
            add_entry(&k, i - 1, i, -1);
        }
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

/* Half of the spectrum lies within 1e-4 of the lowest eigenvalue, which every vector there seems to
 * approximate. */
static sparse_pencil cluster(egp_type type, int64_t n) {
    entry_list k = {0};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&k, i, i, 2 * i < n ? 1 + 1e-4 * (double)i / (double)n : 3 + uniform());
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

static egp_csr sparse_masses(egp_type type, int64_t n, int64_t count) {
    entry_list m = {0};
    for (int64_t i = 0; i < count; i++) {
        add_entry(&m, i * n / count, i * n / count, 2 + uniform());
    }
    return listed_csr(&m, type, n, n);
}

static sparse_pencil massless_rows(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), sparse_masses(type, n, n / 3), 4,
                           0};
}

static sparse_pencil every_finite(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), sparse_masses(type, n, 5), 5, 0};
}

/* Adds weight · v vᵀ, where v is the stencil at the rows from `first`. */
static void add_square(entry_list *list, int64_t first, double weight, const double *stencil,
                       int length) {
    for (int i = 0; i < length; i++) {
        for (int j = 0; j < length; j++) {
            add_entry(list, first + i, first + j, weight * stencil[i] * stencil[j]);
        }
    }
}

/* Each mass is shared by two rows, so that M has twice as many nonzero rows as its rank. */
static sparse_pencil shared_masses(egp_type type, int64_t n) {
    entry_list m = {0};
    for (int64_t i = 0; i < 5; i++) {
        add_square(&m, i * (n / 5), 1, (const double[]){1, 2}, 2);
    }
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), listed_csr(&m, type, n, n), 5, 0};
}

/* A cantilever, whose eigenvalues span n⁴. */
static sparse_pencil beam(egp_type type, int64_t n) {
    entry_list k = {0};
    add_entry(&k, 0, 0, 1);
    add_entry(&k, 1, 1, 1);
    for (int64_t i = 0; i + 2 < n; i++) {
        add_square(&k, i, 1, (const double[]){1, -2, 1}, 3);
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

/* One huge spring holds a chain. Nearly any vector that is zero there has a tiny residual. */
static sparse_pencil penalty(egp_type type, int64_t n) {
    entry_list k = {0};
    add_entry(&k, 0, 0, 1e20);
    for (int64_t i = 0; i + 1 < n; i++) {
        add_square(&k, i, 1, (const double[]){1, -1}, 2);
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 4};
}

static sparse_pencil small_penalty(egp_type type, int64_t n) {
    sparse_pencil p = penalty(type, n / 8);
    p.wanted = p.k.rows - 2;
    return p;
}

static sparse_pencil scaled(sparse_pencil p, double of_k, double of_m) {
    scale_matrix(csr_values(p.k), of_k);
    scale_matrix(csr_values(p.m), of_m);
    return p;
}

static sparse_pencil huge(egp_type type, int64_t n) {
    const double factor = is_single(type) ? 1e15 : 1e150;
    return scaled(laplace(type, n), factor, 1 / factor);
}

static sparse_pencil tiny(egp_type type, int64_t n) {
    const double factor = is_single(type) ? 1e-30 : 1e-300;
    return scaled(laplace(type, n), factor, factor);
}

/* Of any inertia, with a mass that is singular half of the time. */
static sparse_pencil random_pencil(egp_type type, int64_t most) {
    const int64_t n = 1 + pick(most), masses = pick(2) ? n : 1 + pick(n);
    const egp_csr m = masses < n ? sparse_masses(type, n, masses) : dominant_csr(type, n, 2, true);
    const egp_csr a = dominant_csr(type, n, 1 + pick(4), true);
    const double shift = 3 * uniform();
    entry_list k = {0};
    for (int64_t i = 0; i < n; i++) {
        for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
            add_entry(&k, i, a.columns[at], csr_value(a, at));
        }
        for (int64_t at = m.starts[i]; at < m.starts[i + 1]; at++) {
            add_entry(&k, i, m.columns[at], -shift * csr_value(m, at));
        }
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), m, 1 + pick(smaller(masses, 12)), shift};
}

typedef struct pencil_case {
    sparse_pencil (*make)(egp_type type, int64_t n);
    egp_type type;
    int64_t n;
    egp_preconditioner preconditioner;
} pencil_case;

static void solve_pencil(const void *parameters) {
    const pencil_case *c = parameters;
    expect_dense_modes(c->make(c->type, c->n), c->preconditioner);
}

/* ---- The reference pencils ---- */

typedef struct file_case {
    const char *name;
    int64_t n;
    egp_type type;
} file_case;

static void solve_file(const void *parameters) {
    const file_case *c = parameters;
    char stem[64], a[72], b[72];
    snprintf(stem, sizeof stem, "pencils/%s", c->name);
    snprintf(a, sizeof a, "%s_A", stem);
    snprintf(b, sizeof b, "%s_B", stem);
    const sparse_pencil p = {data_csr(a, c->type), data_csr(b, c->type), 10, 0};
    if (strcmp(c->name, "bcsst13") == 0) {
        expect_dense_modes(p, EGP_ANY_PRECONDITIONER);
        return;
    }
    const egp_view spectrum = data_spectrum(stem, c->n);
    const double norm = fmax(-real_at(spectrum, 0, 0), real_at(spectrum, c->n - 1, 0));
    expect_modes(p, (egp_modes_options){0}, spectrum, 100 * DBL_EPSILON * norm);
}

/* ---- The call ---- */

enum { SMALL = 64 };

static void any_form_gives_the_same_bits(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    const sparse_pencil p = laplace(type, SMALL);
    modes first;
    EXPECT_OK(tested, find(p, (egp_modes_options){0}, &first));

    const egp_csr k = csr_to(tested, p.k), m = csr_to(tested, p.m);
    const egp_view w = case_matrix(tested, type, p.wanted, 1);
    const egp_view x =
        egp_block(case_matrix(tested, type, k.rows + 3, p.wanted), 1, 0, k.rows, p.wanted);
    EXPECT_OK(tested, egp_modes(tested, k, &m, w, x, NULL, NULL));
    ck_assert(same_bits(copy_to(cpu, w), first.w) && same_bits(copy_to(cpu, x), first.x));
    const egp_view alone = zeros(type, p.wanted, 1);
    EXPECT_OK(tested, egp_modes(tested, p.k, &p.m, alone, egp_none(), NULL, NULL));
    ck_assert(same_bits(alone, first.w));
}

static void untidy_csr_is_tidied(const void *parameters) {
    const sparse_pencil p = laplace(*(const egp_type *)parameters, SMALL);
    modes found;
    EXPECT_OK(tested, find((sparse_pencil){scrambled(p.k), scrambled(p.m), p.wanted, 0},
                           (egp_modes_options){0}, &found));
    expect_eigenpairs(p, found, default_tolerance(p.k.type));
    const egp_view expected = dense_spectrum(p);
    for (int64_t j = 0; j < p.wanted; j++) {
        ck_assert_double_eq_tol(real_at(found.w, j, 0) / real_at(expected, j, 0), 1, 1e-6);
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
    const sparse_pencil p = laplace(*(const egp_type *)parameters, SMALL);
    history seen = {0};
    modes found;
    const egp_modes_options brief = {.max_iterations = 1, .monitor = follow, .monitor_data = &seen};
    EXPECT_FAILURE(tested, find(p, brief, &found), EGP_NO_CONVERGENCE, "which is the limit");
    ck_assert(found.result.iterations == 1 && found.result.converged < p.wanted);
    ck_assert(seen.count == 2 && seen.last == found.result.residual);
    expect_eigenpairs(p, found, found.result.residual);
}

static void a_small_residual_is_no_success(const void *parameters) {
    modes found;
    const egp_modes_options brief = {.max_iterations = 1};
    EXPECT_FAILURE(tested, find(penalty(*(const egp_type *)parameters, SMALL), brief, &found),
                   EGP_NO_CONVERGENCE, "eigenvalues are not yet sure");
    ck_assert_double_lt(found.result.residual, 1e-8);
}

static void an_impossible_tolerance_is_given_up(const void *parameters) {
    const sparse_pencil p = laplace(*(const egp_type *)parameters, SMALL);
    modes found;
    EXPECT_FAILURE(tested, find(p, (egp_modes_options){.tolerance = 1e-20}, &found),
                   EGP_NO_CONVERGENCE, "rounding errors allow no more");
    ck_assert_double_lt(found.result.residual, default_tolerance(p.k.type));
    expect_eigenpairs(p, found, found.result.residual);
}

static egp_status failing_spmv(egp_context *ctx, double alpha, const egp_hdc *a, egp_view x,
                               double beta, egp_view y) {
    int *calls_left = egp_user_data(ctx);
    return --*calls_left < 0 ? egp_fail(ctx, EGP_DEVICE_FAILURE, "planted")
                             : egp_builtin_operators(ctx)->spmv(ctx, alpha, a, x, beta, y);
}

static void a_failure_at_any_point_is_returned(const void *parameters) {
    const sparse_pencil p = laplace(*(const egp_type *)parameters, SMALL);
    egp_status status = EGP_DEVICE_FAILURE;
    for (int calls = 0; status != EGP_OK; calls += 1 + calls / 4) {
        int calls_left = calls;
        modes found;
        egp_replace_operators(tested, &(egp_operators){.spmv = failing_spmv}, &calls_left);
        status = find(p, (egp_modes_options){0}, &found);
        ck_assert_int_eq(status, calls_left < 0 ? EGP_DEVICE_FAILURE : EGP_OK);
    }
}

static void expect_refused(egp_csr k, egp_csr m, int64_t wanted, egp_status status,
                           const char *words) {
    modes found;
    EXPECT_FAILURE(tested, find((sparse_pencil){k, m, wanted, 0}, (egp_modes_options){0}, &found),
                   status, words);
}

static void bad_pencils_are_refused(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    const egp_csr k = tridiagonal_csr(type, SMALL, -1, 2, -1), none = {0};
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
    expect_refused(k, shared_masses(type, SMALL).m, 6, EGP_INVALID_ARGUMENT, "M has rank 5");
    expect_refused(k, diagonal_csr(type, SMALL, 0), 1, EGP_INVALID_ARGUMENT, "M has rank 0");

    const char *no_shift = "positive definite where M is zero";
    const egp_csr floating = from_mesh((sparse_recipe){LAPLACE, type, .free_body = true}, 27, 0).k;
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
    const egp_csr k = diagonal_csr(type, 6, 1), none = {0};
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
    EXPECT_FAILURE(tested, egp_modes(tested, k, NULL, zeros(other, 2, 1), x, NULL, NULL), invalid,
                   "w has the type");
    EXPECT_FAILURE(tested, egp_modes(tested, k, NULL, w, zeros(type, 6, 3), NULL, NULL), invalid,
                   "must be 6 x 2");
    EXPECT_FAILURE(tested, egp_modes(tested, k, NULL, egp_block(x, 0, 0, 2, 1), x, NULL, NULL),
                   invalid, "overlap");
    const egp_modes_options negative = {.tolerance = -1}, ilut = {.preconditioner = EGP_ILUT};
    EXPECT_FAILURE(tested, egp_modes(tested, k, NULL, w, x, &negative, NULL), invalid, "tolerance");
    EXPECT_FAILURE(tested, egp_modes(tested, k, NULL, w, x, &ilut, NULL), invalid, "Cholesky");
    ck_assert_int_eq(egp_modes(NULL, k, NULL, w, x, NULL, NULL), invalid);

    const egp_view nothing = zeros(type, 0, 1);
    EXPECT_OK(tested, egp_modes(tested, k, NULL, nothing, absent, NULL, NULL));
    EXPECT_OK(tested,
              egp_modes(tested, diagonal_csr(type, 0, 1), NULL, nothing, absent, NULL, NULL));
}

/* ---- The cases ---- */

#define NAMED(function)                                                                            \
    { function, #function }

static void add_pencil_cases(egp_type type) {
    static const struct {
        sparse_pencil (*make)(egp_type type, int64_t n);
        const char *name;
    } pencils[] = {
        NAMED(laplace),       NAMED(cut_triple),    NAMED(free_body),   NAMED(only_rigid),
        NAMED(hundredth),     NAMED(zero),          NAMED(indefinite),  NAMED(far_from_zero),
        NAMED(outlier),       NAMED(nearly_all),    NAMED(many_copies), NAMED(massless_rows),
        NAMED(every_finite),  NAMED(shared_masses), NAMED(beam),        NAMED(penalty),
        NAMED(small_penalty), NAMED(cluster),       NAMED(huge),        NAMED(tiny)};
    static const struct {
        egp_preconditioner kind;
        const char *name;
    } preconditioners[] = {{EGP_ANY_PRECONDITIONER, "auto"},
                           {EGP_DIAGONAL, "jacobi"},
                           {EGP_IC, "ic"},
                           {EGP_CHOLESKY, "cholesky"}};
    for (int i = 0; i < COUNT(pencils); i++) {
        for (int j = 0; j < COUNT(preconditioners); j++) {
            for (int64_t n = SMALL; n <= 4 * (int64_t)SMALL; n *= 4) {
                const pencil_case c = {pencils[i].make, type, n, preconditioners[j].kind};
                ADD_CASE(solve_pencil, c, n, "modes %s %c n=%d %s", pencils[i].name,
                         type_letter(type), (int)n, preconditioners[j].name);
            }
        }
    }
    for (int i = 0; i < (is_long_run() ? 2000 : 40); i++) {
        const pencil_case c = {random_pencil, type, i % 4 ? 200 : 20, preconditioners[i % 3].kind};
        ADD_CASE(solve_pencil, c, c.n, "modes random %c %d", type_letter(type), i);
    }
}

static void add_file_cases(egp_type type) {
    const file_case files[] = {{"bcsst07", 420, type},           {"bcsst08", 1074, type},
                               {"bcsst13", 2003, type},          {"bcsst19", 817, type},
                               {"bcsst22", 138, type},           {"elses_bnz30", 30, type},
                               {"elsi_real", 288, type},         {"feast_system1", 1671, type},
                               {"abacus_si64_gamma", 832, type}, {"evsl_nm1", 3657, type}};
    skip_added_cases(missing_data());
    for (int i = 0; i < COUNT(files); i++) {
        ADD_CASE(solve_file, files[i], files[i].n, "modes file %s %c", files[i].name,
                 type_letter(type));
    }
    skip_added_cases(NULL);
}

void add_modes_cases(void) {
    static const struct {
        case_function *run;
        const char *name;
    } calls[] = {NAMED(any_form_gives_the_same_bits),
                 NAMED(untidy_csr_is_tidied),
                 NAMED(stopping_short_is_no_success),
                 NAMED(a_small_residual_is_no_success),
                 NAMED(an_impossible_tolerance_is_given_up),
                 NAMED(a_failure_at_any_point_is_returned),
                 NAMED(bad_pencils_are_refused),
                 NAMED(bad_arguments_are_refused)};
    for (int t = 0; t < COUNT(real_types); t++) {
        add_pencil_cases(real_types[t]);
        add_file_cases(real_types[t]);
        for (int i = 0; i < COUNT(calls); i++) {
            ADD_CASE(calls[i].run, real_types[t], SMALL, "modes %s %c", calls[i].name,
                     type_letter(real_types[t]));
        }
    }
}
