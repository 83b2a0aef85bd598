/* The element-wise and BLAS operators, against the oracle. Sizes are {m, n, k}; n = 0 stands for
 * a square matrix, or an empty one where the operator takes both m and n. */
#include "check/trial.h"

/* clang-format off */
static const sizes squares[] = {
    {0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {7, 0, 0}, {31, 0, 0}, {32, 0, 0}, {33, 0, 0}, {63, 0, 0},
    {64, 0, 0}, {65, 0, 0}, {127, 0, 0}, {128, 0, 0}, {129, 0, 0}, {255, 0, 0}, {256, 0, 0},
    {257, 0, 0}, {521, 0, 0}, END_OF_SIZES};
static const sizes large_squares[] = {{1025, 0, 0}, {3001, 0, 0}, {4500, 0, 0}, END_OF_SIZES};
static const sizes rectangles[] = {
    {0, 5, 0}, {5, 0, 0}, {1, 1, 0}, {1, 37, 0}, {37, 1, 0}, {31, 33, 0}, {32, 64, 0}, {65, 63, 0},
    {128, 32, 0}, {127, 129, 0}, {257, 255, 0}, {256, 256, 0}, {5000, 3, 0}, {3, 5000, 0},
    {3001, 33, 0}, {33, 3001, 0}, {70001, 1, 0}, {1, 70001, 0}, {1700, 1301, 0}, END_OF_SIZES};
static const sizes products[] = {
    {0, 3, 2}, {3, 0, 2}, {5, 7, 0}, {1, 1, 1}, {1, 67, 13}, {67, 1, 13}, {31, 33, 32},
    {32, 32, 31}, {64, 64, 64}, {63, 65, 33}, {129, 127, 17}, {128, 128, 65}, {255, 257, 7},
    {257, 64, 129}, {5000, 3, 3}, {3, 5000, 3}, {3, 2, 5000}, {32, 32, 3001}, {128, 128, 4099},
    {1700, 1667, 32}, {1664, 1792, 64}, {1701, 1699, 300}, END_OF_SIZES};
static const sizes updates[] = {
    {0, 0, 3}, {5, 0, 0}, {1, 0, 1}, {2, 0, 5}, {31, 0, 33}, {32, 0, 32}, {33, 0, 1}, {63, 0, 17},
    {64, 0, 64}, {65, 0, 31}, {127, 0, 8}, {128, 0, 32}, {129, 0, 65}, {255, 0, 3}, {256, 0, 16},
    {257, 0, 33}, {3, 0, 5000}, {1700, 0, 32}, {1792, 0, 64}, {1699, 0, 300}, END_OF_SIZES};
static const sizes trapezoids[] = {
    {2, 1, 3}, {5, 3, 0}, {33, 32, 32}, {65, 1, 7}, {129, 32, 32}, {130, 65, 17}, {257, 129, 64},
    {3001, 32, 32}, {1700, 256, 300}, END_OF_SIZES};
static const sizes band_updates[] = {
    {96, 0, 32}, {97, 0, 64}, {257, 0, 32}, {256, 0, 64}, {1665, 0, 32}, {1664, 0, 64},
    END_OF_SIZES};
/* A has order m, and B has n columns; k repeats m. */
static const sizes symmetric_products[] = {
    {0, 3, 0}, {3, 0, 3}, {1, 1, 1}, {2, 32, 2}, {31, 32, 31}, {32, 33, 32}, {33, 32, 33},
    {63, 7, 63}, {64, 32, 64}, {65, 100, 65}, {127, 32, 127}, {128, 64, 128}, {129, 32, 129},
    {255, 1, 255}, {256, 32, 256}, {257, 32, 257}, {1025, 70, 1025}, {1280, 32, 1280},
    {3001, 32, 3001}, END_OF_SIZES};
/* L has order m, and B holds n vectors; k repeats m, as the length of the sums. */
static const sizes triangles[] = {
    {0, 3, 0}, {3, 0, 3}, {1, 1, 1}, {2, 37, 2}, {31, 33, 31}, {32, 64, 32}, {33, 1, 33},
    {63, 65, 63}, {64, 129, 64}, {65, 31, 65}, {127, 7, 127}, {128, 32, 128}, {129, 67, 129},
    {255, 3, 255}, {256, 17, 256}, {257, 33, 257}, {3, 5000, 3}, {32, 1700, 32}, {64, 1701, 64},
    {300, 1699, 300}, {1700, 300, 1700}, END_OF_SIZES};
/* clang-format on */

/* Variants are listed so that each of their letters is one bit. */
static bool bit(const trial *t, int index) {
    return t->variant >> index & 1;
}

static void axpby(trial *t) {
    const bool in_place = bit(t, 0);
    operand *b = in_place ? updated(t, FULL, t->m, t->n) : accumulated(t, FULL, t->m, t->n);
    operand *a = in_place ? b : input(t, FULL, t->m, t->n);
    t->tolerance = 2;
    RUN(t, egp_axpby(t->ctx, t->alpha, VIEW(a), t->beta, VIEW(b)));
}

static void adjoint(trial *t) {
    operand *a = input(t, FULL, t->m, t->n);
    operand *b = output(t, FULL, t->n, t->m);
    RUN(t, egp_adjoint(t->ctx, VIEW(a), VIEW(b)));
}

static void clear_upper(trial *t) {
    operand *a = updated(t, FULL, t->m, t->n);
    for (int64_t j = 0; j < t->n; j++) {
        poison(egp_block(a->before, 0, j, smaller(j + 1, t->m), 1));
    }
    RUN(t, egp_clear_upper(t->ctx, 4 * t->beta, VIEW(a)));
}

static void mirror(trial *t) {
    const egp_triangle triangle = bit(t, 0);
    const operand_part part = triangle == EGP_UPPER ? UPPER : LOWER;
    const bool in_place = bit(t, 1);
    operand *a = new_operand(t, in_place ? UPDATED : INPUT, part, t->type, t->m, t->m);
    operand *c = in_place ? a : output(t, FULL, t->m, t->m);
    c->written = FULL;
    RUN(t, egp_mirror(t->ctx, triangle, t->alpha, VIEW(a), VIEW(c)));
}

static void column_max(trial *t) {
    const egp_triangle triangle = bit(t, 0);
    operand *a = input(t, triangle == EGP_UPPER ? UPPER : LOWER, t->m, t->m);
    operand *max = new_operand(t, OUTPUT, FULL, EGP_F64, t->m, 1);
    /* Those that land in the other triangle must go unseen. */
    for (int64_t count = 0; count < t->m / 4; count++) {
        const int64_t i = pick(t->m);
        const int64_t j = pick(t->m);
        const egp_view entry = parts(egp_block(a->before, i, j, 1, 1));
        put(entry, pick(entry.rows), 0, count % 2 ? NAN : -INFINITY);
    }
    RUN(t, egp_column_max(t->ctx, triangle, VIEW(a), VIEW(max)));
}

static void apply_phase(trial *t) {
    operand *phase = input(t, FULL, t->m, 1);
    operand *z = new_operand(t, INPUT, FULL, egp_real_type(t->type), t->m, t->n);
    operand *x = output(t, FULL, t->m, t->n);
    RUN(t, egp_apply_phase(t->ctx, VIEW(phase), VIEW(z), VIEW(x)));
}

/* A, such that op(A) is m × n. */
static operand *factor(trial *t, egp_trans trans, int64_t m, int64_t n) {
    return trans == EGP_PLAIN ? input(t, FULL, m, n) : input(t, FULL, n, m);
}

static void gemv(trial *t) {
    const egp_trans trans = bit(t, 0);
    operand *a = factor(t, trans, t->m, t->n);
    operand *x = input(t, FULL, t->n, 1);
    operand *y = accumulated(t, FULL, t->m, 1);
    allow_sums(t, t->n);
    RUN(t, egp_gemv(t->ctx, trans, t->alpha, VIEW(a), VIEW(x), t->beta, VIEW(y)));
}

static void symv(trial *t) {
    operand *a = input(t, LOWER, t->m, t->m);
    operand *x = input(t, FULL, t->m, 1);
    operand *y = accumulated(t, FULL, t->m, 1);
    allow_sums(t, t->m);
    RUN(t, egp_symv(t->ctx, t->alpha, VIEW(a), VIEW(x), t->beta, VIEW(y)));
}

static void gemm(trial *t) {
    const egp_trans trans_a = bit(t, 0);
    const egp_trans trans_b = bit(t, 1);
    operand *a = factor(t, trans_a, t->m, t->k);
    operand *b = factor(t, trans_b, t->k, t->n);
    operand *c = accumulated(t, FULL, t->m, t->n);
    allow_sums(t, t->k);
    RUN(t, egp_gemm(t->ctx, trans_a, trans_b, t->alpha, VIEW(a), VIEW(b), t->beta, VIEW(c)));
}

static void symm(trial *t) {
    operand *a = input(t, LOWER, t->m, t->m);
    operand *b = input(t, FULL, t->m, t->n);
    operand *c = accumulated(t, FULL, t->m, t->n);
    allow_sums(t, t->m);
    RUN(t, egp_symm(t->ctx, t->alpha, VIEW(a), VIEW(b), t->beta, VIEW(c)));
}

/* A symmetric matrix, or its first n columns. */
static operand *trapezoid(trial *t) {
    return accumulated(t, LOWER, t->m, t->n > 0 ? t->n : t->m);
}

static void syrk(trial *t) {
    operand *a = input(t, FULL, t->m, t->k);
    operand *c = trapezoid(t);
    /* The diagonal's terms are all positive, so its partial sums grow as k rather than √k. */
    allow_sums(t, t->k + (int64_t)pow((double)t->k, 1.5) / 8);
    RUN(t, egp_syrk(t->ctx, t->alpha, VIEW(a), t->beta, VIEW(c)));
}

static void syr2k(trial *t) {
    operand *a = input(t, FULL, t->m, t->k);
    operand *b = input(t, FULL, t->m, t->k);
    operand *c = trapezoid(t);
    allow_sums(t, 2 * t->k);
    RUN(t, egp_syr2k(t->ctx, t->alpha, VIEW(a), VIEW(b), t->beta, VIEW(c)));
}

static void triangular(trial *t, typeof(egp_trsm) *call) {
    const egp_side side = bit(t, 0);
    operand *l = input(t, FACTOR, t->m, t->m);
    operand *b = side == EGP_LEFT ? updated(t, FULL, t->m, t->n) : updated(t, FULL, t->n, t->m);
    allow_sums(t, t->m);
    RUN(t, call(t->ctx, side, bit(t, 1), VIEW(l), VIEW(b)));
}

static void trsm(trial *t) {
    triangular(t, egp_trsm);
}

static void trmm(trial *t) {
    triangular(t, egp_trmm);
}

void add_blas_cases(void) {
    static const operator_test tests[] = {
        {TEST(axpby, rectangles), .variants = {"apart", "in-place"}},
        {TEST(adjoint, rectangles)},
        {TEST(clear_upper, rectangles), .types = ~0U},
        {TEST(mirror, squares), .variants = {"lower", "upper", "lower-in-place", "upper-in-place"}},
        {TEST(column_max, squares), .variants = {"lower", "upper"}},
        {TEST(apply_phase, rectangles)},
        {TEST(gemv, rectangles), .variants = {"N", "C"}},
        {TEST(symv, squares)},
        {TEST(symv, large_squares)},
        {TEST(gemm, products), .variants = {"NN", "CN", "NC", "CC"}},
        {TEST(symm, symmetric_products)},
        {TEST(syrk, updates)},
        {TEST(syrk, trapezoids)},
        {TEST(syr2k, updates)},
        {TEST(syr2k, trapezoids)},
        {TEST(syr2k, band_updates), .as_update = true},
        {TEST(trsm, triangles), .variants = {"LN", "RN", "LC", "RC"}},
        {TEST(trmm, triangles), .variants = {"LN", "RN", "LC", "RC"}},
    };
    add_operator_tests(tests, COUNT(tests));
}
