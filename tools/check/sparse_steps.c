/* The sparse set-up operators, and those that only a plan can call. Sizes are {rows, columns,
 * systems}, where 0 columns stands for a square matrix. */
#include "check/sparse_solving.h"
#include "check/trial.h"

/* clang-format off */
static const sizes matrices[] = {
    {1, 0, 1}, {2, 0, 3}, {63, 0, 1}, {65, 0, 2}, {257, 0, 5}, {1031, 0, 1}, {20011, 0, 2},
    END_OF_SIZES};
static const sizes rectangles[] = {{1, 7, 1}, {300, 61, 2}, END_OF_SIZES};
/* clang-format on */

/* A copy in the memory of the run, which lasts for the call. */
#define IN_RUN(t, a) ((const egp_csr[]){csr_to((t)->ctx, a)})

/* A's values, for each system. */
static operand *system_values(trial *t, egp_csr a) {
    operand *values = input(t, FULL, a.entries, t->k);
    for (int64_t j = 0; j < t->k; j++) {
        for (int64_t k = 0; k < a.entries; k++) {
            put(values->before, k, j, (double)(j + 1) * csr_value(a, k));
        }
    }
    return values;
}

static void survey(trial *t) {
    enum { SYMMETRIC, ONE_NAN, SCATTERED };
    const bool square = t->n == 0;
    const egp_csr a = square && t->variant != SCATTERED
                          ? dominant_csr(t->type, t->m, 3, true)
                          : random_csr(t->type, t->m, square ? t->m : t->n, 3);
    operand *values = system_values(t, a);
    operand *diagonal = square ? output(t, FULL, t->m, t->k) : nullptr;
    operand *flaws = new_operand(t, OUTPUT, FULL, EGP_I32, EGP_FLAW_COUNT, t->k);
    int64_t bad_row = -1;
    if (t->variant == ONE_NAN && a.entries > 0) {
        const int64_t k = pick(a.entries);
        put(values->before, k, t->k - 1, NAN);
        bad_row = row_of_entry(a, k);
        t->oracle = nullptr; /* NaN equals nothing */
    }
    RUN(t, egp_survey(t->ctx, IN_RUN(t, a), VIEW(values), square ? VIEW(diagonal) : egp_none(),
                      VIEW(flaws)));
    expect_element(flaws, EGP_FLAW_NOT_FINITE, t->k - 1, (double)bad_row, 0);
    for (int flaw = 0; t->variant == SYMMETRIC && flaw < EGP_FLAW_COUNT; flaw++) {
        expect_element(flaws, flaw, 0, -1, 0);
    }
}

/* Rows of one colour share no entry of the symmetric A. */
typedef struct colouring {
    operand *order, *place;
    int32_t *starts; /* the first place of each colour, and then the order of A */
} colouring;

static colouring colour(trial *t, egp_csr a) {
    colouring c = {new_operand(t, INPUT, FULL, EGP_I32, a.rows, 1),
                   new_operand(t, INPUT, FULL, EGP_I32, a.rows, 1),
                   zeros(EGP_I32, a.rows + 1, 1).data};
    int32_t *order = c.order->before.data, *place = c.place->before.data;
    memset(place, 0xFF, (size_t)a.rows * sizeof *place);
    for (int32_t k = 0, placed = 0; placed < a.rows; c.starts[++k] = placed) {
        for (int32_t i = 0; i < a.rows; i++) {
            bool fits = place[i] < 0;
            for (int32_t entry = a.starts[i]; fits && entry < a.starts[i + 1]; entry++) {
                fits = place[a.columns[entry]] < c.starts[k];
            }
            if (fits) {
                order[placed] = i;
                place[i] = placed++;
            }
        }
    }
    return c;
}

static egp_ordering ordering_of(colouring c) {
    return (egp_ordering){named(c.order, "order"), named(c.place, "place")};
}

static void fill_slices(trial *t) {
    enum { SLICE_WORDS = sizeof(egp_slice) / sizeof(int32_t) };
    const egp_csr a = dominant_csr(EGP_F64, t->m, 3, true);
    const colouring c = colour(t, a);
    const int32_t *order = c.order->before.data;
    egp_view slices = zeros(EGP_I32, SLICE_WORDS, t->m);
    int32_t entries = 0;
    slices.cols = 0;
    for (int32_t first = 0; first < t->m;) {
        egp_slice slice = {first, entries, .spread = (int16_t)pick(3)};
        slice.rows = (int16_t)smaller(1 + pick(EGP_HOST_SLICE_ROWS >> slice.spread), t->m - first);
        for (; first < slice.first_row + slice.rows; first++) {
            const int32_t length = a.starts[order[first] + 1] - a.starts[order[first]];
            slice.steps = (int32_t)larger(slice.steps, ((length - 1) >> slice.spread) + 1);
        }
        entries += (slice.steps * slice.rows << slice.spread) + (int32_t)pick(3);
        ((egp_slice *)slices.data)[slices.cols++] = slice;
    }
    operand *columns = output(t, FULL, entries, 1);
    operand *sources = output(t, FULL, entries, 1);
    RUN(t, egp_fill_slices(t->ctx, IN_RUN(t, a), (egp_part)t->variant, ordering_of(c),
                           copy_to(t->ctx, slices), VIEW(columns), VIEW(sources)));
    int64_t laid = 0;
    for (int64_t k = 0; k < entries; k++) {
        laid += creal(get(sources->after, k, 0)) >= 0;
    }
    EXPECT(2 * laid == a.entries - a.rows, "%" PRId64 " entries are not one side of A", laid);
}

static egp_status factor_colours(egp_context *ctx, const egp_csr *a, colouring c, egp_view values,
                                 egp_view shifts, egp_view l, egp_view d, egp_view info) {
    egp_status status = EGP_OK;
    for (const int32_t *start = c.starts; status == EGP_OK && *start < a->rows; start++) {
        status =
            egp_ic0(ctx, a, ordering_of(c), *start, start[1] - *start, values, shifts, l, d, info);
    }
    return status;
}

static void ic0(trial *t) {
    const bool indefinite = t->variant == 1;
    const egp_csr a = dominant_csr(t->type, t->m, 3, true);
    const colouring c = colour(t, a);
    operand *values = system_values(t, a);
    operand *shifts = new_operand(t, INPUT, FULL, EGP_F64, t->k, 1);
    operand *l = new_operand(t, UPDATED, FULL, EGP_F32, a.entries, t->k);
    operand *d = output(t, FULL, t->m, t->k);
    operand *info = new_operand(t, UPDATED, FULL, EGP_I32, t->k, 1);
    for (int64_t j = 0; j < t->k; j++) {
        put(shifts->before, j, 0, (double)pick(2) / 8);
        put(info->before, j, 0, 0);
    }
    if (indefinite) {
        const int64_t i = pick(t->m);
        put(values->before, find_entry(a, i, i), t->k - 1, -1);
        l->unique = d->unique = false;
    }
    /* L is in single precision, and pivots are up to about 50. */
    t->tolerance = 200 * egp_epsilon(EGP_F32) / egp_epsilon(t->type);
    RUN(t, factor_colours(t->ctx, IN_RUN(t, a), c, VIEW(values), VIEW(shifts), VIEW(l), VIEW(d),
                          VIEW(info)));
    expect_element(info, t->k - 1, 0, indefinite, 0);
}

/* ---- Through plans ---- */

typedef struct plan_case {
    egp_type type;
    sparse_kind kind;
    int64_t edge;
    egp_plan_options options;
} plan_case;

/* b is A x rounded once, so that the working precision would give only noise. */
static void residual(const void *parameters) {
    const plan_case *c = parameters;
    const egp_csr a = generated_csr(c->kind, c->type, c->edge);
    const egp_view x = random_columns(c->type, a.rows, 1), b = product_of(a, x);
    egp_plan *plan = solve_plan(a, c->options);
    const double wanted = true_residual(a, b, x);
    egp_solve_result result;
    EXPECT_OK(tested, egp_solve(plan, b, x, &(egp_solve_options){.has_guess = true}, &result));
    EXPECT_CLOSE(result.residual, wanted, wanted / 8, "the norm of r over that of b");

    scale_matrix(x, 0.5);
    EXPECT_OK(tested, egp_solve(plan, b, x, &(egp_solve_options){.has_guess = true}, &result));
    expect_success(a, b, x, result, 0);
}

static egp_view third_iterate(egp_context *ctx, egp_csr a, egp_view b, egp_plan_options options) {
    const egp_view x = zeros(a.type, a.rows, 1);
    const egp_solve_options three = {egp_epsilon(a.type), .max_iterations = 3};
    egp_plan *plan = nullptr;
    EXPECT_OK(ctx, egp_plan_solve(ctx, a, &options, &plan));
    EXPECT_FAILURE(ctx, egp_solve(case_plan(plan), b, x, &three, nullptr), EGP_NO_CONVERGENCE, "");
    return x;
}

/* The reference composes it from plain operators. */
static void fused_iteration(const void *parameters) {
    const plan_case *c = parameters;
    const egp_csr a = generated_csr(c->kind, c->type, c->edge);
    const egp_view b = random_columns(c->type, a.rows, 1);
    const egp_view got = third_iterate(tested, a, b, c->options);
    const egp_view wanted = third_iterate(reference, a, b, c->options);
    const egp_type coarsest = c->options.preconditioner == EGP_IC ? EGP_F32 : c->type;
    const double tolerance = 16 * egp_epsilon(coarsest) * column_norm(wanted, 0);
    egp_plan *plan = solve_plan(a, c->options);
    /* With two colours the iterates may be others, but no slower. */
    for (int64_t i = 0; egp_describe_plan(plan).colours != 2 && i < a.rows; i++) {
        EXPECT_CLOSE(get(got, i, 0), get(wanted, i, 0), tolerance,
                     "x(%" PRId64 ") after three iterations", i);
    }
    EXPECT_CLOSE(true_residual(a, b, got), 0, 2 * true_residual(a, b, wanted),
                 "the residual after three iterations");
    checked_solve(plan, a, b);
}

static void add_plan_cases(egp_operator op, case_function *function, egp_plan_options options) {
    static const struct {
        const char *name;
        sparse_kind kind;
        int64_t edge;
    } grids[] = {{"stencil7", STENCIL_7, 3},
                 {"stencil27", STENCIL_27, 5},
                 {"stencil7", STENCIL_7, 11},
                 {"quasi-diagonal", QUASI_DIAGONAL, 13},
                 {"stencil7", STENCIL_7, 21}};
    judged_operators = UINT64_C(1) << op;
    for (int i = 0; i < COUNT(grids); i++) {
        for (int k = 0; k < COUNT(real_types); k++) {
            const plan_case c = {real_types[k], grids[i].kind, grids[i].edge, options};
            ADD_CASE(function, c, (int64_t)sqrt(9 * pow((double)c.edge, 3)),
                     "operators %s %c %s %" PRId64, egp_operator_timing(tested, (int)op)->name,
                     type_letter(c.type), grids[i].name, c.edge);
        }
    }
}

void add_sparse_step_cases(void) {
    static const operator_test tests[] = {
        {TEST(survey, matrices), .variants = {"symmetric", "one-nan", "scattered"},
         .types = REAL_TYPES, .unbatched = true},
        {TEST(survey, rectangles), .variants = {"finite", "one-nan"}, .types = REAL_TYPES,
         .unbatched = true},
        {TEST(fill_slices, matrices),
         .variants = {"below", "above", "placed-below", "placed-above"}, .types = 1 << EGP_I32,
         .unbatched = true},
        {TEST(ic0, matrices), .variants = {"definite", "indefinite"}, .types = REAL_TYPES,
         .unbatched = true},
    };
    add_operator_tests(tests, COUNT(tests));
    add_plan_cases(EGP_OP_residual, residual,
                   (egp_plan_options){.method = EGP_CG, .preconditioner = EGP_DIAGONAL});
    add_plan_cases(EGP_OP_jacobi, fused_iteration, (egp_plan_options){.method = EGP_JACOBI});
    add_plan_cases(EGP_OP_iccg, fused_iteration,
                   (egp_plan_options){.method = EGP_CG, .preconditioner = EGP_IC});
}
