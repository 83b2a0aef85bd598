/* The operators that batches of pencils add, and batches for those that have no oracle. Sizes are
 * {n, columns, width}. */
#include "check/trial.h"

/* clang-format off */
static const sizes squares[] = {
    {1, 0, 0}, {2, 0, 0}, {31, 0, 0}, {32, 0, 0}, {33, 0, 0}, {97, 0, 0}, {257, 0, 0}, END_OF_SIZES};
static const sizes rectangles[] = {{1, 1, 0}, {37, 1, 0}, {32, 64, 0}, {65, 33, 0}, END_OF_SIZES};
static const sizes small[] = {{1, 0, 0}, {7, 0, 0}, {32, 0, 0}, END_OF_SIZES};
static const sizes on_chip[] = {{2, 0, 0}, {33, 0, 0}, {100, 0, 0}, {200, 0, 0}, END_OF_SIZES};
static const sizes levels[] = {{2, 1, 1}, {23, 1, 5}, {64, 1, 32}, {100, 1, 32}, END_OF_SIZES};
/* clang-format on */

/* The exponent of the type's largest number. */
static int reach(egp_type type) {
    return is_single(type) ? 127 : 1023;
}

static void scale_in(trial *t) {
    enum { AS_LOWER, AS_UPPER, IN_PLACE, NOT_FINITE, ZERO };
    const egp_triangle triangle = t->variant == AS_LOWER ? EGP_LOWER : EGP_UPPER;
    const bool in_place = t->variant == IN_PLACE;
    operand *a = new_operand(t, in_place ? UPDATED : INPUT, triangle == EGP_LOWER ? LOWER : UPPER,
                             t->type, t->m, t->m);
    operand *c = in_place ? a : output(t, FULL, t->m, t->m);
    operand *power = info_flag(t, 3);
    operand *info = info_flag(t, 0);
    c->written = FULL;
    /* From subnormal numbers to the largest. */
    const int exponents[] = {-reach(t->type) - 9, -41, 0, 6, reach(t->type)};
    for (int64_t k = 0; k < a->before.batch; k++) {
        const egp_view member = egp_member(a->before, k);
        scale_matrix(member, t->variant == ZERO ? 0 : ldexp(1, exponents[pick(COUNT(exponents))]));
    }
    if (t->variant == NOT_FINITE) {
        put(a->before, pick(t->m), t->m - 1, pick(2) ? NAN : -INFINITY);
    }
    RUN(t, egp_scale_in(t->ctx, triangle, VIEW(a), VIEW(c), VIEW(power), VIEW(info)));

    const int k = (int)creal(get(power->after, 0, 0)) - 3;
    double largest = 0;
    for (int64_t j = 0; j < t->m; j++) {
        for (int64_t i = 0; i < t->m; i++) {
            const double complex given = hermitian_element(a->before, triangle, i, j);
            const double complex wanted =
                t->variant == NOT_FINITE ? 0 : given * ldexp(1, -k) * ldexp(1, -k);
            expect_element(c, i, j, wanted, 0);
            largest = worse(largest, largest_part(wanted));
        }
    }
    EXPECT(t->variant >= NOT_FINITE || (0.5 <= largest && largest < 2), "the largest is %g",
           largest);
    expect_element(info, 0, 0, t->variant == NOT_FINITE, 0);
}

static void scale_out(trial *t) {
    enum { APART, IN_PLACE, FROM_DOUBLES, OVERFLOWING };
    const bool in_place = t->variant == IN_PLACE, from_doubles = t->variant == FROM_DOUBLES;
    const egp_type type = from_doubles ? egp_real_type(t->type) : t->type;
    operand *y = new_operand(t, in_place ? UPDATED : OUTPUT, FULL, type, t->m, t->n);
    operand *x =
        in_place ? y : new_operand(t, INPUT, FULL, from_doubles ? EGP_F64 : type, t->m, t->n);
    operand *power = new_operand(t, INPUT, FULL, EGP_I32, 2, 1);
    operand *info = info_flag(t, 0);
    for (int64_t k = 0; k < power->before.batch; k++) {
        put(egp_member(power->before, k), 0, 0, (double)(pick(41) - 20));
        put(egp_member(power->before, k), 1, 0, (double)(pick(41) - 20));
    }
    put(power->before, 0, 0, t->variant == OVERFLOWING ? reach(type) : 4);
    put(power->before, 1, 0, 5);
    put(x->before, t->m - 1, t->n - 1, 0.75);
    RUN(t, egp_scale_out(t->ctx, 2, -1, VIEW(power), VIEW(x), VIEW(y), VIEW(info)));
    EXPECT(get(y->after, t->m - 1, t->n - 1) == (t->variant == OVERFLOWING ? INFINITY : 6),
           "0.75 was not scaled by 2 to the 2 · power(0) − power(1)");
    expect_element(info, 0, 0, t->variant == OVERFLOWING, 0);
}

/* ---- Each member of a batch gets the bits that it gets alone, which other tests judge ---- */

/* Takes the trial's operands in the order of their making. */
typedef egp_status step(const trial *t, const egp_view *operands);

static void expect_like_alone(trial *t, step *run) {
    egp_view views[MOST_OPERANDS] = {};
    t->oracle = nullptr;
    while (next_run(t)) {
        for (int i = 0; i < t->operand_count; i++) {
            views[i] = t->operands[i].view;
        }
        t->status = run(t, views);
    }
    for (int64_t k = 0; !t->declined && k < views[0].batch; k++) {
        egp_view alone[MOST_OPERANDS] = {};
        for (int i = 0; i < t->operand_count; i++) {
            alone[i] = copy_to(tested, egp_member(t->operands[i].before, k));
        }
        EXPECT_OK(tested, run(t, alone));
        for (int i = 0; i < t->operand_count; i++) {
            EXPECT(!t->operands[i].unique ||
                       same_bits(copy_to(cpu, alone[i]), egp_member(t->operands[i].after, k)),
                   "operand %d of member %" PRId64 " differs from its result alone", i, k);
        }
    }
}

static egp_status run_small_eig(const trial *t, const egp_view *v) {
    return egp_small_eig(t->ctx, v[0], v[1], v[2]);
}

static void small_eig(trial *t) {
    operand *a = updated(t, LOWER, t->m, t->m);
    a->written = FULL;
    new_operand(t, OUTPUT, FULL, EGP_F64, t->m, 1);
    info_flag(t, 0);
    put(egp_member(a->before, 1), 0, 0, t->variant ? NAN : 1);
    expect_like_alone(t, run_small_eig);
}

static egp_status run_tridiagonalize(const trial *t, const egp_view *v) {
    return egp_tridiagonalize(t->ctx, v[0], v[1]);
}

static void tridiagonalize(trial *t) {
    updated(t, LOWER, t->m, t->m);
    output(t, FULL, t->m, 1);
    expect_like_alone(t, run_tridiagonalize);
}

enum { D, E, Q, WORK, U, INFO };

static egp_status run_level(const trial *t, const egp_view *v) {
    const egp_view top = egp_block(v[Q], 0, 0, 1, t->m);
    const egp_view bottom = egp_block(v[Q], t->k - 1, 0, 1, t->m);
    egp_status status = egp_solve_leaves(t->ctx, v[D], v[E], v[Q], v[INFO]);
    status = status ? status : egp_deflate(t->ctx, t->k, v[D], v[E], top, bottom, v[WORK], v[INFO]);
    status = status ? status : egp_secular(t->ctx, t->k, v[WORK], v[D], v[INFO]);
    return status ? status : egp_merge_vectors(t->ctx, t->k, v[WORK], 0, v[U]);
}

static void leaves_and_merge(trial *t) {
    new_operand(t, UPDATED, FULL, EGP_F64, t->m, 1);
    operand *e = new_operand(t, INPUT, FULL, EGP_F64, t->m, 1);
    output(t, FULL, t->k, t->m);
    new_operand(t, OUTPUT, FULL, EGP_F64, t->m, EGP_MERGE_COLUMNS)->unique = false;
    output(t, FULL, smaller(2 * t->k, t->m), t->m);
    info_flag(t, 0);
    for (int64_t k = 0; k < e->before.batch; k++) {
        put(egp_member(e->before, k), t->m - 1, 0, 0);
    }
    expect_like_alone(t, run_level);
}

void add_batch_operator_cases(void) {
    static const operator_test tests[] = {
        {TEST(scale_in, squares), .variants = {"lower", "upper", "in-place", "not-finite", "zero"}},
        {TEST(scale_out, rectangles), .variants = {"apart", "in-place", "doubles", "overflow"}},
        {TEST(small_eig, small), .variants = {"random", "one-nan"}, .only_batched = true},
        {TEST(tridiagonalize, on_chip), .only_batched = true},
        {TEST(leaves_and_merge, levels),
         .operators = EGP_OPERATOR_BIT(solve_leaves) | MERGE_OPERATORS, .types = REAL_TYPES,
         .only_batched = true},
    };
    add_operator_tests(tests, COUNT(tests));
}
