/* Small pencils, whole and unblocked, with one in each lane of the vectors. Matrices are only ever
 * multiplied from the right, so the eigenvectors are formed as the rows of Y = Xᴴ. Nothing is
 * scaled on the way in or out: a pencil that would need it is left to the core. */
#include "ql.h"

/* ---- One scalar of each pencil ---- */

enum { RE = 0, IM = PARTS - 1, PENCILS = REALS, MOST = LARGEST_IN_LANES };

typedef struct number {
    vec part[PARTS];
} number;

static_assert((3 * sizeof(number) + sizeof(vec)) * MOST * (MOST | 1) <= THREAD_BYTES, "no room");

INLINE number scaled(vec factor, number x) {
    UNROLLED for (int p = 0; p < PARTS; p++) {
        x.part[p] *= factor;
    }
    return x;
}

INLINE number conjugated(number x) {
    x.part[IM] = IS_COMPLEX ? -x.part[IM] : x.part[IM];
    return x;
}

/* sum + x y */
INLINE number plus_product(number sum, number x, number y) {
    sum.part[RE] += x.part[RE] * y.part[RE];
    if (IS_COMPLEX) {
        sum.part[IM] += x.part[RE] * y.part[IM];
        sum.part[RE] -= x.part[IM] * y.part[IM];
        sum.part[IM] += x.part[IM] * y.part[RE];
    }
    return sum;
}

INLINE vec inverse_or_zero(ivec wanted, vec x) {
    return choose(wanted, ONE, ZERO) / choose(wanted, x, ONE);
}

INLINE vec modulus2(number x) {
    return plus_product((number){}, x, conjugated(x)).part[RE];
}

/* ---- Matrices ---- */

typedef struct group {
    int64_t n, ld, first, count; /* the pencils from `first` */
    int shift;                   /* each has 2^shift lanes, which share out its eigenvectors */
    number *c, *l, *y;
    vec *z;
    span wanted[PENCILS];
    vec inverse[MOST]; /* of L's diagonal */
    vec d[MOST], e[MOST], tau[MOST];
    number phase[MOST];
} group;

#define EL(matrix, i, j) (g->matrix[(i) + (j) * g->ld])

INLINE void combine_some(int width, int64_t count, const number *a, int64_t ld, const number *x,
                         vec before, vec after, number *y) {
    number sums[4];
    UNROLLED for (int i = 0; i < width; i++) {
        sums[i] = scaled(before, y[i]);
    }
    for (int64_t k = 0; k < count; k++) {
        UNROLLED for (int i = 0; i < width; i++) {
            sums[i] = plus_product(sums[i], x[k], a[i + k * ld]);
        }
    }
    UNROLLED for (int i = 0; i < width; i++) {
        y[i] = scaled(after, sums[i]);
    }
}

/* y = after (before y + A x), where A has `count` columns. */
[[gnu::noinline]] static void combine(int64_t rows, int64_t count, const number *a, int64_t ld,
                                      const number *x, vec before, vec after, number *y) {
    int64_t i = 0;
    for (; i + 4 <= rows; i += 4) {
        combine_some(4, count, a + i, ld, x, before, after, y + i);
    }
    for (; i < rows; i++) {
        combine_some(1, count, a + i, ld, x, before, after, y + i);
    }
}

/* M = M op(L)⁻¹ or M op(L), in that many rows. With `rows` = 0, M and the result are upper
 * triangular. */
[[gnu::noinline]] static void triangular(const group *g, bool solve, egp_trans trans, int64_t rows,
                                         number *m) {
    const int64_t n = g->n;
    const bool earlier = trans == EGP_ADJOINT;
    number row[MOST];
    for (int64_t step = 0; step < n; step++) {
        const int64_t j = solve == earlier ? step : n - 1 - step;
        for (int64_t k = 0; earlier && k < j; k++) {
            row[k] = conjugated(EL(l, j, k));
        }
        combine(rows ? rows : j + 1, earlier ? j : n - 1 - j, earlier ? m : m + (j + 1) * g->ld,
                g->ld, earlier ? row : &EL(l, j + 1, j), solve ? -ONE : EL(l, j, j).part[RE],
                solve ? -g->inverse[j] : ONE, m + j * g->ld);
    }
}

/* Spare lanes repeat the last pencil. Only the lower triangle of `to` is written. */
[[gnu::noinline]] static void load_lower(const group *g, egp_triangle triangle, egp_view a,
                                         number *to) {
    const bool lower = triangle == EGP_LOWER;
    const int64_t n = g->n, down = lower ? 1 : a.ld, across = lower ? a.ld : 1;
    int64_t offsets[PENCILS];
    UNROLLED for (int lane = 0; lane < PENCILS; lane++) {
        offsets[lane] = (g->first + at_most(lane >> g->shift, g->count - 1)) * a.stride * PARTS;
    }
    const bool alike = offsets[0] == offsets[PENCILS - 1];
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = j; i < n; i++) {
            const real *from = (const real *)((scalar *)a.data + i * down + j * across);
            number x;
            UNROLLED for (int p = 0; p < PARTS; p++) {
                vec part = from[p + offsets[0]] - ZERO;
                if (!alike) {
                    UNROLLED for (int lane = 1; lane < PENCILS; lane++) {
                        part[lane] = from[p + offsets[lane]];
                    }
                }
                x.part[p] = part;
            }
            to[i + j * g->ld] = i == j ? (number){{x.part[RE]}} : lower ? x : conjugated(x);
        }
    }
}

/* Whether 2^−bound < x < 2^bound, where bound is that share of the largest exponent. */
INLINE ivec is_moderate(vec x, int share) {
    const real most = (real)ldexp(1, (sizeof(real) == 8 ? DBL_MAX_EXP : FLT_MAX_EXP) / share);
    return (1 / most < x) & (x < most);
}

/* ---- B = L Lᴴ ---- */

/* Σ λ and Σ λ² of a definite matrix. Their ratio is below the largest λ, by less than √n. */
typedef struct moments {
    vec first, second;
} moments;

/* Adds a column of one triangle. */
INLINE void add_moments(moments *m, vec diagonal, int64_t count, const number *others) {
    vec sum = ZERO;
    for (int64_t i = 0; i < count; i++) {
        sum += modulus2(others[i]);
    }
    m->first += diagonal;
    m->second += diagonal * diagonal + 2 * sum;
}

static void invert_pivots(group *g) {
    for (int64_t j = 0; j < g->n; j++) {
        g->inverse[j] = 1 / EL(l, j, j).part[RE];
    }
}

/* Returns an estimate of the condition, which is not finite if B is indefinite or out of range. */
static vec factor(group *g) {
    const int64_t n = g->n;
    moments b = {}, inverse = {};
    number row[MOST];
    for (int64_t j = 0; j < n; j++) {
        add_moments(&b, EL(l, j, j).part[RE], n - 1 - j, &EL(l, j + 1, j));
        for (int64_t k = 0; k < j; k++) {
            row[k] = conjugated(EL(l, j, k));
        }
        combine(n - j, j, &EL(l, j, 0), g->ld, row, -ONE, -ONE, &EL(l, j, j));
        EL(l, j, j) = (number){{roots(EL(l, j, j).part[RE])}};
        g->inverse[j] = 1 / EL(l, j, j).part[RE];
        for (int64_t i = j + 1; i < n; i++) {
            EL(l, i, j) = scaled(g->inverse[j], EL(l, i, j));
        }
    }
    /* B⁻¹ = Y Yᴴ, with Y = L⁻ᴴ */
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < n; i++) {
            EL(y, i, j) = (number){{i == j ? ONE : ZERO}};
        }
    }
    triangular(g, true, EGP_ADJOINT, 0, g->y);
    for (int64_t j = 0; j < n; j++) {
        for (int64_t k = j; k < n; k++) {
            row[k] = conjugated(EL(y, j, k));
        }
        combine(j + 1, n - j, &EL(y, 0, j), g->ld, row + j, ZERO, ONE, &EL(y, 0, j));
        add_moments(&inverse, EL(y, j, j).part[RE], j, &EL(y, 0, j));
    }
    const vec condition = b.second / b.first * (inverse.second / inverse.first);
    return choose(is_moderate(b.first, 3), condition, ZERO + INFINITY);
}

/* ---- C = L⁻¹ A L⁻ᴴ or Lᴴ A L ---- */

/* As in standard_form.c: two whole triangular operations, and then the symmetric part. */
static void to_standard_form(const group *g, egp_problem problem) {
    const bool solve = problem == EGP_AX_LBX;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t j = 0; j < g->n; j++) {
            for (int64_t i = j; i < g->n; i++) {
                const number below = EL(c, i, j);
                EL(c, i, j) = pass ? conjugated(EL(c, j, i)) : below;
                EL(c, j, i) = conjugated(below);
            }
        }
        triangular(g, solve, solve ? EGP_ADJOINT : EGP_PLAIN, g->n, g->c);
    }
    for (int64_t j = 0; j < g->n; j++) {
        for (int64_t i = j; i < g->n; i++) {
            EL(c, i, j) = plus_product(scaled(ZERO + (real)0.5, EL(c, i, j)),
                                       (number){{ZERO + (real)0.5}}, conjugated(EL(c, j, i)));
        }
    }
}

/* Divides C by a power of two, and returns that; or 0, if C is out of range. */
static vec normalize(const group *g) {
    vec sum = ZERO;
    for (int64_t j = 0; j < g->n; j++) {
        for (int64_t i = j; i < g->n; i++) {
            UNROLLED for (int p = 0; p < PARTS; p++) {
                sum += magnitudes(EL(c, i, j).part[p]);
            }
        }
    }
    const vec power = (vec)((ivec)sum & (ivec)(ZERO + INFINITY)),
              inverse = inverse_or_zero(power > 0, power);
    for (int64_t j = 0; j < g->n; j++) {
        for (int64_t i = j; i < g->n; i++) {
            EL(c, i, j) = scaled(inverse, EL(c, i, j));
        }
    }
    return choose(is_moderate(power, 2), power, ZERO);
}

/* ---- C = Q P T Pᴴ Qᴴ, where Q is a product of I − τ u uᴴ, and the phases P make T real ---- */

static const real tiny_square = REAL_MIN / REAL_EPSILON;

/* x / |x|, or 1 if x is negligible. */
INLINE number phase_of(number x, vec modulus) {
    if (!IS_COMPLEX) {
        return (number){{with_sign(ONE, x.part[RE])}};
    }
    const ivec counts = modulus * modulus > tiny_square;
    x = scaled(inverse_or_zero(counts, modulus), x);
    x.part[RE] = choose(counts, x.part[RE], ONE);
    return x;
}

/* Replaces column j below the diagonal by its u. */
static void make_reflector(group *g, int64_t j) {
    number *u = &EL(c, j + 1, j);
    vec tail = ZERO;
    for (int64_t i = 1; i < g->n - 1 - j; i++) {
        tail += modulus2(u[i]);
    }
    const vec head2 = modulus2(u[0]), head = IS_COMPLEX ? roots(head2) : magnitudes(u[0].part[RE]);
    const ivec reflects = tail > tiny_square;
    const vec norm = choose(reflects, roots(head2 + tail), head);
    number phase = phase_of(u[0], head);
    const vec inverse = inverse_or_zero(reflects, norm + head);
    u[0] = phase;
    for (int64_t i = 1; i < g->n - 1 - j; i++) { /* an exchange must be exact, as in ql.h */
        const vec x = u[i].part[RE];
        u[i] = scaled(inverse, u[i]);
        u[i].part[RE] = choose(magnitudes(x) == norm + head, with_sign(ONE, x), u[i].part[RE]);
    }
    g->tau[j] = choose(reflects, 1 + head * inverse_or_zero(reflects, norm), ZERO);
    g->e[j] = norm;
    /* Newton's step keeps the product on the unit circle. */
    phase = plus_product((number){}, g->phase[j], scaled(choose(reflects, -ONE, ONE), phase));
    g->phase[j + 1] = IS_COMPLEX ? scaled((3 - modulus2(phase)) / 2, phase) : phase;
}

/* H A H = A − u wᴴ − w uᴴ, where w = τ A u − u τ² (uᴴ A u) / 2 */
static void reflect_both_sides(int64_t m, number *restrict a, int64_t ld, const number *restrict u,
                               vec tau) {
    number w[MOST], form = {};
    for (int64_t j = 0; j < m; j++) {
        w[j] = scaled(a[j + j * ld].part[RE], u[j]);
    }
    for (int64_t j = 0; j < m; j++) {
        number sum = w[j];
        for (int64_t i = j + 1; i < m; i++) {
            w[i] = plus_product(w[i], a[i + j * ld], u[j]);
            sum = plus_product(sum, conjugated(a[i + j * ld]), u[i]);
        }
        w[j] = scaled(-tau, sum);
        form = plus_product(form, conjugated(u[j]), w[j]);
    }
    const number half = {{-tau / 2 * form.part[RE]}};
    for (int64_t j = 0; j < m; j++) {
        w[j] = plus_product(w[j], half, u[j]);
    }
    for (int64_t j = 0; j < m; j++) {
        const number uj = conjugated(u[j]), wj = conjugated(w[j]);
        for (int64_t i = j; i < m; i++) {
            a[i + j * ld] = plus_product(plus_product(a[i + j * ld], u[i], wj), w[i], uj);
        }
    }
}

static void tridiagonalize(group *g) {
    const int64_t n = g->n;
    g->phase[0] = (number){{ONE}};
    for (int64_t j = 0; j < n; j++) {
        g->d[j] = EL(c, j, j).part[RE];
        g->e[j] = ZERO;
        if (j + 1 < n) {
            make_reflector(g, j);
        }
        if (j + 2 < n) {
            reflect_both_sides(n - 1 - j, &EL(c, j + 1, j + 1), g->ld, &EL(c, j + 1, j), g->tau[j]);
        }
    }
}

/* ---- Eigenvectors ---- */

/* Where row i of a pencil's Y or Z lies. */
INLINE int64_t lane_of(const group *g, int64_t pencil, int64_t i) {
    return (pencil << g->shift) + (i & ((1 << g->shift) - 1));
}

/* Y = the wanted rows of Zᵀ, in order. */
static void choose_vectors(const group *g, const tridiagonals *t, const ivec *ranks, int64_t rows) {
    for (int64_t j = 0; j < g->n; j++) {
        for (int64_t i = 0; i < rows; i++) {
            EL(y, i, j).part[RE] = ZERO;
        }
    }
    for (int64_t j = 0; j < g->n; j++) {
        for (int64_t k = 0; k < g->count; k++) {
            const int64_t rank = ranks[j][k << g->shift], row = rank - g->wanted[k].first;
            for (int64_t i = 0; row >= 0 && rank < g->wanted[k].end && i < g->n; i++) {
                EL(y, row >> g->shift, i).part[RE][lane_of(g, k, row)] =
                    t->z[(i >> g->shift) + j * t->rows][lane_of(g, k, i)];
            }
        }
    }
}

/* Y = Y Pᴴ Qᴴ, for a real Y. */
static void back_transform(const group *g, int64_t rows) {
    const int64_t n = g->n;
    number product[MOST];
    for (int64_t j = 0; j < n; j++) {
        product[j] = (number){};
        for (int64_t i = 0; i < rows; i++) {
            EL(y, i, j) = scaled(EL(y, i, j).part[RE], conjugated(g->phase[j]));
        }
    }
    for (int64_t j = n - 3; j >= 0; j--) {
        combine(rows, n - 1 - j, &EL(y, 0, j + 1), g->ld, &EL(c, j + 1, j), ZERO, -g->tau[j],
                product);
        for (int64_t k = j + 1; k < n; k++) {
            const number uk = conjugated(EL(c, k, j));
            number *column = &EL(y, 0, k);
            for (int64_t i = 0; i < rows; i++) {
                column[i] = plus_product(column[i], product[i], uk);
            }
        }
    }
}

/* ---- Results. Adding 0 clears the sign of a zero, which the other lanes can change. ---- */

INLINE scalar in_lane(const number *x, int64_t lane, real sign) {
    return from_parts(x->part[RE][lane] + 0, sign * x->part[IM][lane] + 0);
}

static span wanted_in_lane(const group *g, const egp_eig_options *options, int64_t lane) {
    span wanted =
        options->range == EGP_INDEX ? (span){options->first, options->last + 1} : (span){0, g->n};
    for (int64_t j = 0; options->range == EGP_INTERVAL && j < g->n; j++) {
        wanted.first += g->d[j][lane] <= options->low;
        wanted.end -= g->d[j][lane] > options->high;
    }
    return wanted;
}

/* False, with nothing written, if there is no room for an interval's. */
static bool store_pairs(const group *g, const egp_small_pencils *job, const ivec *ranks,
                        int64_t k) {
    const int64_t count = g->wanted[k].end - g->wanted[k].first, lane = k << g->shift;
    if (count > job->w.rows || (job->x.batch && count > job->x.cols)) {
        return false;
    }
    real *w = (real *)job->w.data + (g->first + k) * job->w.stride;
    for (int64_t j = 0; j < g->n; j++) {
        const int64_t row = ranks[j][lane] - g->wanted[k].first;
        if (0 <= row && row < count) {
            w[row] = g->d[j][lane] + 0;
        }
    }
    for (int64_t j = 0; job->x.batch && j < count; j++) {
        scalar *x = &AT(job->x, (g->first + k) * job->x.stride, j);
        for (int64_t i = 0; i < g->n; i++) {
            x[i] = in_lane(&EL(y, j >> g->shift, i), lane_of(g, k, j), -1);
        }
    }
    return true;
}

/* ---- The whole ---- */

/* Returns the lanes that succeed. */
static ivec find_pairs(group *g, const egp_small_pencils *job, ivec *ranks) {
    const egp_problem problem = job->options->problem;
    const bool generalized = job->b.batch || job->l.batch;
    load_lower(g, job->options->triangle, job->a, g->c);
    if (generalized) {
        to_standard_form(g, problem);
    }
    const vec power = normalize(g);
    tridiagonalize(g);
    const tridiagonals t = {g->n,        g->shift, job->x.batch ? spread_rows(g->n, g->shift) : 0,
                            g->d,        g->e,     g->z,
                            REAL_EPSILON};
    const ivec good = ~diagonalize(t) & (power > 0);
    for (int64_t j = 0; j < g->n; j++) {
        ranks[j] = rank_of(&t, j);
    }
    for (int64_t j = 0; j < g->n; j++) {
        g->d[j] *= power;
    }
    int64_t rows = 0;
    for (int64_t k = 0; k < g->count; k++) {
        g->wanted[k] = wanted_in_lane(g, job->options, k << g->shift);
        rows = at_least(rows, spread_rows(g->wanted[k].end - g->wanted[k].first, g->shift));
    }
    if (t.rows > 0 && rows > 0) {
        choose_vectors(g, &t, ranks, rows);
        back_transform(g, rows);
        if (generalized) {
            const bool solve = problem != EGP_BAX_LX;
            triangular(g, solve, solve ? EGP_PLAIN : EGP_ADJOINT, rows, g->y);
        }
    }
    return good;
}

static void solve_group(group *g, const egp_small_pencils *job, egp_eig_result *results) {
    vec condition = ONE;
    if (job->b.batch) {
        load_lower(g, job->options->triangle, job->b, g->l);
        condition = factor(g);
    } else if (job->l.batch) {
        load_lower(g, EGP_LOWER, job->l, g->l);
        invert_pivots(g);
    }
    ivec good = condition <= (real)job->most_condition, ranks[MOST];
    const bool solves = job->a.batch;
    if (solves) {
        good &= find_pairs(g, job, ranks);
    }
    for (int64_t k = 0; k < g->count; k++) {
        const int64_t lane = k << g->shift;
        if (good[lane] && (!solves || store_pairs(g, job, ranks, k))) {
            const span wanted = solves ? g->wanted[k] : (span){};
            results[g->first + k] =
                (egp_eig_result){.count = wanted.end - wanted.first,
                                 .first = wanted.first,
                                 .rank = g->n,
                                 .condition = condition[lane] > 1 ? condition[lane] : 1};
        }
    }
    for (int64_t j = 0; !solves && good[0] && j < g->n; j++) {
        for (int64_t i = j; i < g->n; i++) {
            AT(job->l, i, j) = in_lane(&EL(l, i, j), 0, 1);
        }
    }
}

static int64_t largest_alone(const egp_small_pencils *job) {
    if (job->x.batch || !job->a.batch) {
        return LONE_VECTORS_UP_TO - LONE_COMPLEX_LESS * IS_COMPLEX;
    }
    return (job->b.batch || job->l.batch ? LONE_VALUES_UP_TO : LONE_STANDARD_VALUES_UP_TO) -
           LONE_COMPLEX_LESS * IS_COMPLEX;
}

void KERNEL(solve_small)(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results) {
    const egp_view leading = job->a.batch ? job->a : job->b;
    const int64_t n = leading.rows;
    if (n > (egp_in_batch(ctx) ? MOST : largest_alone(job))) {
        return;
    }
    group g;
    g.n = n;
    g.ld = n | 1; /* keeps the columns apart in the cache */
    g.c = (number *)new_team(ctx, 1).scratch;
    if (!g.c) {
        return;
    }
    g.l = g.c + n * g.ld;
    g.y = g.l + n * g.ld;
    g.z = (vec *)(g.y + n * g.ld);
    for (g.first = 0; g.first < leading.batch; g.first += PENCILS) {
        g.count = at_most(leading.batch - g.first, PENCILS);
        g.shift = spare_doublings(g.count);
        solve_group(&g, job, results);
    }
}
