/* The divide-and-conquer operators. Eigenvectors are not unique, so each node is judged by its
 * residual and orthogonality. Sizes are {n, 1, width}. */
#include "check/trial.h"

#include "accuracy.h"

/* clang-format off */
static const sizes leaves[] = {
    {1, 1, 1}, {2, 1, 2}, {5, 1, 1}, {7, 1, 3}, {31, 1, 31}, {32, 1, 32}, {33, 1, 32}, {67, 1, 16},
    {257, 1, 32}, END_OF_SIZES};
static const sizes pairs[] = {
    {2, 1, 1}, {3, 1, 2}, {9, 1, 1}, {23, 1, 5}, {33, 1, 32}, {64, 1, 32}, {150, 1, 33},
    {257, 1, 128}, {511, 1, 256}, {1300, 1, 700}, END_OF_SIZES};
/* clang-format on */

enum { RANDOM, REPEATED, CLUSTERED, GRADED, SPARSE, UNCOUPLED };
#define KINDS "random", "repeated", "clustered", "graded", "sparse", "uncoupled"

static double *values(egp_view vector) {
    return vector.data;
}

static operand *doubles(trial *t, operand_role role, int64_t cols) {
    return new_operand(t, role, FULL, EGP_F64, t->m, cols);
}

/* A, on the host in double, has the ascending eigenvalues w and the eigenvectors Q. */
static void expect_decomposed(egp_view a, const double *w, egp_view q, int64_t start) {
    const int64_t n = a.rows;
    const egp_view vectors = zeros(EGP_F64, n, n);
    const egp_view residual = zeros(EGP_F64, n, n);
    const egp_view gram = zeros(EGP_F64, n, n);
    for (int64_t j = 0; j < n; j++) {
        EXPECT(j == 0 || w[j - 1] <= w[j], "value %" PRId64 " does not ascend", start + j);
        for (int64_t i = 0; i < n; i++) {
            put(vectors, i, j, get(q, i, j));
            put(residual, i, j, w[j] * get(q, i, j));
        }
        put(gram, j, j, 1);
    }
    EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_PLAIN, 1, a, vectors, -1, residual));
    EXPECT_OK(cpu, egp_gemm(cpu, EGP_ADJOINT, EGP_PLAIN, 1, vectors, vectors, -1, gram));
    /* The whole problem is scaled to about 1, and a node may be judged on that scale. */
    const double norm = fmax(1, fmax(fabs(w[0]), fabs(w[n - 1])));
    const double bound = 10 * sqrt((double)n) * egp_epsilon(q.type);
    for (int64_t j = 0; j < n; j++) {
        EXPECT(column_norm(residual, j) <= bound * norm,
               "pair %" PRId64 " has residual %.2e > %.2e", start + j,
               column_norm(residual, j) / norm, bound);
        for (int64_t i = 0; i < n; i++) {
            EXPECT(largest_part(get(gram, i, j)) <= bound,
                   "vectors %" PRId64 " and %" PRId64 " are %.2e > %.2e from orthonormal",
                   start + i, start + j, largest_part(get(gram, i, j)), bound);
        }
    }
}

/* Ascending in `place`, which runs from 0 up to 1 through a node. */
static double pole(const trial *t, double place) {
    const double jittered = place + 0.4 * uniform() / (double)t->k;
    switch (t->variant) {
    case REPEATED:
        return floor(3 * place) / 4;
    case CLUSTERED:
        return 0.5 + 100 * (double)t->k * egp_epsilon(t->type) * jittered;
    case GRADED:
        return pow(egp_epsilon(t->type), 2 * (1 - jittered));
    default:
        return 2 * jittered - 1;
    }
}

static void solve_leaves(trial *t) {
    const int64_t n = t->m;
    const int64_t width = t->k;
    operand *d = doubles(t, UPDATED, 1);
    operand *e = doubles(t, INPUT, 1);
    operand *q = output(t, FULL, width, n);
    operand *info = info_flag(t, 0);
    double *diagonal = values(d->before);
    double *sub = values(e->before);
    for (int64_t i = 0; i < n; i++) {
        diagonal[i] = pole(t, (double)(i % width) / (double)width);
        sub[i] *= t->variant == GRADED ? diagonal[i] : t->variant == CLUSTERED ? 1e-9 : 1;
        if (i == n - 1 || t->variant == UNCOUPLED || (t->variant == SPARSE && pick(2))) {
            sub[i] = 0;
        }
    }
    t->oracle = nullptr;
    RUN(t, egp_solve_leaves(t->ctx, VIEW(d), VIEW(e), VIEW(q), VIEW(info)));

    EXPECT(get(info->after, 0, 0) == 0, "no convergence");
    for (int64_t start = 0; start < n; start += width) {
        const int64_t size = smaller(width, n - start);
        const egp_view node = zeros(EGP_F64, size, size);
        for (int64_t j = 0; j < size; j++) {
            const int64_t at = start + j;
            const double cut_above = j == 0 && at > 0 ? fabs(sub[at - 1]) : 0;
            put(node, j, j, diagonal[at] - cut_above - (j == size - 1 ? fabs(sub[at]) : 0));
            if (j > 0) {
                put(node, j, j - 1, sub[at - 1]);
                put(node, j - 1, j, sub[at - 1]);
            }
            EXPECT(column_norm(egp_block(q->after, size, at, width - size, 1), 0) == 0,
                   "column %" PRId64 " is not 0 past its node's end", at);
        }
        expect_decomposed(node, values(d->after) + start, egp_block(q->after, 0, start, size, size),
                          start);
    }
}

/* Makes a row of an orthogonal matrix out of a random one. */
static void make_unit_row(const trial *t, egp_view row) {
    double sum = 0;
    for (int64_t j = 0; j < row.cols; j++) {
        if (t->variant == SPARSE && j > 0) {
            put(row, 0, j, get(row, 0, j) * pow(egp_epsilon(t->type), (double)pick(6) / 4));
        }
        sum += pow(creal(get(row, 0, j)), 2);
    }
    for (int64_t j = 0; j < row.cols; j++) {
        put(row, 0, j, get(row, 0, j) / sqrt(sum));
    }
}

/* The pair in the basis of its old eigenvectors: diag(d) + |e| z zᵀ, where z is the first node's
 * bottom row followed by sign(e) times the second's top row. */
static egp_view coupled_pair(const double *d, double e, egp_view top, egp_view bottom,
                             int64_t width) {
    const int64_t size = top.cols;
    const egp_view pair = zeros(EGP_F64, size, size);
    double *z = values(zeros(EGP_F64, size, 1));
    for (int64_t j = 0; j < size; j++) {
        z[j] = creal(j < width ? get(bottom, 0, j) : copysign(1, e) * get(top, 0, j));
    }
    for (int64_t j = 0; j < size; j++) {
        for (int64_t i = 0; i < size; i++) {
            put(pair, i, j, (i == j ? d[j] : 0) + fabs(e) * z[i] * z[j]);
        }
    }
    return pair;
}

/* The vectors are asked for in two pieces, cut at an arbitrary column. */
static egp_status merge_level(egp_context *ctx, int64_t width, egp_view d, egp_view e, egp_view top,
                              egp_view bottom, egp_view work, egp_view u, egp_view info) {
    const int64_t cut = u.cols / 3;
    egp_status status = egp_deflate(ctx, width, d, e, top, bottom, work, info);
    status = status ? status : egp_secular(ctx, width, work, d, info);
    status =
        status ? status : egp_merge_vectors(ctx, width, work, 0, egp_block(u, 0, 0, u.rows, cut));
    return status ? status
                  : egp_merge_vectors(ctx, width, work, cut,
                                      egp_block(u, 0, cut, u.rows, u.cols - cut));
}

static void merge(trial *t) {
    const int64_t n = t->m;
    const int64_t width = t->k;
    operand *d = doubles(t, UPDATED, 1);
    operand *e = doubles(t, INPUT, 1);
    operand *top = input(t, FULL, 1, n);
    operand *bottom = input(t, FULL, 1, n);
    operand *work = doubles(t, OUTPUT, EGP_MERGE_COLUMNS);
    operand *u = output(t, FULL, smaller(2 * width, n), n);
    operand *info = info_flag(t, 0);
    for (int64_t i = 0; i < n; i++) {
        values(d->before)[i] = pole(t, (double)(i % width) / (double)width);
        if (i == n - 1 || t->variant == UNCOUPLED) {
            values(e->before)[i] = 0;
        }
        if (i % width == 0) {
            make_unit_row(t, egp_block(top->before, 0, i, 1, smaller(width, n - i)));
            make_unit_row(t, egp_block(bottom->before, 0, i, 1, smaller(width, n - i)));
        }
    }
    t->oracle = nullptr;
    RUN(t, merge_level(t->ctx, width, VIEW(d), VIEW(e), VIEW(top), VIEW(bottom),
                       named(work, "merge"), VIEW(u), VIEW(info)));

    EXPECT(get(info->after, 0, 0) == 0, "no convergence");
    for (int64_t start = 0; start < n; start += 2 * width) {
        const int64_t size = smaller(2 * width, n - start);
        const egp_view pair = coupled_pair(values(d->before) + start,
                                           values(e->before)[start + smaller(width, size) - 1],
                                           egp_block(top->before, 0, start, 1, size),
                                           egp_block(bottom->before, 0, start, 1, size), width);
        expect_decomposed(pair, values(d->after) + start, egp_block(u->after, 0, start, size, size),
                          start);
        const int64_t past = u->after.rows - size;
        EXPECT(same_bits(egp_block(u->before, size, start, past, size),
                         egp_block(u->after, size, start, past, size)),
               "rows past the short pair's end were written");
    }
}

/* Equal entries make minors vanish, and weak couplings make them shrink fastest. */
static void tridiagonal_values(trial *t) {
    enum { CONSTANT = 1, WEAK, WILKINSON, SPLIT };
    const int64_t n = t->m;
    operand *d = doubles(t, UPDATED, 1);
    operand *e = doubles(t, INPUT, 1);
    const egp_view whole = zeros(EGP_F64, n, n), wanted = zeros(EGP_F64, n, 1);
    for (int64_t i = 0; i < n; i++) {
        double *diagonal = values(d->before) + i, *sub = values(e->before) + i;
        if (t->variant != RANDOM) {
            *diagonal = t->variant == WILKINSON ? fabs((double)(2 * i - n + 1)) / 2 : 2;
            *sub = t->variant == WEAK ? 4e-8 : t->variant == SPLIT && i % 3 == 0 ? 0 : -1;
        }
        put(whole, i, i, *diagonal);
        if (i + 1 < n) {
            put(whole, i + 1, i, *sub);
        }
    }
    t->oracle = nullptr;
    RUN(t, egp_tridiagonal_values(t->ctx, egp_epsilon(t->type), VIEW(d), VIEW(e)));
    if (t->declined) {
        return;
    }
    EXPECT(oracle_solve(EGP_AX_LBX, false, whole, egp_none(), wanted), "the oracle failed");
    const double *got = values(d->after), *w = values(wanted);
    const double norm = fmax(fabs(w[0]), fabs(w[n - 1]));
    for (int64_t i = 0; i < n; i++) {
        EXPECT(i == 0 || got[i - 1] <= got[i], "value %" PRId64 " does not ascend", i);
        expect_element(d, i, 0, w[i], accuracy_bound(t->type, n) * norm);
    }
    /* The built-in bisection does better than the contract, where a value is exact. */
    if (t->variant == CONSTANT && n % 2 == 1 && !egp_replaced_operators(tested)) {
        expect_element(d, n / 2, 0, 2, 0);
    }
}

void add_merge_cases(void) {
    static const operator_test tests[] = {
        {TEST(solve_leaves, leaves), .variants = {KINDS}, .types = REAL_TYPES, .unbatched = true},
        {TEST(tridiagonal_values, leaves),
         .variants = {"random", "constant", "weak", "wilkinson", "split"}, .types = REAL_TYPES,
         .unbatched = true},
        {TEST(merge, pairs), .operators = MERGE_OPERATORS, .variants = {KINDS}, .types = REAL_TYPES,
         .unbatched = true},
    };
    add_operator_tests(tests, COUNT(tests));
}
