/* Seeded systems of every pattern, scale and difficulty, given to every solver. A solve may fail on
 * a hard one, but what it reports must be true. EIGENPORT_TEST_LONG draws many more. */
#include "harness.h"

#include "check/sparse_solving.h"

#include <float.h>
#include <stdlib.h>

typedef enum shape {
    LONERS,
    CHAIN,
    TREE,
    GRID,
    ARROW,
    HUBS,
    TRIPLES,
    SCATTERED,
    FULL,
    SHAPES
} shape;

typedef enum nature {
    DOMINANT,
    DOMINANT_UNSYMMETRIC,
    DOMINANT_TRIANGULAR,
    ILL_CONDITIONED,
    SINGULAR,
    INDEFINITE,
    SKEW,
    GENERAL,
    HOLED, /* rows are shifted off the diagonal, and some entries are missing */
    NATURES
} nature;

typedef struct draw {
    egp_type type;
    nature nature;
    int64_t n;
    bool extreme; /* scales reach the ends of the type's range */
    int grading;  /* the most that rows and columns are scaled, as a power of two */
} draw;

/* ---- Matrices ---- */

/* Whether i and j < i are neighbours. */
static bool joins(shape s, int64_t n, int64_t i, int64_t j, int64_t parent) {
    const int64_t edge = (int64_t)sqrt((double)n);
    switch (s) {
    case CHAIN:
        return j == i - 1;
    case TREE:
        return j == parent;
    case GRID:
        return (j == i - 1 && i % edge != 0) || j == i - edge;
    case ARROW:
        return j == 0 || j == i - 1;
    case HUBS:
        return j == i % 3 || i == n - 1;
    case TRIPLES:
        return i / 3 == j / 3;
    case SCATTERED:
        return pick(n) < 4;
    default:
        return s == FULL;
    }
}

static double mirror_of(nature kind, double value) {
    return kind == DOMINANT_TRIANGULAR                       ? 0
           : kind == SKEW                                    ? -value
           : kind == DOMINANT_UNSYMMETRIC || kind >= GENERAL ? uniform()
                                                             : value;
}

/* `others` sums the magnitudes in the rest of the row. */
static double diagonal_of(nature kind, double others) {
    return kind < ILL_CONDITIONED    ? 1.5 * others + 1
           : kind == ILL_CONDITIONED ? others + pow(10, -(double)pick(14))
           : kind == SINGULAR        ? others
           : kind == SKEW            ? 1e-3 * (double)pick(2)
                                     : 2 * uniform();
}

static double random_power(int widest) {
    return ldexp(1, (int)pick(2 * widest + 1) - widest);
}

static double random_scale(const draw *d) {
    const int widest = d->type == EGP_F32 ? FLT_MAX_EXP : DBL_MAX_EXP;
    return pick(2) ? 1 : random_power(d->extreme ? widest - 1 : widest / 3);
}

/* Numbers the rows at random or not, and grades them. Empties the list. */
static egp_csr disguised(const draw *d, entry_list *list) {
    int32_t *names = zeros(EGP_I32, d->n, 1).data;
    double *grades = zeros(EGP_F64, d->n, 1).data;
    const bool shuffles = pick(2), rows_alone = d->nature >= GENERAL && pick(2);
    for (int32_t i = 0; i < d->n; i++) {
        const int64_t other = shuffles ? pick(i + 1) : i;
        names[i] = names[other];
        names[other] = i;
        grades[i] = random_power(d->grading);
    }
    const double scale = random_scale(d);
    const int64_t shift = d->nature == HOLED ? pick(3) : 0;
    entry_list renamed = {};
    for (const struct listed_entry *e = list->entries; e < list->entries + list->count; e++) {
        const double value = e->value * grades[e->row] * (rows_alone ? 1 : grades[e->col]);
        if (e->value != 0 && (d->nature != HOLED || pick(16) > 0)) {
            add_entry(&renamed, (names[e->row] + shift) % d->n, names[e->col], scale * value);
        }
    }
    free(list->entries);
    return listed_csr(&renamed, d->type, d->n, d->n);
}

static egp_csr drawn_csr(const draw *d) {
    const shape s = (shape)pick(SHAPES);
    double *sums = zeros(EGP_F64, d->n, 1).data;
    entry_list list = {};
    for (int64_t i = 1; i < d->n; i++) {
        for (int64_t j = 0, parent = pick(i); j < i; j++) {
            if (joins(s, d->n, i, j, parent)) {
                const double value = -1 - uniform() / 2, mirror = mirror_of(d->nature, value);
                add_entry(&list, i, j, value);
                add_entry(&list, j, i, mirror);
                sums[i] += fabs(value);
                sums[j] += fabs(mirror);
            }
        }
    }
    for (int64_t i = 0; i < d->n; i++) {
        add_entry(&list, i, i, diagonal_of(d->nature, sums[i]));
    }
    note_for_failure("shape %d, nature %d, n = %ld", s, d->nature, d->n);
    const egp_csr a = disguised(d, &list);
    return pick(4) == 0 ? scrambled(a) : a;
}

/* Random, in A's range, graded, or mostly zero. */
static egp_view drawn_columns(const draw *d, egp_csr a, int64_t cols) {
    const int64_t kind = pick(4);
    egp_view b = random_columns(d->type, d->n, cols);
    if (kind == 0) {
        return product_of(a, b);
    }
    const double scale = random_scale(d);
    for (int64_t k = 0; k < d->n * cols; k++) {
        const double weight = kind == 1 ? 1 : kind == 2 ? random_power(10) / 1024 : pick(d->n) < 2;
        put(b, k, 0, scale * weight * get(b, k, 0));
    }
    return b;
}

/* ---- Judging ---- */

/* What long double may get wrong of ‖b − A x‖ / ‖b‖. */
static double oracle_error(egp_csr a, egp_view b, egp_view x) {
    long double worst = 0, size = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        const long double entry = creal(get(b, i, 0));
        long double sum = fabsl(entry);
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            sum += fabsl((long double)csr_value(a, k) * creal(get(x, a.columns[k], 0)));
        }
        worst += powl(sum * (a.starts[i + 1] - a.starts[i] + 1), 2);
        size += entry * entry;
    }
    return size > 0 ? (double)(LDBL_EPSILON * sqrtl(worst / size)) : 0;
}

static void expect_numerical_cause(egp_status status, bool may_fail) {
    EXPECT(status == EGP_OK || may_fail, "an easy system fails: %s", egp_message(tested));
    EXPECT(status == EGP_OK || status == EGP_NOT_FINITE || status == EGP_NOT_POSITIVE_DEFINITE ||
               status == EGP_ZERO_PIVOT || status == EGP_NO_CONVERGENCE || status == EGP_OVERFLOW,
           "the failure is \"%s\": %s", egp_status_name(status), egp_message(tested));
}

static void expect_truth(egp_csr a, egp_view b, egp_view x, egp_solve_result result,
                         double tolerance) {
    if (result.status != EGP_OK && result.status != EGP_NO_CONVERGENCE) {
        return;
    }
    for (int64_t i = 0; i < a.rows; i++) {
        EXPECT(isfinite(creal(get(x, i, 0))), "x(%ld) is not finite", i);
    }
    const double residual = true_residual(a, b, x);
    EXPECT(fabs(result.residual - residual) <= 1e-6 * residual + oracle_error(a, b, x),
           "the residual is %g, but is reported as %g", residual, result.residual);
    EXPECT((result.status == EGP_OK) == (result.residual <= tolerance),
           "\"%s\" with the residual %g, and the tolerance %g", egp_status_name(result.status),
           result.residual, tolerance);
}

static void tells_the_truth(const void *parameters) {
    draw d = {*(const egp_type *)parameters, (nature)pick(NATURES), 1 + pick(pick(4) ? 40 : 150),
              .extreme = pick(4) == 0};
    d.grading = pick(3) ? 0 : (int)pick(d.type == EGP_F32 ? 20 : 60);
    const sparse_solver solver = sparse_solvers[pick(4) ? pick(sparse_solver_count) : 0];
    const egp_csr a = drawn_csr(&d);
    const bool suited =
        needs_definite(solver.options) ? d.nature == DOMINANT : d.nature < ILL_CONDITIONED;
    bool may_fail = !suited || d.extreme || d.grading > 0;
    note_for_failure("%s, graded by 2^%d%s", solver.name, d.grading, d.extreme ? ", extreme" : "");

    egp_plan *plan = nullptr;
    expect_numerical_cause(
        egp_plan_solve(tested, pick(2) ? csr_to(tested, a) : a, &solver.options, &plan), may_fail);
    if (!case_plan(plan)) {
        return;
    }
    enum { MOST_SYSTEMS = 3 };
    const int64_t systems = pick(3) ? 1 : MOST_SYSTEMS;
    const egp_view b = drawn_columns(&d, a, systems), x = drawn_columns(&d, a, systems);
    egp_solve_options options = {default_tolerance(d.type), .has_guess = pick(4) == 0};
    if (pick(4) == 0) {
        options.tolerance = pow(egp_epsilon(d.type), 0.7 + uniform() / 2);
    }
    may_fail = may_fail || options.has_guess || options.tolerance < default_tolerance(d.type);
    if (may_fail && (tested_on_device() || pick(4) == 0)) {
        options.max_iterations = 1 + pick(60);
    }
    const egp_view values = zeros(d.type, a.entries, systems);
    for (int64_t k = 0; k < a.entries * systems; k++) {
        put(values, k, 0, csr_value(a, k % a.entries));
    }
    egp_solve_result results[MOST_SYSTEMS];
    expect_numerical_cause(pick(3) ? egp_solve(plan, b, x, &options, results)
                                   : egp_solve_many(plan, values, b, x, &options, results),
                           may_fail);
    for (int64_t j = 0; j < systems; j++) {
        expect_truth(a, egp_block(b, 0, j, d.n, 1), egp_block(x, 0, j, d.n, 1), results[j],
                     options.tolerance);
    }
}

void add_sparse_property_cases(void) {
    const int count = is_long_run() ? 10000 : tested_on_device() ? 60 : 600;
    for (int k = 0; k < count; k++) {
        const egp_type type = real_types[k % 2];
        ADD_CASE(tells_the_truth, type, 40, "sparse-properties %c %d", type_letter(type), k);
    }
}
