/* Products and triangular solves on every kind of pattern, judged row by row in long double. */
#include "check/sparse_support.h"
#include "check/trial.h"

#include <stdio.h>

/* ---- Patterns ---- */

typedef enum family {
    GENERATED,
    STRIPES,
    MIRRORED_STRIPES,
    STRIPES_AND_LONG_ROWS,
    SCATTERED,
    FULL_ROWS,
    CHAIN,
    ARROW
} family;

typedef struct pattern {
    const char *name;
    family family;
    int rows, cols;
    int per_row; /* roughly */
    sparse_recipe recipe;
    bool has_diagonals; /* that HDC must find */
} pattern;

#define CUBE(e, count, ...)                                                                        \
    GENERATED, (e) * (e) * (e), (e) * (e) * (e), count, .recipe = {.edge = (e), __VA_ARGS__}

/* Bands have 1024 rows, and tiles 256 rows or 2048 entries. */
static const pattern patterns[] = {
    {"stencil7", CUBE(5, 7, .kind = STENCIL_7), .has_diagonals = true},
    {"stencil7", CUBE(13, 7, .kind = STENCIL_7), .has_diagonals = true},
    {"stencil7", CUBE(41, 7, .kind = STENCIL_7), .has_diagonals = true},
    {"stencil27", CUBE(11, 27, .kind = STENCIL_27), .has_diagonals = true},
    {"convection", CUBE(13, 7, .kind = CONVECTION), .has_diagonals = true},
    {"quasi-diagonal", CUBE(13, 9, .kind = QUASI_DIAGONAL), .has_diagonals = true},
    {"quasi-diagonal", CUBE(34, 9, .kind = QUASI_DIAGONAL), .has_diagonals = true},
    {"lopsided", CUBE(11, 9, .kind = QUASI_DIAGONAL, .unsymmetric = true), .has_diagonals = true},
    {"power-law", CUBE(12, 7, .kind = POWER_LAW)},
    {"power-law", CUBE(35, 7, .kind = POWER_LAW)},
    {"tetrahedra", CUBE(10, 15, .kind = LAPLACE, .unstructured = true)},
    {"tetrahedra", CUBE(28, 15, .kind = LAPLACE, .unstructured = true)},
    {"elasticity", GENERATED, 375, 375, 60, .recipe = {.kind = ELASTICITY, .edge = 5}},
    {"stripes", STRIPES, 257, 257, .per_row = 6},
    {"stripes", STRIPES, 3100, 3100, .per_row = 5},
    {"stripes", STRIPES, 2049, 700, .per_row = 4},
    {"stripes", STRIPES, 700, 2049, .per_row = 9},
    {"mirrored", MIRRORED_STRIPES, 1025, 1025, .per_row = 9},
    {"mirrored", MIRRORED_STRIPES, 3100, 3100, .per_row = 5},
    {"mirrored", MIRRORED_STRIPES, 9001, 9001, .per_row = 21},
    {"long-rows", STRIPES_AND_LONG_ROWS, 4500, 4500, .per_row = 6},
    {"scattered", SCATTERED, 0, 0, .per_row = 1},
    {"scattered", SCATTERED, 0, 7, .per_row = 1},
    {"scattered", SCATTERED, 7, 0, .per_row = 1},
    {"scattered", SCATTERED, 1, 1, .per_row = 1},
    {"scattered", SCATTERED, 2, 2, .per_row = 2},
    {"scattered", SCATTERED, 300, 300, .per_row = 0},
    {"scattered", SCATTERED, 1531, 1531, .per_row = 1},
    {"scattered", SCATTERED, 523, 523, .per_row = 19},
    {"scattered", SCATTERED, 200, 200, .per_row = 90},
    {"scattered", SCATTERED, 1100, 61, .per_row = 5},
    {"scattered", SCATTERED, 61, 5000, .per_row = 200},
    {"full", FULL_ROWS, 65, 65, .per_row = 65},
    {"full", FULL_ROWS, 600, 600, .per_row = 600},
    {"full", FULL_ROWS, 3, 2047, .per_row = 2047},
    {"full", FULL_ROWS, 3, 2048, .per_row = 2048},
    {"full", FULL_ROWS, 3, 2049, .per_row = 2049},
    {"full", FULL_ROWS, 2, 200001, .per_row = 200001},
    {"chain", CHAIN, 65, 65, 3, .has_diagonals = true},
    {"chain", CHAIN, 1025, 1025, 3, .has_diagonals = true},
    {"chain", CHAIN, 20011, 20011, 3, .has_diagonals = true},
    {"arrow", ARROW, 130, 130, .per_row = 3},
    {"arrow", ARROW, 4500, 4500, .per_row = 3},
    {"arrow", ARROW, 70001, 70001, .per_row = 3},
};

/* Diagonals that start and stop anywhere, and are filled from thinly to fully. */
static void list_stripes(entry_list *list, const pattern *p) {
    const bool mirrored = p->family == MIRRORED_STRIPES;
    for (int64_t stripe = 0; stripe < p->per_row; stripe++) {
        const int64_t reach = pick(2) ? 9 : larger(p->rows, p->cols) / 2;
        const int64_t offset = pick(2 * reach + 1) - reach;
        const int64_t first = pick(2) ? 0 : pick(p->rows);
        const int64_t end = pick(2) ? p->rows : first + pick(p->rows - first + 1);
        const double fill = 1 + uniform();
        for (int64_t i = larger(first, -offset); i < smaller(end, p->cols - offset); i++) {
            const double value = uniform();
            if (fabs(uniform()) < fill) {
                add_entry(list, i, i + offset, value);
                if (mirrored) {
                    add_entry(list, i + offset, i, value);
                }
            }
        }
    }
}

static void list_row(entry_list *list, int64_t i, int64_t length) {
    for (int64_t j = 0; j < length; j++) {
        add_entry(list, i, j, uniform());
    }
}

static egp_csr make(const pattern *p, egp_type type) {
    entry_list list = {};
    sparse_recipe recipe = p->recipe;
    recipe.type = type;
    switch (p->family) {
    case GENERATED:
        return case_problem(recipe).a;
    case SCATTERED:
        return random_csr(type, p->rows, p->cols, p->per_row);
    case CHAIN:
        return tridiagonal_csr(type, p->rows, -1, 2, -1);
    case ARROW:
        return arrow_csr(type, p->rows, pick(3) * (p->rows - 1) / 2);
    case FULL_ROWS:
        for (int64_t i = 0; i < p->rows; i++) {
            list_row(&list, i, p->cols);
        }
        break;
    case STRIPES_AND_LONG_ROWS:
        list_row(&list, 0, p->cols);
        list_row(&list, pick(p->rows), EGP_TILE_ENTRIES + pick(EGP_TILE_ENTRIES));
        list_row(&list, p->rows - 1, p->cols);
        for (int64_t i = 1; i < p->rows; i++) {
            add_entry(&list, i, i, uniform());
            add_entry(&list, i, i - 1, uniform());
        }
        /* fall through */
    default:
        list_stripes(&list, p);
    }
    return listed_csr(&list, type, p->rows, p->cols);
}

/* ---- Shared by both ---- */

typedef enum twist {
    PLAIN,      /* one column */
    SEVERAL,    /* columns */
    NOT_FINITE, /* NaN and Inf in the vectors, with stored zeros that must not spread them */
    SCRAMBLED,  /* unsorted, with duplicates */
    NEW_VALUES, /* which are not symmetric, even if the first were */
    TWIST_COUNT
} twist;

typedef struct format_case {
    const pattern *pattern;
    egp_type type;
    twist twist;
    egp_triangle triangle;
} format_case;

static trial begin_trial(const format_case *c) {
    static const int64_t several[] = {2, 3, 4, 5, 8, 9, 17};
    const double *pair = scalar_pairs[pick(COUNT(scalar_pairs))];
    return (trial){.type = c->type,
                   .k = c->twist == PLAIN     ? 1
                        : c->twist == SEVERAL ? several[pick(COUNT(several))]
                                              : 1 + pick(2),
                   .layout = (operand_layout)pick(BATCHED),
                   .alpha = pair[0],
                   .beta = pair[1]};
}

/* Among the NaNs is the one of all bits set, which a kernel might take for "not ready". */
static void spoil(egp_view x) {
    for (int kind = 0; kind < 4 && x.rows > 0; kind++) {
        const int64_t i = pick(4) == 0 ? pick(2) * (x.rows - 1) : pick(x.rows);
        const egp_view one = egp_block(x, i, pick(x.cols), 1, 1);
        if (kind == 0) {
            memset(one.data, 0xFF, (size_t)egp_type_size(x.type));
        } else {
            put(one, 0, 0, kind == 1 ? NAN : kind == 2 ? INFINITY : -INFINITY);
        }
    }
}

/* A copy with each value off the diagonal shrunk at random. */
static egp_csr with_other_values(egp_csr a) {
    const egp_csr other = csr_to(cpu, a);
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            put(csr_values(other), k, 0, csr_value(a, k) * (a.columns[k] == i ? 2 : uniform()));
        }
    }
    return other;
}

/* As the caller hands A over. Equal seeds scramble alike. */
static egp_csr handed_over(const format_case *c, egp_csr a, uint64_t seed) {
    seed_random(seed);
    const bool scrambles = c->twist == SCRAMBLED || (c->twist > SEVERAL && pick(2));
    const egp_csr given = scrambles ? scrambled(a) : a;
    return pick(2) ? csr_to(tested, given) : given;
}

/* Returns the matrix that the plan holds afterwards. */
static egp_csr renew_values(const format_case *c, egp_plan *plan, egp_csr a, uint64_t seed) {
    if (c->twist != NEW_VALUES) {
        return a;
    }
    const egp_csr other = with_other_values(a);
    EXPECT_OK(tested, egp_set_values(plan, csr_values(handed_over(c, other, seed))));
    return other;
}

static int64_t csr_bytes(egp_csr a) {
    return a.entries * (egp_type_size(a.type) + egp_type_size(EGP_I32));
}

/* The plan holds the CSR, one more copy of so many bytes, and a few numbers for each row. */
static void expect_held_twice(const format_case *c, const egp_plan *plan, egp_csr a,
                              int64_t copy_bytes) {
    enum { ROW_BYTES = 48, PLAN_BYTES = 1 << 13 };
    const egp_plan_info info = egp_describe_plan(plan);
    if (c->twist == PLAIN) {
        EXPECT(info.entries == a.entries, "the plan has %" PRId64 " entries", info.entries);
        EXPECT((int64_t)info.bytes <= csr_bytes(a) + copy_bytes + ROW_BYTES * a.rows + PLAN_BYTES,
               "the plan holds %zu bytes", info.bytes);
    }
}

/* `got` must be offset + factor × (A X)(i, j) to rounding, or not finite where that is not. */
static void expect_row(egp_csr a, egp_view x, int64_t i, int64_t j, long double offset,
                       long double factor, double got) {
    long double size = fabsl(offset);
    for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
        const double value = csr_value(a, k);
        size += value == 0 ? 0 : fabsl(factor * value * creal(get(x, a.columns[k], j)));
    }
    const long double wanted = offset + factor * row_product(a, i, x, j);
    const int32_t length = a.starts[i + 1] - a.starts[i];
    const long double tolerance = (sqrt(length) + 3) * egp_epsilon(a.type) * size;
    if (!(isfinite(wanted) ? fabsl(got - wanted) <= tolerance : !isfinite(got))) {
        fail_value(got, (double)wanted, (double)tolerance,
                   "element (%" PRId64 ", %" PRId64 "), from %d entries,", i, j, length);
    }
}

/* ---- Products ---- */

static void multiply(const void *parameters) {
    const format_case *c = parameters;
    egp_csr a = make(c->pattern, c->type);
    const uint64_t seed = (uint64_t)pick(INT64_MAX);
    egp_plan *plan = nullptr;
    EXPECT_OK(tested, egp_plan_product(tested, handed_over(c, a, seed), &plan));
    expect_held_twice(c, case_plan(plan), a, csr_bytes(a));
    if (c->pattern->has_diagonals) {
        EXPECT(egp_describe_plan(plan).diagonal_entries >= a.entries * 9 / 10,
               "the plan missed diagonals");
    }
    a = renew_values(c, plan, a, seed);

    trial t = begin_trial(c);
    operand *x = input(&t, FULL, a.cols, t.k);
    operand *y = accumulated(&t, FULL, a.rows, t.k);
    if (c->twist == NOT_FINITE) {
        spoil(x->before);
    }
    note_for_failure("alpha = %g, beta = %g", t.alpha, t.beta);
    RUN(&t, egp_multiply(plan, t.alpha, VIEW(x), t.beta, VIEW(y)));
    for (int64_t j = 0; j < t.k; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            const double kept = t.beta == 0 ? 0 : t.beta * creal(get(y->before, i, j));
            expect_row(a, x->before, i, j, kept, t.alpha, creal(get(y->after, i, j)));
        }
    }

    const egp_view on_host = copy_to(cpu, y->before);
    EXPECT_OK(tested, egp_multiply(plan, t.alpha, x->before, t.beta, on_host));
    EXPECT(c->twist == NOT_FINITE || same_bits(on_host, y->after), "host views give other bits");
}

/* ---- Triangular solves ---- */

/* A's pattern, with rows whose magnitudes sum to under 1 beside the diagonal. That is from 1 to 2
 * in magnitude, or for a unit triangle missing or anything. */
static egp_csr well_conditioned(egp_csr a, bool unit) {
    entry_list list = {};
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            if (a.columns[k] != i) {
                add_entry(&list, i, a.columns[k], uniform() / (a.starts[i + 1] - a.starts[i]));
            }
        }
        if (!unit || pick(2)) {
            add_entry(&list, i, i,
                      unit ? (double)pick(3) : copysign(1.5, uniform()) + uniform() / 2);
        }
    }
    return listed_csr(&list, a.type, a.rows, a.cols);
}

static egp_csr strict_triangle(egp_csr a, egp_triangle triangle) {
    entry_list list = {};
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            if (triangle == EGP_LOWER ? a.columns[k] < i : a.columns[k] > i) {
                add_entry(&list, i, a.columns[k], csr_value(a, k));
            }
        }
    }
    return listed_csr(&list, a.type, a.rows, a.cols);
}

static void substitute(const void *parameters) {
    const format_case *c = parameters;
    const bool unit = pick(3) == 0;
    const bool in_place = pick(2);
    egp_csr a = well_conditioned(make(c->pattern, c->type), unit);
    const uint64_t seed = (uint64_t)pick(INT64_MAX);
    trial t = begin_trial(c);
    t.variant = (int)pick(WITH_NAN);
    prepare_waiting(&t, egp_none());
    egp_plan *plan = nullptr;
    EXPECT_OK(tested,
              egp_plan_triangular(tested, handed_over(c, a, seed), c->triangle, unit, &plan));
    case_plan(plan);
    if (c->pattern->family == CHAIN && c->twist == PLAIN) {
        EXPECT(egp_describe_plan(plan).levels == a.rows, "a chain has a level for each row");
    }
    a = renew_values(c, plan, a, seed);

    operand *b = (in_place ? updated : input)(&t, FULL, a.rows, t.k);
    operand *x = in_place ? b : output(&t, FULL, a.rows, t.k);
    if (c->twist == NOT_FINITE) {
        spoil(b->before);
    }
    RUN(&t, egp_substitute(plan, VIEW(b), VIEW(x)));
    const egp_csr rest = strict_triangle(a, c->triangle);
    /* Each entry also has its source, and up to half of a slice is padding. A system too small to
     * fill a GPU pads a little more, to spread its rows over idle lanes. */
    const int64_t sliced = csr_bytes(rest) + rest.entries * egp_type_size(EGP_I32);
    expect_held_twice(c, plan, a, 2 * sliced + (tested_on_device() ? 1 << 16 : 0));
    for (int64_t j = 0; j < t.k; j++) {
        for (int64_t step = 0; step < a.rows; step++) { /* so that the first fault is reported */
            const int64_t i = c->triangle == EGP_LOWER ? step : a.rows - 1 - step;
            const long double inverse = unit ? 1 : 1.0L / csr_value(a, find_entry(a, i, i));
            expect_row(rest, x->after, i, j, inverse * creal(get(b->before, i, j)), -inverse,
                       creal(get(x->after, i, j)));
        }
    }

    const egp_view on_host = copy_to(cpu, b->before);
    EXPECT_OK(tested, egp_substitute(plan, on_host, on_host));
    EXPECT(c->twist == NOT_FINITE || same_bits(on_host, x->after), "host views give other bits");
}

static void add_pattern(const pattern *p, egp_type type) {
    static const char *const twists[] = {"plain", "several", "not-finite", "scrambled",
                                         "new-values"};
    enum { LARGE = 400 };
    const int64_t order = (int64_t)sqrt((double)(p->rows * larger(p->per_row, 1)));
    char name[64];
    snprintf(name, sizeof name, "%c %s %dx%d", type_letter(type), p->name, p->rows, p->cols);
    for (twist how = PLAIN; how < TWIST_COUNT; how++) {
        /* On the host, a large pattern adds only threads, so the name picks one twist more. */
        if (order > LARGE && !tested_on_device() && how != PLAIN &&
            how != 1 + hash_name(name) % (TWIST_COUNT - 1)) {
            continue;
        }
        format_case c = {p, type, how, EGP_LOWER};
        judged_operators = EGP_OPERATOR_BIT(spmv);
        ADD_CASE(multiply, c, order, "formats multiply %s %s", name, twists[how]);
        judged_operators = EGP_OPERATOR_BIT(sptrsv);
        for (; p->rows == p->cols && c.triangle <= EGP_UPPER; c.triangle++) {
            ADD_CASE(substitute, c, order, "formats substitute %s %s %s", name,
                     c.triangle == EGP_LOWER ? "lower" : "upper", twists[how]);
        }
    }
}

void add_sparse_format_cases(void) {
    for (const pattern *p = patterns; p < patterns + COUNT(patterns); p++) {
        for (int i = 0; i < COUNT(real_types); i++) {
            add_pattern(p, real_types[i]);
        }
    }
}
