/* A B that is singular, or nearly: the refusal, and the ways out. */
#include "accuracy.h"
#include "harness.h"
#include "pencils.h"

#include <inttypes.h>

typedef struct singular_case {
    egp_type type;
    int64_t n;
} singular_case;

static request overwriting(void) {
    apply_settings(tested, pick(2) ? "in_place_from=0" : "in_place_from=10000");
    return (request){.triangle = (egp_triangle)pick(2),
                     .overwrite = pick(2),
                     .on_device = tested_on_device() ? (unsigned)pick(DEVICE_ALL + 1) : 0};
}

static call expect_refused(problem *p, egp_eig_options way, const char *words) {
    call c = prepare_call(p, overwriting());
    c.options.drop_tolerance = way.drop_tolerance;
    c.options.condense = way.condense;
    EXPECT_FAILURE(tested, make_call(tested, &c), EGP_NOT_POSITIVE_DEFINITE, words);
    expect_inputs_intact(&c);
    return c;
}

/* ---- The default ---- */

/* Gᴴ G with a row too few, in the working precision; or I − v vᴴ, where one eigenvalue hides. */
static egp_view deficient(egp_type type, int64_t n, bool projector) {
    const egp_view g = case_matrix(cpu, type, projector ? 1 : n - 1, n);
    fill_random(g, 1);
    if (projector && pick(2)) { /* near an axis, so that B also looks badly scaled */
        put(g, 0, 0, 3 * sqrt((double)n));
    }
    const egp_view b = product(EGP_ADJOINT, g, g);
    if (projector) {
        double trace = 0;
        for (int64_t i = 0; i < n; i++) {
            trace += creal(get(b, i, i));
        }
        EXPECT_OK(cpu, egp_axpby(cpu, 1, falling_diagonal(type, n, 1), -1 / trace, b));
    }
    return b;
}

static void caught(const void *parameters) {
    const singular_case *s = parameters;
    const int wanted = s->n > 100 ? 2 : tested_on_device() || s->n == 2 ? 6 : 30;
    problem p = random_problem(s->type, s->n, (int)pick(STANDARD));
    for (int passed = 0, attempt = 0; passed < wanted; attempt++) {
        ck_assert(attempt < 100 * wanted);
        p.b = deficient(s->type, s->n, passed % 2 && s->n > 2);
        call c = expect_refused(&p, (egp_eig_options){}, "options.drop_tolerance");
        if (c.result.failed_order == 0) {
            ck_assert(c.result.condition * egp_epsilon(s->type) > 0.1);
            c.options.accept_singular = passed++ == 0 && s->n <= 100;
            ck_assert(!c.options.accept_singular || make_call(tested, &c) == EGP_OK);
        }
    }
}

static void ill_conditioned(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    const egp_view q = random_unitary(wide, s->n);
    for (int digits = 0; digits < 3; digits++) {
        const double condition = pow(10, (is_single(s->type) ? 3 : 12) + digits);
        problem p = random_problem(s->type, s->n, STANDARD);
        p.b = in_type(congruent(falling_diagonal(wide, s->n, 1 / condition), q), s->type);
        call c = prepare_call(&p, (request){.values_only = true});
        EXPECT_OK(tested, make_call(tested, &c));
        EXPECT(c.result.rank == s->n && c.result.condition < 1.1 * condition &&
                   c.result.condition > condition / 30,
               "the estimate of %g is %g", condition, c.result.condition);
    }
}

/* D B D is singular by its norm, but harmless if A is scaled to match. */
static void graded(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    const double least = is_single(s->type) ? 1e-6 : 1e-30;
    problem plain = random_problem(wide, s->n, (int)pick(STANDARD));
    problem p = {.type = plain.type, .spectrum = spectrum_of(&plain)};
    p.a =
        congruent(plain.a, falling_diagonal(wide, s->n, p.type == EGP_AX_LBX ? least : 1 / least));
    p.b = congruent(plain.b, falling_diagonal(wide, s->n, least));
    p = rounded(p, s->type);
    call c = prepare_call(&p, overwriting());
    EXPECT_OK(tested, make_call(tested, &c));
    ck_assert(value_error(copy_to(cpu, c.w.view), p.spectrum, 0) <= accuracy_bound(s->type, s->n));

    p.a = in_type(plain.a, s->type);
    c = expect_refused(&p, (egp_eig_options){}, "singular to working precision");
    egp_b_factor *factor;
    c.options.overwrite = false;
    EXPECT_OK(tested, egp_factor_b(tested, c.b.view, &c.options, &factor, nullptr));
    EXPECT_FAILURE(
        tested, egp_eig_factored(tested, c.a.view, factor, c.w.view, c.x.view, &c.options, nullptr),
        EGP_NOT_POSITIVE_DEFINITE, "singular to working precision");
    egp_destroy_factor(factor);
}

/* ---- The ways out ---- */

/* Solves within the stated workspace, alone and through a factor. p->spectrum is the finite one. */
static solution expect_reduced(problem *p, egp_eig_options way) {
    const int64_t rank = p->spectrum.rows;
    request r = random_request(rank);
    r.range = r.range == EGP_ALL ? EGP_ALL : EGP_INDEX;
    r.overwrite = pick(2);
    call c = prepare_call(p, r);
    c.options.drop_tolerance = way.drop_tolerance;
    c.options.condense = way.condense;
    const int64_t count = smaller(c.count, rank);
    c.w.view.rows = c.x.view.cols = count;
    size_t bytes;
    EXPECT_OK(tested, egp_eig_workspace(tested, c.a.view, c.b.view, c.w.view, c.x.view, &c.options,
                                        &bytes));
    egp_context *ctx = fresh_context(bytes);
    EXPECT_OK(ctx, make_call(ctx, &c));
    ck_assert(c.result.rank == rank && c.result.count == count && c.result.first == c.first);
    expect_inputs_intact(&c);
    const solution s = {.w = copy_to(cpu, c.w.view), .x = copy_to(cpu, c.x.view)};
    const double error = value_error(s.w, p->spectrum, c.first);
    EXPECT(error <= accuracy_bound(p->a.type, p->a.rows), "the value error is %g", error);

    egp_b_factor *factor;
    EXPECT_OK(ctx, egp_factor_b(ctx, c.b.view, &c.options, &factor, &c.result));
    ck_assert_int_eq(c.result.rank, rank);
    c.options.drop_tolerance = 0;
    c.options.condense = false;
    EXPECT_OK(ctx, egp_transfer(ctx, zeros(s.w.type, count, 1), c.w.view));
    EXPECT_OK(ctx,
              egp_eig_factored(ctx, c.a.view, factor, c.w.view, c.x.view, &c.options, nullptr));
    expect_same_answer(&c, s);
    EXPECT_FAILURE(ctx, egp_copy_cholesky(ctx, factor, EGP_LOWER, c.b.view), EGP_INVALID_ARGUMENT,
                   "no Cholesky factor");
    egp_destroy_factor(factor);
    return s;
}

static void expect_true_pairs(const problem *p, solution s) {
    accuracy found = {};
    if (s.x.batch) {
        EXPECT_OK(
            cpu, measure_accuracy(cpu, (pencil){p->a, p->b, p->type, EGP_LOWER}, s.w, s.x, &found));
    }
    EXPECT(fmax(found.residual, found.orthogonality) <= accuracy_bound(p->a.type, p->a.rows),
           "the residual is %g, and the orthogonality %g", found.residual, found.orthogonality);
}

/* A random definite pencil in the last `rank` coordinates, and zero in the others. */
static problem embedded(egp_type type, int64_t n, int64_t rank, int kind) {
    const problem inner = random_problem(type, rank, kind);
    put(inner.a, 0, 0, 2); /* lest a short spectrum be far below the norm of A */
    return padded(inner, n);
}

static void dependent_basis(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    for (int kind = 0; kind < STANDARD; kind++) {
        const int64_t rank = 1 + pick(s->n);
        const egp_view u = mixing(wide, s->n, pick(s->n - rank + 1));
        problem p = rounded(transformed(embedded(wide, s->n, rank, kind), u), s->type);
        /* The second is below the rounding errors, which must be dropped all the same. */
        const egp_eig_options way = {.drop_tolerance = pick(2) ? 1e-3 : 1e-30};
        const solution found = expect_reduced(&p, way);
        if (kind == EGP_BAX_LX) {
            make_invertible(p.b, egp_block(u, 0, 0, s->n - rank, s->n));
        }
        expect_true_pairs(&p, found);
    }
}

/* The harmonic oscillator in Gaussians exp(−(x − c)²) on a grid far finer than their width. */
static void gaussians(const void *parameters) {
    const singular_case *s = parameters;
    problem p = {.a = zeros(s->type, s->n, s->n), .b = zeros(s->type, s->n, s->n)};
    const double step = 8 / (double)(s->n - 1);
    for (int64_t j = 0; j < s->n; j++) {
        for (int64_t i = j; i < s->n; i++) {
            const double gap = step * (double)(i - j), middle = step * (double)(i + j) / 2 - 4;
            const double overlap = exp(-gap * gap / 2);
            put(p.b, i, j, overlap);
            put(p.a, i, j, overlap * (1 - gap * gap + middle * middle + 0.25) / 2);
        }
    }
    expect_refused(&p, (egp_eig_options){}, "options.drop_tolerance");
    for (int digits = 4; digits <= 14; digits += 2) {
        call c = prepare_call(&p, overwriting());
        c.options.drop_tolerance = pow(10, -digits);
        EXPECT_OK(tested, make_call(tested, &c));
        ck_assert(c.result.rank < s->n && c.result.count == c.result.rank);
        ck_assert(c.result.condition * egp_epsilon(s->type) > 0.1);
        const egp_view w = copy_to(cpu, c.w.view);
        for (int level = 0; level < 3; level++) {
            const double error = fabs(creal(get(w, level, 0)) - level - 0.5);
            EXPECT(error < (is_single(s->type) || digits < 8 ? 1e-4 : 1e-8),
                   "level %d is off by %g at 1e-%d", level, error, digits);
        }
    }
}

static problem structure(egp_type type, int64_t n, int64_t rank, bool indefinite) {
    return with_massless_part(embedded(type, n, rank, EGP_AX_LBX), indefinite);
}

static void massless(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    for (int variant = 0; variant < 4; variant++) {
        const int64_t rank = 1 + pick(s->n - 1), lacking = s->n - rank;
        /* Either all that B lacks is zero rows, or its other rows are dependent too. */
        const egp_view u = mixing(wide, s->n, variant & 2 ? pick(lacking) : lacking);
        problem p = rounded(transformed(structure(wide, s->n, rank, variant & 1), u), s->type);
        if (pick(2)) {
            const double scale = is_single(s->type) ? 0x1p-40 : 0x1p400;
            scale_matrix(p.a, scale);
            scale_matrix(p.b, scale);
        }
        expect_true_pairs(&p, expect_reduced(&p, (egp_eig_options){.condense = true}));
        expect_refused(&p, (egp_eig_options){.drop_tolerance = 1e-5}, "use options.condense");
    }
}

/* Small masses are masses, and a soft massless spring is not nothing. */
static void wide_range(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    const egp_view d = falling_diagonal(wide, s->n, is_single(s->type) ? 2e-3 : 1e-7);
    const egp_view scales = congruent(d, mixing(wide, s->n, s->n));
    problem p = rounded(transformed(structure(wide, s->n, s->n / 2, false), scales), s->type);
    expect_reduced(&p, (egp_eig_options){.condense = true});

    p = embedded(s->type, s->n, s->n - 1, EGP_AX_LBX);
    put(p.a, 0, 0, 1000 * egp_epsilon(s->type));
    expect_refused(&p, (egp_eig_options){.drop_tolerance = 1e-3}, "far from zero");
}

/* B's null vector lies almost along a light unknown, which a diagonal scaling would blow up. */
static void light_and_dependent(const void *parameters) {
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    const egp_view turn = falling_diagonal(wide, s->n, 1);
    const double sine = is_single(s->type) ? 1e-3 : 1e-7;
    for (int i = 0; i < 2; i++) {
        put(turn, i, i, sqrt(1 - sine * sine));
        put(turn, i, 1 - i, i ? sine : -sine);
    }
    problem p = rounded(transformed(structure(wide, s->n, s->n - 1, false), turn), s->type);
    expect_true_pairs(&p, expect_reduced(&p, (egp_eig_options){.condense = true}));
}

static void refusals(const void *parameters) {
    static const egp_eig_options ways[] = {{.drop_tolerance = 1e-4}, {.condense = true}};
    const singular_case *s = parameters;
    const egp_type wide = double_type(s->type);
    const int64_t n = s->n, rank = n - 3;
    for (int64_t apart = 0; apart < 4; apart += 3) {
        problem p = embedded(wide, n, rank, EGP_AX_LBX);
        put(p.a, 0, 0, 1);
        p = rounded(transformed(p, mixing(wide, n, apart)), s->type);
        expect_refused(&p, ways[1], "cannot be condensed");
    }
    for (int i = 0; i < COUNT(ways); i++) {
        problem p = embedded(s->type, n, rank, EGP_AX_LBX);
        for (int64_t j = 0; ways[i].condense && j < n - rank; j++) {
            put(p.a, j, j, 1);
        }
        call c = prepare_call(&p, (request){.range = EGP_INDEX, .last = rank, .overwrite = true});
        c.options.drop_tolerance = ways[i].drop_tolerance;
        c.options.condense = ways[i].condense;
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT, "B has rank");
        ck_assert_int_eq(c.result.rank, rank);
        c.options.range = EGP_INTERVAL;
        c.options.low = -INFINITY;
        c.options.high = INFINITY;
        EXPECT_OK(tested, make_call(tested, &c));
        ck_assert_int_eq(c.result.count, rank);
        c.options.range = EGP_ALL;
        c.w.view.rows = rank - 1;
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT, "at least");
        c.options.condense = true;
        c.options.problem = EGP_ABX_LX;
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT,
                       ways[i].condense ? "condense is for" : "only one");
        c.options.drop_tolerance = i ? NAN : 1;
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT, "below 1");
        expect_inputs_intact(&c);

        put(p.b, n - 1, 0, 0.5);
        expect_refused(&p, ways[i], "B is indefinite");
        p.b = zeros(s->type, n, n);
        expect_refused(&p, ways[i], "B is zero");
    }
}

/* Q, L, a copy of A, and one matrix more. */
static void workspace(const void *parameters) {
    enum { N = 4096 };
    const singular_case *s = parameters;
    egp_view a = egp_host_matrix(s->type, N, N, nullptr, N);
    a.memory = egp_device(tested)->memory;
    const egp_view w = egp_host_matrix(egp_real_type(s->type), N, 1, nullptr, N);
    size_t bytes;
    EXPECT_OK(tested,
              egp_eig_workspace(tested, a, a, w, a, &(egp_eig_options){.condense = true}, &bytes));
    const double matrices = (double)bytes / (double)(egp_type_size(s->type) * N * N);
    EXPECT(matrices <= 4.5, "%.2f n² elements", matrices);
}

void add_singular_cases(void) {
    static const struct {
        const char *name;
        case_function *run;
        int64_t orders[9];
    } kinds[] = {
        {"caught", caught, {2, 3, 4, 8, 33, 100, 300, 1000}},
        {"ill-conditioned", ill_conditioned, {2, 3, 10, 35, 300}},
        {"graded", graded, {2, 20, 140}},
        {"dependent-basis", dependent_basis, {2, 7, 38, 130, 270}},
        {"gaussians", gaussians, {36, 120}},
        {"massless", massless, {2, 7, 38, 130, 270}},
        {"wide-range", wide_range, {12, 90}},
        {"light-and-dependent", light_and_dependent, {2, 11}},
        {"refusals", refusals, {9, 70}},
        {"workspace", workspace, {1}},
    };
    for (int k = 0; k < COUNT(kinds); k++) {
        for (const int64_t *n = kinds[k].orders; *n; n++) {
            for (int t = 0; t < COUNT(floating_types); t++) {
                const singular_case c = {floating_types[t], *n};
                ADD_CASE(kinds[k].run, c, *n, "singular %s %c %" PRId64, kinds[k].name,
                         type_letter(c.type), *n);
            }
        }
    }
}
