/* The vector operators of the sparse iterations. The host backends share them, so no oracle is
 * independent, and each result is compared with its formula. Sizes are {rows, columns}. */
#include "check/trial.h"

/* clang-format off */
static const sizes columns[] = {
    {0, 2, 0}, {1, 1, 0}, {7, 3, 0}, {63, 1, 0}, {64, 2, 0}, {65, 33, 0}, {255, 1, 0}, {257, 5, 0},
    {1025, 9, 0}, {3, 1100, 0}, {8193, 1, 0}, {70001, 1, 0}, {70001, 3, 0}, {1500007, 1, 0},
    END_OF_SIZES};
/* clang-format on */

static double real(const operand *o, int64_t i, int64_t j) {
    return creal(get(o->before, i, j));
}

static void dots(trial *t) {
    operand *x = input(t, FULL, t->m, t->n);
    operand *y = t->variant == 1 ? x : input(t, FULL, t->m, t->n);
    operand *out = new_operand(t, OUTPUT, FULL, EGP_F64, t->n, 1);
    t->oracle = nullptr;
    RUN(t, egp_dots(t->ctx, VIEW(x), VIEW(y), VIEW(out)));
    for (int64_t j = 0; j < t->n; j++) {
        long double sum = 0;
        double size = 0;
        for (int64_t i = 0; i < t->m; i++) {
            sum += (long double)real(x, i, j) * real(y, i, j);
            size += fabs(real(x, i, j) * real(y, i, j));
        }
        expect_element(out, j, 0, (double)sum,
                       (sqrt((double)t->m) + 1) * egp_epsilon(EGP_F64) * size);
    }
}

/* An egp_ratio with operands for its vectors, either of which may be null. */
typedef struct ratio {
    double scale;
    operand *numerator, *denominator;
    bool root;
} ratio;

static operand *maybe_factors(trial *t, bool positive) {
    operand *o = pick(3) ? new_operand(t, INPUT, FULL, EGP_F64, t->n, 1) : nullptr;
    for (int64_t j = 0; o && positive && j < t->n; j++) {
        put(o->before, j, 0, fabs(real(o, j, 0)));
    }
    return o;
}

static ratio random_ratio(trial *t, double scale) {
    ratio r = {scale, .root = pick(3) == 0};
    r.numerator = maybe_factors(t, r.root);
    r.denominator = maybe_factors(t, r.root);
    if (r.denominator && pick(2)) {
        put(r.denominator->before, pick(t->n), 0, 0);
    }
    return r;
}

static egp_ratio ratio_views(ratio r) {
    return (egp_ratio){r.scale, r.numerator ? named(r.numerator, "numerator") : egp_none(),
                       r.denominator ? named(r.denominator, "denominator") : egp_none(), r.root};
}

static double ratio_at(ratio r, int64_t j) {
    const double denominator = r.denominator ? real(r.denominator, j, 0) : 1;
    const double numerator = r.numerator ? real(r.numerator, j, 0) : 1;
    const double quotient = denominator == 0 ? 0 : numerator / denominator;
    return r.scale * (r.root ? sqrt(quotient) : quotient);
}

static void combine(trial *t) {
    const bool in_place = t->variant == 1;
    operand *y = (in_place ? updated : accumulated)(t, FULL, t->m, t->n);
    operand *x = in_place ? y : input(t, FULL, t->m, t->n);
    const ratio a = random_ratio(t, t->alpha);
    const ratio b = random_ratio(t, t->beta);
    t->oracle = nullptr;
    RUN(t, egp_combine(t->ctx, ratio_views(a), VIEW(x), ratio_views(b), VIEW(y)));
    for (int64_t j = 0; j < t->n; j++) {
        for (int64_t i = 0; i < t->m; i++) {
            const double added = ratio_at(a, j) * real(x, i, j);
            const double kept = t->beta == 0 ? 0 : ratio_at(b, j) * real(y, i, j);
            expect_element(y, i, j, added + kept,
                           4 * egp_epsilon(t->type) * (fabs(added) + fabs(kept)));
        }
    }
}

static void gather(trial *t) {
    const int64_t sources = pick(2 * t->m + 1);
    operand *map = new_operand(t, INPUT, FULL, EGP_I32, t->m, 1);
    operand *x = input(t, FULL, sources, t->n);
    operand *y = output(t, FULL, t->m, t->n);
    for (int64_t i = 0; i < t->m; i++) {
        put(map->before, i, 0, sources == 0 || pick(5) == 0 ? -1 : (double)pick(sources));
    }
    t->oracle = nullptr;
    RUN(t, egp_gather(t->ctx, VIEW(map), VIEW(x), VIEW(y)));
    for (int64_t j = 0; j < t->n; j++) {
        for (int64_t i = 0; i < t->m; i++) {
            const int64_t from = (int64_t)real(map, i, 0);
            expect_element(y, i, j, from < 0 ? 0 : real(x, from, j), 0);
        }
    }
}

void add_vector_cases(void) {
    static const operator_test tests[] = {
        {TEST(dots, columns), .variants = {"apart", "squares"}, .types = REAL_TYPES,
         .unbatched = true},
        {TEST(combine, columns), .variants = {"apart", "in-place"}, .types = REAL_TYPES,
         .unbatched = true},
        {TEST(gather, columns), .types = REAL_TYPES, .unbatched = true},
    };
    add_operator_tests(tests, COUNT(tests));
}
