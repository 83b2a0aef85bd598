/* The steps of Cholesky factorization and of tridiagonalization. */
#include "check/trial.h"

#include <float.h>

/* clang-format off */
static const sizes diagonal_blocks[] = {
    {0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {7, 0, 0}, {31, 0, 0}, {32, 0, 0}, {33, 0, 0}, {63, 0, 0},
    {EGP_MAX_POTRF_ORDER, 0, 0}, END_OF_SIZES};
static const sizes definite[] = {
    {0, 0, 0}, {1, 0, 0}, {63, 0, 0}, {65, 0, 0}, {129, 0, 0}, {255, 0, 0}, {257, 0, 0},
    {521, 0, 0}, {1700, 0, 0}, END_OF_SIZES};
static const sizes vectors[] = {
    {1, 1, 0}, {2, 1, 0}, {31, 1, 0}, {64, 1, 0}, {65, 1, 0}, {257, 1, 0}, {1025, 1, 0},
    {5000, 1, 0}, END_OF_SIZES};
static const sizes panels[] = {
    {2, 0, 1}, {9, 0, 8}, {33, 0, 32}, {64, 0, 5}, {65, 0, 32}, {129, 0, 16}, {257, 0, 64},
    {1025, 0, 32}, {3001, 0, 32}, END_OF_SIZES};
static const sizes on_chip[] = {
    {1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {33, 0, 0}, {95, 0, 0}, {96, 0, 0}, {97, 0, 0}, {113, 0, 0},
    {200, 0, 0}, {600, 0, 0}, END_OF_SIZES};
static const sizes filling_the_chip[] = {{1100, 0, 0}, {1650, 0, 0}, END_OF_SIZES};
/* clang-format on */

static void potrf(trial *t) {
    operand *a = updated(t, DEFINITE, t->m, t->m);
    operand *info = info_flag(t, 0);
    allow_sums(t, t->m);
    RUN(t, egp_potrf(t->ctx, VIEW(a), 100, VIEW(info)));
}

static void potrf_failure(trial *t) {
    enum { NEGATIVE, ZERO, NOT_A_NUMBER, AFTER_ANOTHER };
    enum { OFFSET = 100, EARLIER = 7 };
    operand *a = updated(t, DEFINITE, t->m, t->m);
    operand *info = info_flag(t, t->variant == AFTER_ANOTHER ? EARLIER : 0);
    const int64_t bad = pick(t->m);
    put(a->before, t->m - 1, t->m - 1, -1); /* a later one must not replace the first */
    for (int64_t j = 0; j < bad; j++) {
        put(a->before, bad, j, 0);
    }
    put(a->before, bad, bad, t->variant == ZERO ? 0 : t->variant == NOT_A_NUMBER ? NAN : -1);
    a->unique = false;
    RUN(t, egp_potrf(t->ctx, VIEW(a), OFFSET, VIEW(info)));
    expect_element(info, 0, 0, t->variant == AFTER_ANOTHER ? EARLIER : OFFSET + bad + 1, 0);
}

static void cholesky(trial *t) {
    operand *a = updated(t, DEFINITE, t->m, t->m);
    apply_settings(tested, t->variant && t->m < 300 ? "cholesky_block=24 cholesky_leaf=7" : "");
    allow_sums(t, t->m);
    RUN(t, egp_cholesky(t->ctx, VIEW(a), nullptr));
}

static void householder(trial *t) {
    enum { RANDOM, ZERO_HEAD, SUBNORMAL_HEAD, SMALL_TAIL, NEGLIGIBLE_TAIL, ZERO };
    const double epsilon = egp_epsilon(t->type);
    const double tiny = is_single(t->type) ? FLT_MIN : DBL_MIN;
    const double threshold = sqrt(tiny / epsilon);
    const double head_scale[] = {1, 0, 16 * tiny * epsilon, 1, 1, 0};
    const double tail_scale[] = {1, 1, 1, 2 * threshold, threshold / 128, 0};
    operand *x = updated(t, FULL, t->m, 1);
    operand *beta = output(t, FULL, 1, 1);
    fill_random(x->before, tail_scale[t->variant]);
    put(x->before, t->m - 1, 0, tail_scale[t->variant]);
    fill_random(egp_block(x->before, 0, 0, 1, 1), head_scale[t->variant]);
    allow_sums(t, t->m);
    RUN(t, egp_householder(t->ctx, VIEW(x), VIEW(beta)));

    const double complex image = get(beta->after, 0, 0);
    if (t->m == 1 || t->variant >= NEGLIGIBLE_TAIL) {
        EXPECT_CLOSE(column_norm(x->after, 0), 0, 0, "the norm of v");
        expect_element(beta, 0, 0, get(x->before, 0, 0), 0);
        return;
    }
    const double tolerance = 8 * sqrt((double)t->m) * epsilon;
    const double norm = column_norm(x->before, 0);
    EXPECT_CLOSE(column_norm(x->after, 0), sqrt(2), tolerance, "the norm of v");
    double complex projection = 0;
    for (int64_t i = 0; i < t->m; i++) {
        projection += conj(get(x->after, i, 0)) * get(x->before, i, 0);
    }
    for (int64_t i = 0; i < t->m; i++) {
        const double complex reflected = get(x->before, i, 0) - get(x->after, i, 0) * projection;
        EXPECT_CLOSE(reflected, i == 0 ? image : 0, tolerance * norm,
                     "element %" PRId64 " of the reflected x", i);
    }
}

static double complex finite_or_zero(double complex z) {
    return isfinite(creal(z)) && isfinite(cimag(z)) ? z : 0;
}

static void real_tridiagonal(trial *t) {
    enum { RANDOM, SPLIT, NOT_FINITE };
    const int64_t n = t->m;
    const double epsilon = egp_epsilon(t->type);
    const double tiny = is_single(t->type) ? FLT_MIN : DBL_MIN;
    operand *diagonal = input(t, FULL, 1, n);
    operand *sub = input(t, FULL, n, 1);
    operand *d = new_operand(t, OUTPUT, FULL, EGP_F64, n, 1);
    operand *e = new_operand(t, OUTPUT, FULL, EGP_F64, n, 1);
    operand *phase = output(t, FULL, n, 1);
    operand *info = info_flag(t, 0);
    for (int64_t i = 0; i < n; i++) {
        poison_unread(egp_block(diagonal->before, 0, i, 1, 1), EGP_LOWER);
        if (t->variant == SPLIT && i % 3 > 0) {
            fill_random(egp_block(sub->before, i, 0, 1, 1), i % 3 == 1 ? 0 : 16 * tiny * epsilon);
        }
    }
    if (t->variant == NOT_FINITE) {
        put(diagonal->before, 0, pick(n), NAN);
        put(sub->before, pick(n), 0, INFINITY);
    }
    poison(egp_block(sub->before, n - 1, 0, 1, 1));
    phase->unique = false; /* it is free to jump where sub is 0 */
    t->tolerance = 4;
    RUN(t, egp_real_tridiagonal(t->ctx, VIEW(diagonal), VIEW(sub), VIEW(d), VIEW(e), VIEW(phase),
                                VIEW(info)));

    expect_element(info, 0, 0, t->variant == NOT_FINITE, 0);
    expect_element(phase, 0, 0, 1, 0);
    expect_element(e, n - 1, 0, 0, 0);
    for (int64_t i = 0; i < n; i++) {
        const double complex turn = get(phase->after, i, 0);
        expect_element(d, i, 0, finite_or_zero(creal(get(diagonal->before, 0, i))), 0);
        EXPECT_CLOSE(egp_is_complex(t->type) ? cabs(turn) : turn, 1, 4 * epsilon,
                     "the size of phase(%" PRId64 ")", i);
        if (i + 1 < n) {
            const double complex below = finite_or_zero(get(sub->before, i, 0));
            EXPECT_CLOSE(conj(get(phase->after, i + 1, 0)) * below * turn, get(e->after, i, 0),
                         16 * epsilon, "sub(%" PRId64 ") under the phases", i);
        }
    }
}

/* ---- Fused steps, judged on a random probe: Qᴴ A Q x must be the claimed matrix times x ---- */

/* Rows first... of column j of V, against x. */
static double complex dot_below(egp_view v, int64_t j, int64_t first, const double complex *x) {
    double complex sum = 0;
    for (int64_t i = first; i < v.rows; i++) {
        sum += conj(get(v, i, j)) * x[i];
    }
    return sum;
}

static void add_below(egp_view v, int64_t j, int64_t first, double complex factor,
                      double complex *x) {
    for (int64_t i = first; i < v.rows; i++) {
        x[i] += factor * get(v, i, j);
    }
}

static void reflect(egp_view v, int64_t j, double complex *x) {
    add_below(v, j, j + 1, -dot_below(v, j, j + 1, x), x);
}

/* y += A x, on the rows and columns from `first`. */
static void add_product(egp_view a, int64_t first, const double complex *x, double complex *y) {
    for (int64_t j = first; j < a.cols; j++) {
        y[j] += creal(get(a, j, j)) * x[j] + dot_below(a, j, j + 1, x);
        add_below(a, j, j + 1, x[j], y);
    }
}

/* After sub.rows columns. W is absent if the rest has been updated. */
static void expect_similar(egp_view original, egp_view reduced, egp_view sub, egp_view w) {
    const int64_t m = original.rows;
    const int64_t k = sub.rows;
    const egp_view probe = case_matrix(cpu, EGP_C64, m, 1);
    fill_random(probe, 1);
    const double complex *x = probe.data;

    double complex *turned = copy_to(cpu, probe).data;
    double complex *actual = zeros(EGP_C64, m, 1).data;
    for (int64_t j = k - 1; j >= 0; j--) {
        reflect(reduced, j, turned);
    }
    add_product(original, 0, turned, actual);
    for (int64_t j = 0; j < k; j++) {
        reflect(reduced, j, actual);
    }

    double complex *claimed = zeros(EGP_C64, m, 1).data;
    add_product(reduced, k, x, claimed);
    for (int64_t j = 0; j < k; j++) {
        claimed[j] += creal(get(reduced, j, j)) * x[j] + conj(get(sub, j, 0)) * x[j + 1];
        claimed[j + 1] += get(sub, j, 0) * x[j];
    }
    for (int64_t j = 0; j < w.cols; j++) {
        add_below(reduced, j, k, -dot_below(w, j, k, x), claimed);
        add_below(w, j, k, -dot_below(reduced, j, k, x), claimed);
    }
    /* The accuracy rule's 10 √m ε, times 2 √m for ‖A‖. */
    for (int64_t i = 0; i < m; i++) {
        EXPECT_CLOSE(actual[i], claimed[i], 20 * (double)m * egp_epsilon(original.type),
                     "element %" PRId64 " of Q^H A Q x, for a random x,", i);
    }
}

static void clear_below_diagonal(egp_view a, int64_t columns) {
    for (int64_t j = 0; j < columns; j++) {
        fill_random(egp_block(a, j + 1, j, a.rows - j - 1, 1), 0);
    }
}

static void tridiagonal_panel(trial *t) {
    enum { RANDOM, ZERO_COLUMNS };
    operand *a = updated(t, LOWER, t->m, t->m);
    operand *sub = output(t, FULL, t->k, 1);
    operand *w = output(t, FULL, t->m, t->k);
    clear_below_diagonal(a->before, t->variant == ZERO_COLUMNS ? t->k / 2 + 1 : 0);
    t->oracle = nullptr;
    RUN(t, egp_tridiagonal_panel(t->ctx, VIEW(a), VIEW(sub), VIEW(w)));
    if (!has_result(t, a->after, sub->after)) {
        return;
    }
    const int64_t rest = t->m - t->k;
    EXPECT(same_bits(egp_block(a->before, t->k, t->k, rest, rest),
                     egp_block(a->after, t->k, t->k, rest, rest)),
           "the rest of A is the caller's to update");
    expect_similar(a->before, a->after, sub->after, w->after);
}

static void tridiagonalize(trial *t) {
    enum { ZERO_COLUMNS = WAITING_VARIANT_COUNT };
    operand *a = updated(t, LOWER, t->m, t->m);
    operand *sub = output(t, FULL, t->m, 1);
    clear_below_diagonal(a->before, t->variant == ZERO_COLUMNS ? t->m / 2 : 0);
    prepare_waiting(t, egp_block(a->before, pick(t->m), 0, 1, 1));
    RUN(t, egp_tridiagonalize(t->ctx, VIEW(a), VIEW(sub)));
    const egp_view betas = egp_block(sub->after, 0, 0, t->m - 1, 1);
    if (has_result(t, a->after, betas)) {
        expect_similar(a->before, a->after, betas, egp_none());
    }
}

static void small_eig(trial *t) {
    const int64_t n = t->m;
    const double bound = 10 * sqrt((double)n) * egp_epsilon(t->type);
    operand *a = updated(t, LOWER, n, n);
    operand *d = new_operand(t, OUTPUT, FULL, EGP_F64, n, 1);
    operand *info = info_flag(t, 0);
    a->written = FULL;
    t->oracle = nullptr;
    RUN(t, egp_small_eig(t->ctx, VIEW(a), VIEW(d), VIEW(info)));
    if (t->declined) {
        return;
    }
    expect_element(info, 0, 0, 0, 0);
    const double *w = d->after.data;
    for (int64_t j = 0; j < n; j++) {
        EXPECT(j == 0 || w[j - 1] <= w[j], "value %d does not ascend", (int)j);
        for (int64_t i = 0; i < n; i++) {
            double complex image = 0, overlap = 0;
            for (int64_t k = 0; k < n; k++) {
                image += hermitian_element(a->before, EGP_LOWER, i, k) * get(a->after, k, j);
                overlap += conj(get(a->after, k, i)) * get(a->after, k, j);
            }
            EXPECT_CLOSE(image, w[j] * get(a->after, i, j), bound * fmax(-w[0], w[n - 1]),
                         "element %" PRId64 " of A times vector %" PRId64, i, j);
            EXPECT_CLOSE(overlap, i == j, bound, "the product of vectors %" PRId64 " and %" PRId64,
                         i, j);
        }
    }
}

void add_step_cases(void) {
    static const operator_test tests[] = {
        {TEST(potrf, diagonal_blocks)},
        {TEST(potrf_failure, diagonal_blocks + 1), .operators = EGP_OPERATOR_BIT(potrf),
         .variants = {"negative", "zero", "nan", "second"}},
        {TEST(cholesky, definite), .operators = EGP_OPERATOR_BIT(potrf),
         .variants = {"default", "small-blocks"}, .unbatched = true},
        {TEST(householder, vectors), .variants = {"random", "zero-head", "subnormal-head",
                                                  "small-tail", "negligible-tail", "zero"}},
        {TEST(real_tridiagonal, vectors), .variants = {"random", "split", "not-finite"}},
        {TEST(tridiagonal_panel, panels), .variants = {"random", "zero-columns"},
         .unbatched = true},
        {TEST(tridiagonalize, on_chip), .variants = {WAITING_VARIANTS, "zero-columns"},
         .unbatched = true},
        {TEST(tridiagonalize, filling_the_chip), .variants = {"random"}, .unbatched = true},
        {TEST(small_eig, diagonal_blocks + 1), .unbatched = true},
    };
    add_operator_tests(tests, COUNT(tests));
}
