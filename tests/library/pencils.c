#include "pencils.h"

#include <stdlib.h>

/* ---- Transformations ---- */

egp_view product(egp_trans trans, egp_view a, egp_view b) {
    const egp_view c = case_matrix(cpu, a.type, trans == EGP_PLAIN ? a.rows : a.cols, b.cols);
    EXPECT_OK(cpu, egp_gemm(cpu, trans, EGP_PLAIN, 1, a, b, 0, c));
    return c;
}

egp_view congruent(egp_view a, egp_view u) {
    EXPECT_OK(cpu, egp_mirror(cpu, EGP_LOWER, 1, a, a));
    return product(EGP_ADJOINT, u, product(EGP_PLAIN, a, u));
}

problem transformed(problem p, egp_view u) {
    p.a = congruent(p.a, u);
    p.b = congruent(p.b, u);
    return p;
}

problem rounded(problem p, egp_type type) {
    p.a = in_type(p.a, type);
    p.b = in_type(p.b, type);
    return p;
}

egp_view random_unitary(egp_type type, int64_t n) {
    const egp_view q = random_problem(type, n, STANDARD).a, w = case_matrix(cpu, EGP_F64, n, 1);
    EXPECT_OK(cpu, egp_eig(cpu, q, egp_none(), w, q, nullptr, nullptr));
    return q;
}

egp_view mixing(egp_type type, int64_t n, int64_t apart) {
    const egp_view u = falling_diagonal(type, n, 1), shuffled = case_matrix(cpu, type, n, n);
    EXPECT_OK(cpu, egp_transfer(cpu, random_unitary(type, n - apart),
                                egp_block(u, apart, apart, n - apart, n - apart)));
    for (int64_t j = 0; j < n; j++) {
        const egp_view drawn = egp_block(u, 0, j + pick(n - j), n, 1);
        EXPECT_OK(cpu, egp_transfer(cpu, drawn, egp_block(shuffled, 0, j, n, 1)));
        EXPECT_OK(cpu, egp_axpby(cpu, 1, egp_block(u, 0, j, n, 1), 0, drawn));
    }
    return shuffled;
}

/* From 0 to 1 as i goes from 0 to n − 1. */
static double share(int64_t i, int64_t n) {
    return (double)i / (double)larger(n - 1, 1);
}

egp_view falling_diagonal(egp_type type, int64_t n, double least) {
    const egp_view d = zeros(type, n, n);
    for (int64_t i = 0; i < n; i++) {
        put(d, i, i, pow(least, share(i, n)));
    }
    return d;
}

void grade(egp_view a, double least, bool rising) {
    const int64_t n = a.rows;
    for (int64_t i = 0; i < n; i++) {
        const double factor = pow(least, share(rising ? n - 1 - i : i, n));
        scale_matrix(egp_block(a, i, 0, 1, i + 1), factor);
        scale_matrix(egp_block(a, i, i, n - i, 1), factor);
    }
}

void rotate(egp_view a) {
    enum { MOST_REFLECTORS = 24 };
    const egp_view v = case_matrix(cpu, a.type, a.rows, 1);
    const egp_view y = case_matrix(cpu, a.type, a.rows, 1);
    for (int64_t count = pick(smaller(a.rows, MOST_REFLECTORS)); count >= 0; count--) {
        fill_random(v, 1);
        const double factor = -2 / pow(column_norm(v, 0), 2);
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_PLAIN, 1, a, v, 0, y));
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_ADJOINT, factor, y, v, 1, a));
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_ADJOINT, EGP_PLAIN, 1, a, v, 0, y));
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_ADJOINT, factor, v, y, 1, a));
    }
}

void keep_spectrum(problem *p) {
    const egp_view l = copy_to(cpu, p->b);
    const bool first_type = p->type == EGP_AX_LBX;
    typeof(egp_trmm) *undo = first_type ? egp_trmm : egp_trsm;
    EXPECT_OK(cpu, egp_cholesky(cpu, l, nullptr));
    EXPECT_OK(cpu, undo(cpu, EGP_LEFT, first_type ? EGP_PLAIN : EGP_ADJOINT, l, p->a));
    EXPECT_OK(cpu, undo(cpu, EGP_RIGHT, first_type ? EGP_ADJOINT : EGP_PLAIN, l, p->a));
}

/* ---- The kinds of A ---- */

const char *const matrix_names[MATRIX_KINDS] = {"clustered",
                                                "graded",
                                                "repeated",
                                                "low-rank",
                                                "paired",
                                                "one-cluster",
                                                "evenly-spaced",
                                                "random",
                                                "falling",
                                                "rising",
                                                "gram",
                                                "ones",
                                                "zero",
                                                "identity",
                                                "few-nonzeros",
                                                "tridiagonal",
                                                "banded",
                                                "arrow",
                                                "constant",
                                                "laplacian",
                                                "glued-wilkinson",
                                                "nearly-diagonal",
                                                "block-diagonal"};

/* `tiny` is the same for all of a matrix, and lies between ε and √ε. */
static double eigenvalue(matrix_kind kind, int64_t i, int64_t n, double tiny) {
    switch (kind) {
    case CLUSTERED:
        return (double)(i % 3 - 1) + tiny * uniform();
    case GRADED:
        return copysign(pow(tiny, 2 * share(i, n)), uniform());
    case REPEATED:
        return (double)pick(3);
    case LOW_RANK:
        return i < 3 ? uniform() : 0;
    case PAIRED:
        return floor((double)i / 2) + tiny * uniform();
    case ONE_CLUSTER:
        return 1 + tiny * share(i, n);
    default:
        return (double)(i + 1);
    }
}

/* For i >= j. */
static double complex entry(matrix_kind kind, int64_t i, int64_t j, int64_t n, double tiny,
                            double complex random) {
    enum { WILKINSON = 21, BLOCK = 7 };
    switch (kind) {
    case ONES:
        return i == 0 ? 1e-5 : j == n - 1 ? 1e5 : 1;
    case ZERO:
        return 0;
    case IDENTITY:
        return i == j;
    case FEW_NONZEROS:
        return i == j && i % 17 == 5 ? random : 0;
    case TRIDIAGONAL:
        return i - j <= 1 ? random : 0;
    case BANDED:
        return i - j <= 3 ? random : 0;
    case ARROW:
        return i == j || i == n - 1 ? random : 0;
    case CONSTANT:
        return 1;
    case LAPLACIAN:
        return i == j ? 2 : -(i - j == 1);
    case GLUED_WILKINSON:
        return i == j          ? fabs((double)(i % WILKINSON) - (WILKINSON - 1) / 2.0)
               : i - j > 1     ? 0
               : i % WILKINSON ? 1
                               : tiny;
    case NEARLY_DIAGONAL:
        return i == j ? (double)(i % 5) : tiny * random;
    case BLOCK_DIAGONAL:
        return i / BLOCK == j / BLOCK ? random : 0;
    default:
        return random;
    }
}

/* G Gᴴ, where G has 8 columns and every third row zero. */
static void fill_gram(egp_view a) {
    const egp_view g = case_matrix(cpu, a.type, a.rows, 8);
    fill_random(g, 1);
    for (int64_t i = 0; i < a.rows; i += 3) {
        scale_matrix(egp_block(g, i, 0, 1, g.cols), 0);
    }
    EXPECT_OK(cpu, egp_syrk(cpu, 1, g, 0, a));
}

egp_view hard_matrix(matrix_kind kind, egp_type type, int64_t n) {
    const double tiny = pow(egp_epsilon(type), 0.75 + uniform() / 4);
    if (kind < RANDOM) {
        const egp_view a = zeros(double_type(type), n, n);
        for (int64_t i = 0; i < n; i++) {
            put(a, i, i, eigenvalue(kind, i, n, tiny));
        }
        rotate(a);
        return a;
    }
    const egp_view a = random_problem(double_type(type), n, STANDARD).a;
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = j; i < n; i++) {
            put(a, i, j, entry(kind, i, j, n, tiny, get(a, i, j)));
        }
    }
    if (kind == FALLING || kind == RISING) {
        grade(a, is_single(type) ? 1e-18 : 1e-150, kind == RISING);
    } else if (kind == GRAM) {
        fill_gram(a);
    }
    return a;
}

/* ---- A singular B ---- */

problem padded(problem inner, int64_t n) {
    const int64_t rank = inner.a.rows;
    const problem p = {.a = zeros(inner.a.type, n, n),
                       .b = zeros(inner.a.type, n, n),
                       .type = inner.type,
                       .spectrum = spectrum_of(&inner),
                       .beyond_lapack = true};
    EXPECT_OK(cpu, egp_transfer(cpu, inner.a, egp_block(p.a, n - rank, n - rank, rank, rank)));
    EXPECT_OK(cpu, egp_transfer(cpu, inner.b, egp_block(p.b, n - rank, n - rank, rank, rank)));
    return p;
}

problem with_massless_part(problem p, bool indefinite) {
    const int64_t n = p.a.rows, rank = p.spectrum.rows;
    const egp_view shear = falling_diagonal(p.a.type, n, 1);
    fill_random(egp_block(shear, 0, n - rank, n - rank, rank), 1 / sqrt((double)n));
    for (int64_t i = 0; i < n - rank; i++) {
        put(p.a, i, i, (indefinite && i % 2 ? -1 : 1) * (1.5 + uniform() / 2));
    }
    return transformed(p, shear);
}

void make_invertible(egp_view b, egp_view null_rows) {
    const egp_view projector = in_type(product(EGP_ADJOINT, null_rows, null_rows), b.type);
    EXPECT_OK(cpu, egp_axpby(cpu, largest_entry(b), projector, 1, b));
}

/* ---- Eigenvalues beyond double precision's reach ---- */

typedef long double complex precise;

/* The Hermitian matrix, by rows. */
static precise *widened(egp_view a) {
    const int64_t n = a.rows;
    precise *rows = malloc((size_t)(n * n) * sizeof *rows);
    EXPECT(rows, "out of memory");
    release_after_case(free, rows);
    for (int64_t i = 0; i < n * n; i++) {
        rows[i] = hermitian_element(a, EGP_LOWER, i / n, i % n);
    }
    return rows;
}

/* Σ x(k) conj(y(k)), without the C library's slow care for infinities. */
static precise dot(const precise *x, const precise *y, int64_t count) {
    long double re = 0, im = 0;
    for (int64_t k = 0; k < count; k++) {
        re += creall(x[k]) * creall(y[k]) + cimagl(x[k]) * cimagl(y[k]);
        im += cimagl(x[k]) * creall(y[k]) - creall(x[k]) * cimagl(y[k]);
    }
    return __builtin_complex(re, im);
}

static void adjoin(precise *a, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j <= i; j++) {
            const precise below = a[i * n + j];
            a[i * n + j] = conjl(a[j * n + i]);
            a[j * n + i] = conjl(below);
        }
    }
}

/* x = x L⁻ᴴ, for the first `count` entries of a row. */
static void solve_row(precise *x, const precise *l, int64_t n, int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        x[j] = (x[j] - dot(x, l + j * n, j)) / creall(l[j * n + j]);
    }
}

/* x = x Uᴴ */
static void multiply_row(precise *x, const precise *u, int64_t n) {
    for (int64_t j = 0; j < n; j++) {
        x[j] = dot(x + j, u + j * n + j, n - j);
    }
}

egp_view precise_spectrum(const problem *p) {
    const int64_t n = p->a.rows;
    precise *c = widened(p->a), *factor = widened(p->b);
    for (precise *row = factor, *pivot = factor; row < factor + n * n; row += n, pivot += n + 1) {
        solve_row(row, factor, n, pivot - row);
        *pivot = sqrtl(creall(*pivot - dot(row, row, pivot - row)));
    }
    if (p->type != EGP_AX_LBX) {
        adjoin(factor, n);
    }
    for (int side = 0; side < 2; side++) {
        for (precise *row = c; row < c + n * n; row += n) {
            if (p->type == EGP_AX_LBX) {
                solve_row(row, factor, n, n);
            } else {
                multiply_row(row, factor, n);
            }
        }
        adjoin(c, n);
    }
    problem standard = {.a = case_matrix(cpu, double_type(p->a.type), n, n)};
    for (int64_t i = 0; i < n * n; i++) {
        put(standard.a, i / n, i % n, (double complex)c[i]);
    }
    return spectrum_of(&standard);
}
