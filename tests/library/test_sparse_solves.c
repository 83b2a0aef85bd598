/* Plans and solves, on seeded matrices that every method suits. */
#include "harness.h"

#include "check/sparse_solving.h"

#include <stdlib.h>

typedef struct setting {
    egp_plan_options options;
    egp_type type;
    int64_t size;
    sparse_kind kind;
    bool on_device;
} setting;

static egp_csr suitable_csr(const setting *s) {
    return dominant_csr(s->type, s->size, 3, needs_definite(s->options) || pick(3) == 0);
}

static egp_view placed(const setting *s, egp_view a) {
    return copy_to(s->on_device ? tested : cpu, a);
}

static int64_t calls_of(const char *name) {
    int i = 0;
    while (strcmp(egp_operator_timing(tested, i)->name, name) != 0) {
        i++;
    }
    return egp_operator_timing(tested, i)->calls;
}

static egp_view column(egp_view a, int64_t j) {
    return egp_block(a, 0, j, a.rows, 1);
}

static egp_csr with_values(egp_csr a, egp_view values, int64_t j) {
    a.values = column(values, j).data;
    return a;
}

/* Columns of values on A's pattern, as symmetric and at least as dominant as A's. */
static egp_view varied_values(egp_csr a, int64_t count) {
    const egp_view values = zeros(a.type, a.entries, count);
    for (int64_t j = 0; j < count; j++) {
        const double scale = ldexp(1, (int)pick(9) - 4);
        for (int64_t i = 0; i < a.rows; i++) {
            const double weight = 1.5 + uniform() / 2;
            for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
                put(values, k, j, scale * (a.columns[k] == i ? weight : 1) * csr_value(a, k));
            }
        }
    }
    return values;
}

/* ---- Every solver ---- */

/* In place, and inside a larger array. */
static void solves_columns(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = suitable_csr(s);
    const egp_view given = random_columns(s->type, a.rows + 3, 2), room = placed(s, given);
    const egp_view x = egp_block(room, 1, 0, a.rows, 2), b = egp_block(given, 1, 0, a.rows, 2);
    egp_plan *plan = solve_plan(s->on_device ? csr_to(tested, a) : a, s->options);
    egp_solve_result results[2];
    EXPECT_OK(tested, egp_solve(plan, x, x, nullptr, results));
    const egp_view after = copy_to(cpu, room);
    for (int j = 0; j < 2; j++) {
        expect_success(a, column(b, j), egp_block(after, 1, j, a.rows, 1), results[j], 0);
        EXPECT(get(after, 0, j) == get(given, 0, j) &&
                   get(after, a.rows + 1, j) == get(given, a.rows + 1, j),
               "it wrote outside X");
    }
}

static void repeats_itself(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = suitable_csr(s), other = with_values(a, varied_values(a, 1), 0);
    const egp_view b = random_columns(s->type, a.rows, 1);
    egp_plan *plan = solve_plan(a, s->options);
    const egp_view first = checked_solve(plan, a, b).x;
    const size_t held = egp_workspace_held(tested);
    EXPECT(same_bits(first, checked_solve(plan, a, b).x), "a second solve differs");
    EXPECT(egp_workspace_held(tested) <= held, "a second solve took more workspace");

    egp_reset_profile(tested, false);
    EXPECT_OK(tested, egp_set_values(plan, placed(s, csr_values(other))));
    EXPECT(calls_of("fill_slices") == 0 || s->options.preconditioner == EGP_ILUT,
           "new values repeated the analysis");
    EXPECT(same_bits(checked_solve(plan, other, b).x,
                     checked_solve(solve_plan(other, s->options), other, b).x),
           "new values differ from a new plan");
}

typedef struct history {
    int64_t count;
    double first, last;
} history;

static void note(void *data, int64_t iteration, double residual) {
    history *h = data;
    EXPECT(iteration == h->count, "iteration %ld came as number %ld", iteration, h->count);
    h->first = h->count++ == 0 ? residual : h->first;
    h->last = residual;
}

static void stops_and_resumes(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = generated_csr(STENCIL_7, s->type, 4);
    const egp_view b = random_columns(s->type, a.rows, 1), x = zeros(s->type, a.rows, 1);
    egp_plan *plan = solve_plan(a, s->options);
    history seen = {};
    egp_solve_options options = {.max_iterations = 1, .monitor = note, .monitor_data = &seen};
    egp_solve_result early, result;
    options.tolerance = 10 * egp_epsilon(s->type);
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &options, &early), EGP_NO_CONVERGENCE, "limit");
    expect_true_residual(a, b, x, early);
    EXPECT(early.iterations == 1 && seen.count == 2 && seen.first == 1, "not one iteration");

    seen.count = options.max_iterations = 0;
    options.has_guess = true;
    EXPECT_OK(tested, egp_solve(plan, b, x, &options, &result));
    expect_success(a, b, x, result, options.tolerance);
    EXPECT(seen.count == result.iterations + 1 && seen.first == early.residual &&
               seen.last < 2 * options.tolerance,
           "the history has %ld entries, from %g to %g", seen.count, seen.first, seen.last);

    const egp_view solved = copy_to(cpu, x);
    seen.count = 0;
    EXPECT_OK(tested, egp_solve(plan, b, x, &options, &result));
    EXPECT(result.iterations == 0 && same_bits(x, solved), "a right guess was changed");
}

/* System 1 has a NaN, system 3 a b of zero, and system 4 an Inf in b. */
static void solves_many(const void *parameters) {
    enum { SYSTEMS = 6 };
    const setting *s = parameters;
    const egp_csr a = suitable_csr(s);
    const egp_view values = varied_values(a, SYSTEMS), b = random_columns(s->type, a.rows, SYSTEMS);
    egp_plan *plan = solve_plan(a, s->options);
    const egp_view before = checked_solve(plan, a, column(b, 0)).x;
    put(values, pick(a.entries), 1, NAN);
    scale_matrix(column(b, 3), 0);
    put(b, 0, 4, INFINITY);
    const egp_view x = placed(s, b);
    egp_solve_result results[SYSTEMS];
    EXPECT_FAILURE(tested, egp_solve_many(plan, placed(s, values), x, x, nullptr, results),
                   EGP_NOT_FINITE, "system 1: A has NaN");
    const egp_view found = copy_to(cpu, x);
    for (int j = 0; j < SYSTEMS; j++) {
        if (j == 1 || j == 4) {
            EXPECT(results[j].status == EGP_NOT_FINITE, "system %d did not fail", j);
        } else {
            expect_success(with_values(a, values, j), column(b, j), column(found, j), results[j],
                           0);
        }
    }
    EXPECT(same_bits(before, checked_solve(plan, a, column(b, 0)).x), "the plan has changed");
}

static void solves_small(const void *parameters) {
    const setting *s = parameters;
    for (int64_t n = 0; n <= 3; n++) {
        const egp_csr a = dominant_csr(s->type, n, 1, true);
        checked_solve(solve_plan(a, s->options), a, random_columns(s->type, n, 1));
    }
}

/* Each limit gives a clear error or the answers, in groups as small as it takes. */
static void keeps_to_memory_limit(const void *parameters) {
    enum { SYSTEMS = 3 };
    const setting *s = parameters;
    const egp_csr a = suitable_csr(s);
    const egp_view values = varied_values(a, SYSTEMS), b = random_columns(s->type, a.rows, 1);
    const egp_view x = zeros(s->type, a.rows, SYSTEMS);
    egp_solve_result results[SYSTEMS] = {};
    egp_status status = EGP_NO_MEMORY;
    for (size_t limit = 256; status == EGP_NO_MEMORY && limit < 1 << 24; limit *= 2) {
        egp_context *ctx = fresh_context(limit);
        egp_plan *plan = nullptr;
        status = egp_plan_solve(ctx, a, &s->options, &plan);
        if (case_plan(plan)) {
            status = egp_solve_many(plan, values, b, x, nullptr, results);
            EXPECT(results[SYSTEMS - 1].status == status, "the results disagree with the call");
        }
        EXPECT(egp_workspace_held(ctx) <= limit, "it holds more than %zu bytes", limit);
    }
    EXPECT(status == EGP_OK, "it ends with \"%s\"", egp_status_name(status));
    for (int j = 0; j < SYSTEMS; j++) {
        expect_success(with_values(a, values, j), b, column(x, j), results[j], 0);
    }
}

/* ---- Fused iterations ---- */

static void fused_matches_composed(const void *parameters) {
    const setting *s = parameters;
    const char *fused = s->options.method == EGP_CG ? "iccg" : "jacobi";
    const egp_csr a = generated_csr(s->kind, s->type, s->size);
    const egp_view b = random_columns(s->type, a.rows, 1);
    egp_plan_options options = s->options;
    int64_t iterations[2];
    for (int composed = 0; composed < 2; composed++) {
        options.unconsolidated = composed;
        egp_reset_profile(tested, false);
        iterations[composed] = checked_solve(solve_plan(a, options), a, b).result.iterations;
        EXPECT((calls_of(fused) == 0) == (composed || !egp_builtin_operators(tested)->iccg) &&
                   (calls_of("spmv") == 0) == (calls_of(fused) > 0),
               "the wrong form ran");
    }
    EXPECT(llabs(iterations[0] - iterations[1]) <= 2 + iterations[0] / 10,
           "%ld iterations fused, and %ld composed", iterations[0], iterations[1]);
}

static egp_status counted_spmv(egp_context *ctx, double alpha, const egp_hdc *a, egp_view x,
                               double beta, egp_view y) {
    ++*(int64_t *)egp_user_data(ctx);
    return egp_builtin_operators(ctx)->spmv(ctx, alpha, a, x, beta, y);
}

static egp_status counted_sptrsv(egp_context *ctx, const egp_hec *t, egp_view b, egp_view x) {
    ++*(int64_t *)egp_user_data(ctx);
    return egp_builtin_operators(ctx)->sptrsv(ctx, t, b, x);
}

/* With one b for all systems, and a scrambled pattern. */
static void takes_replacements(const void *parameters) {
    enum { SYSTEMS = 5 };
    const setting *s = parameters;
    const egp_csr clean = dominant_csr(s->type, s->size, 3, true), a = scrambled(clean);
    const egp_view values = varied_values(a, SYSTEMS), b = random_columns(s->type, a.rows, 1);
    const egp_view x = zeros(s->type, a.rows, SYSTEMS);
    egp_plan *plan = solve_plan(a, s->options);
    const egp_operators tables[] = {{}, {.spmv = counted_spmv}, {.sptrsv = counted_sptrsv}};
    for (int t = 0; t < (s->options.method == EGP_JACOBI ? 2 : 3); t++) {
        int64_t calls = 0, iterations = 0;
        egp_solve_result results[SYSTEMS];
        EXPECT_OK(tested, egp_replace_operators(tested, &tables[t], &calls));
        EXPECT_OK(tested, egp_solve_many(plan, values, b, x, nullptr, results));
        for (int j = 0; j < SYSTEMS; j++) {
            expect_success(with_values(a, values, j), b, column(x, j), results[j], 0);
            iterations += results[j].iterations;
        }
        EXPECT(t == 0 || calls >= iterations, "%ld calls in %ld iterations", calls, iterations);
    }
}

/* System 1 is not symmetric, and system 2 is indefinite. */
static void batch_of_unlike_systems(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = tridiagonal_csr(s->type, 40, -1, 3, -1);
    const egp_view values = varied_values(a, 4), b = random_columns(s->type, a.rows, 4);
    const egp_view x = zeros(s->type, a.rows, 4);
    put(values, 1, 1, get(values, 1, 1) / 2);
    for (int64_t i = 0; i < a.rows; i++) {
        put(values, find_entry(a, i, i), 2, cabs(get(values, 1, 2)) * 0.7);
    }
    egp_solve_result results[4];
    EXPECT_OK(tested, egp_solve_many(solve_plan(a, s->options), values, b, x, nullptr, results));
    for (int j = 0; j < 4; j++) {
        expect_success(with_values(a, values, j), column(b, j), column(x, j), results[j], 0);
    }
    egp_plan *cg = solve_plan(a, (egp_plan_options){.method = EGP_CG});
    egp_reset_profile(tested, false);
    EXPECT_FAILURE(tested, egp_solve_many(cg, values, b, x, nullptr, results),
                   EGP_NOT_POSITIVE_DEFINITE, "system 1: A is not symmetric");
    EXPECT(results[2].status == EGP_NOT_POSITIVE_DEFINITE && results[2].shift > 0 &&
               results[3].status == EGP_OK && results[3].shift == 0,
           "the systems did not end each in its own way");
    EXPECT(calls_of("iccg") <= 2, "the systems were not solved together");
}

/* ---- Arguments ---- */

static void expect_refusal(egp_csr a, egp_plan_options options, egp_status status,
                           const char *words) {
    egp_plan *plan = (egp_plan *)&a;
    EXPECT_FAILURE(tested, egp_plan_solve(tested, a, &options, &plan), status, words);
    EXPECT(!plan, "a refused plan is not NULL");
}

static void refuses_malformed_csr(const void *parameters) {
    const setting *s = parameters;
    const egp_csr good = tridiagonal_csr(s->type, 5, -1, 3, -1);
    const struct {
        bool in_starts;
        int index, value;
        const char *words;
    } faults[] = {{true, 0, 1, "starts[0] is 1"},
                  {true, 2, 1, "starts must not fall"},
                  {true, 5, 14, "starts[5] is 14"},
                  {false, 3, 5, "columns[3] is 5"},
                  {false, 0, -1, "columns[0] is -1"}};
    for (int f = 0; f < COUNT(faults); f++) {
        const egp_csr a = csr_to(cpu, good);
        ((int32_t *)(faults[f].in_starts ? a.starts : a.columns))[faults[f].index] =
            faults[f].value;
        expect_refusal(s->on_device ? csr_to(tested, a) : a, s->options, EGP_INVALID_ARGUMENT,
                       faults[f].words);
    }
    egp_csr a = good;
    a.type = EGP_C64;
    expect_refusal(a, s->options, EGP_INVALID_ARGUMENT, "complex");
    a = good;
    a.columns = nullptr;
    expect_refusal(a, s->options, EGP_INVALID_ARGUMENT, "NULL");
    a = good;
    a.cols++;
    expect_refusal(a, s->options, EGP_INVALID_ARGUMENT, "square");
    put(csr_values(good), 4, 0, INFINITY);
    expect_refusal(good, s->options, EGP_NOT_FINITE, "Inf in row 1, column 2");
}

static void refuses_bad_arguments(const void *parameters) {
    const setting *s = parameters;
    const egp_status invalid = EGP_INVALID_ARGUMENT;
    const egp_csr a = tridiagonal_csr(s->type, 5, -1, 3, -1);
    expect_refusal(a, (egp_plan_options){.method = EGP_JACOBI + 1}, invalid, "unknown method");
    expect_refusal(a, (egp_plan_options){.restart = -1}, invalid, "restart is -1");
    expect_refusal(a, (egp_plan_options){.method = EGP_CG, .preconditioner = EGP_RAS}, invalid,
                   "symmetric preconditioner");

    egp_plan *plan = solve_plan(a, s->options);
    const egp_view b = random_columns(s->type, 5, 2), x = zeros(s->type, 5, 2);
    const egp_solve_options no_number = {.tolerance = NAN}, watched = {.monitor = note};
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &no_number, nullptr), invalid, "tolerance");
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &watched, nullptr), invalid, "one system");
    EXPECT_FAILURE(tested, egp_solve(plan, column(b, 0), x, nullptr, nullptr), invalid,
                   "B is 5 x 1");
    EXPECT_FAILURE(tested, egp_solve(plan, zeros(EGP_C32, 5, 2), x, nullptr, nullptr), invalid,
                   "type");
    EXPECT_FAILURE(tested,
                   egp_solve(plan, egp_block(b, 1, 0, 5, 1), column(b, 0), nullptr, nullptr),
                   invalid, "overlap");
    EXPECT_FAILURE(tested, egp_solve_many(plan, egp_none(), b, x, nullptr, nullptr), invalid,
                   "values");
    EXPECT_FAILURE(tested, egp_multiply(plan, 1, b, 0, x), invalid, "egp_plan_product");
    EXPECT(egp_solve(nullptr, b, x, nullptr, nullptr) == invalid, "a NULL plan is taken");
    put(x, 2, 1, NAN);
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &(egp_solve_options){.has_guess = true}, nullptr),
                   EGP_NOT_FINITE, "system 1: the guess");

    EXPECT_FAILURE(tested, egp_set_values(plan, constant_columns(s->type, a.entries, 1, NAN)),
                   EGP_NOT_FINITE, "NaN in row 0");
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, nullptr, nullptr), invalid, "egp_set_values");
    EXPECT_OK(tested, egp_set_values(plan, csr_values(a)));
    checked_solve(plan, a, column(b, 0));
}

/* ---- The cases ---- */

static void add(case_function *function, const char *what, const char *which, setting s,
                int64_t rows) {
    ADD_CASE(function, s, (int64_t)sqrt(7.0 * (double)rows), "sparse %s %s %c %ld%s", what, which,
             type_letter(s.type), s.size, s.on_device ? " device" : "");
}

static void add_for_solver(sparse_solver solver, egp_type type) {
    for (int on_device = 0; on_device < 2; on_device++) {
        setting s = {solver.options, type, on_device ? 97 : 70, .on_device = on_device};
        add(solves_columns, "columns", solver.name, s, s.size);
        add(repeats_itself, "repeats", solver.name, s, s.size);
        add(solves_many, "many", solver.name, s, s.size);
        s.size = on_device ? 20011 : 1500;
        if (solver.options.preconditioner != EGP_ILUT && solver.options.fill_level == 0) {
            add(solves_columns, "columns", solver.name, s, s.size);
        }
    }
    const setting s = {solver.options, type, .size = 64};
    add(stops_and_resumes, "resumes", solver.name, s, s.size);
    if (type == EGP_F64 && solver.options.preconditioner <= EGP_NO_PRECONDITIONER) {
        add(keeps_to_memory_limit, "memory", solver.name, s, s.size);
    }
    add(solves_small, "small", solver.name, s, 3);
}

static void add_for_type(egp_type type) {
    static const sparse_solver fusing[] = {{"iccg", {.method = EGP_CG, .preconditioner = EGP_IC}},
                                           {"jacobi", {.method = EGP_JACOBI}},
                                           {"gmres", {.method = EGP_GMRES}}};
    for (int k = 0; k < COUNT(fusing); k++) {
        add(takes_replacements, "replaced", fusing[k].name,
            (setting){fusing[k].options, type, .size = 50}, 50);
    }
    for (int k = 0; k < 2; k++) {
        for (int64_t edge = 4; edge <= 14; edge += 10) {
            const int64_t rows = edge * edge * edge;
            add(fused_matches_composed, "fused 7-point", fusing[k].name,
                (setting){fusing[k].options, type, edge, .kind = STENCIL_7}, rows);
            add(fused_matches_composed, "fused 27-point", fusing[k].name,
                (setting){fusing[k].options, type, edge, .kind = STENCIL_27}, 4 * rows);
        }
        const setting s = {.type = type, .size = 5, .on_device = k};
        add(refuses_malformed_csr, "refuses", "csr", s, s.size);
    }
    const setting s = {.type = type};
    add(refuses_bad_arguments, "refuses", "arguments", s, 5);
    add(batch_of_unlike_systems, "many", "unlike", s, 40);
}

void add_sparse_solve_cases(void) {
    for (int t = 0; t < COUNT(real_types); t++) {
        for (int k = 0; k < sparse_solver_count; k++) {
            add_for_solver(sparse_solvers[k], real_types[t]);
        }
        add_for_type(real_types[t]);
    }
}
