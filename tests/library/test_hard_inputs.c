/* Inputs on which other solvers have failed their users. */
#include "harness.h"
#include "pencils.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct hard_case {
    egp_type type;
    int64_t n;
    int variant;
    int64_t whole_order; /* if not 0, that of a matrix in which this one is a diagonal block */
} hard_case;

/* The large suite starts above this order. */
enum { LAPACK_IS_SLOW = 1500 };

static bool is_large(const hard_case *c) {
    return larger(c->n, c->whole_order) > LAPACK_IS_SLOW;
}

/* Small orders stand in for large ones by using small blocks. */
static void choose_blocks(const hard_case *c) {
    apply_settings(tested, c->n < 64 ? SMALL_BLOCKS : "");
}

static problem start(const hard_case *c, int kind) {
    choose_blocks(c);
    problem p = random_problem(c->type, c->n, kind);
    p.beyond_lapack = is_large(c);
    return p;
}

/* A, beside a random matrix whose norm is about that of A's largest column. */
static problem embedded(egp_view a, int64_t n) {
    EXPECT_OK(cpu, egp_mirror(cpu, EGP_LOWER, 1, a, a));
    double norm = 0;
    for (int64_t j = 0; j < a.cols; j++) {
        norm = fmax(norm, column_norm(a, j));
    }
    const problem p = {.a = zeros(a.type, n, n), .beyond_lapack = true};
    EXPECT_OK(cpu, egp_transfer(cpu, a, egp_block(p.a, 0, 0, a.rows, a.rows)));
    const int64_t rest = n - a.rows;
    fill_random(egp_block(p.a, a.rows, a.rows, rest, rest),
                (norm > 0 ? norm : 1) / sqrt((double)rest));
    return p;
}

static void expect_all_pairs(const hard_case *c, egp_view a) {
    choose_blocks(c);
    problem p = c->whole_order ? embedded(a, c->whole_order) : (problem){.a = a};
    expect_solved(tested, &p, (request){});
    if (p.a.rows <= 300) {
        expect_solved(tested, &p, (request){.values_only = true});
    }
}

static egp_view matrix_of(const hard_case *c, matrix_kind kind) {
    return in_type(hard_matrix(kind, c->type, c->n), c->type);
}

static void graded(const void *parameters) {
    const hard_case *c = parameters;
    expect_all_pairs(c, matrix_of(c, c->variant ? RISING : FALLING));
}

static void low_rank(const void *parameters) {
    expect_all_pairs(parameters, matrix_of(parameters, GRAM));
}

enum { STRUCTURES = ARROW + 1 - ONES };

static void structured(const void *parameters) {
    const hard_case *c = parameters;
    problem p = start(c, EGP_AX_LBX);
    p.a = matrix_of(c, ONES + c->variant);
    expect_all_pairs(c, p.a);
    if (!c->whole_order) {
        expect_solved(tested, &p, (request){});
    }
}

/* B's first or last entry stands apart, so that the standard form has one small row, and one small
 * eigenvalue. Its pair has a small residual only if the solver keeps it apart too. */
static void one_small_row(const void *parameters) {
    const hard_case *c = parameters;
    const int64_t apart = c->variant % 2 ? c->n - 1 : 0;
    const double small = 100 * egp_epsilon(c->type);
    problem p = {.a = matrix_of(c, LAPLACIAN),
                 .b = matrix_of(c, IDENTITY),
                 .type = (egp_problem)(c->variant / 2),
                 .beyond_lapack = true};
    EXPECT_OK(cpu, egp_axpby(cpu, 1, p.b, 1, p.a)); /* so that the vector decays along its rows */
    if (c->n > 2) { /* so that Jacobi's method would turn the two rows by 45° */
        const int64_t next = apart ? apart - 1 : 1;
        put(p.a, next, next, 0);
    }
    put(p.b, apart, apart, p.type == EGP_AX_LBX ? 1 / small : small);
    expect_solved(tested, &p, (request){});
}

/* The large entry passes the small ones, and must leave none of its rounding behind. */
static void small_round_large(const void *parameters) {
    const hard_case *c = parameters;
    for (int attempt = 0; attempt < 20; attempt++) {
        const double rows[] = {1e-10 * (2 + uniform()), 2 + uniform(), 1e-12 * (2 + uniform())};
        problem p = {.a = zeros(c->type, c->n, c->n)};
        for (int j = 0; j < COUNT(rows); j++) {
            for (int i = j; i < smaller(j + 2, COUNT(rows)); i++) {
                put(p.a, i, j, rows[i] * rows[j]);
            }
        }
        const egp_view w = expect_solved(tested, &p, (request){}).w;
        const double small = fmax(cabs(get(w, 0, 0)), cabs(get(w, 1, 0)));
        EXPECT(small < 1e-18, "an eigenvalue of about 1e-20 came out as %g", small);
    }
}

/* Powers of 1e150 (1e15 in single) for A and B. */
static const int scalings[][2] = {{1, 0},  {-1, 0}, {0, 1},   {0, -1}, {2, 0},
                                  {-2, 0}, {1, 1},  {-1, -1}, {1, -1}, {-1, 1}};

static void scaled(const void *parameters) {
    const hard_case *c = parameters;
    const double base = is_single(c->type) ? 1e15 : 1e150;
    const double a = pow(base, scalings[c->variant][0]);
    const double b = pow(base, scalings[c->variant][1]);
    if (is_large(c)) {
        problem p = start(c, EGP_AX_LBX);
        scale_matrix(p.a, a);
        scale_matrix(p.b, b);
        expect_solved(tested, &p, (request){});
        return;
    }
    for (int kind = 0; kind < (b == 1 ? PROBLEM_KINDS : STANDARD); kind++) {
        problem p = start(c, kind);
        scale_matrix(spectrum_of(&p), kind == EGP_AX_LBX ? a / b : a * b);
        scale_matrix(p.a, a);
        scale_matrix(p.b, b);
        expect_solved(tested, &p, (request){});
        if (kind == EGP_AX_LBX) {
            expect_solved(tested, &p, (request){.range = EGP_INTERVAL, .first = 3, .last = 9});
        }
    }
}

/* A = B + G Gᴴ, with G of rank 4, has the eigenvalue 1 in all but the last four places. */
static void cut_multiple(const void *parameters) {
    const hard_case *c = parameters;
    problem p = start(c, EGP_AX_LBX);
    const egp_view g = case_matrix(cpu, c->type, c->n, 4);
    fill_random(g, 0.25);
    p.a = copy_to(cpu, p.b);
    EXPECT_OK(cpu, egp_syrk(cpu, 1, g, 1, p.a));
    if (is_large(c)) {
        adopt_spectrum(&p, expect_solved(tested, &p, (request){}));
    }
    const int64_t last = c->variant ? c->n - 2 : 2 * c->n / 3;
    expect_solved(tested, &p, (request){.range = EGP_INDEX, .first = c->n / 3, .last = last});
}

/* ---- Refusals, for each triangle and memory, and with leave to overwrite ---- */

static request request_of(int variant) {
    return (request){.triangle = variant & 1,
                     .overwrite = variant & 2,
                     .x_is_a = variant & 2,
                     .on_device = variant & 4 && tested_on_device() ? DEVICE_ALL : 0};
}

static call expect_refused(problem *p, request r, egp_status status, const char *words) {
    call c = prepare_call(p, r);
    EXPECT_FAILURE(tested, make_call(tested, &c), status, words);
    expect_inputs_intact(&c);
    return c;
}

static void not_finite(const void *parameters) {
    static const double bad_values[] = {NAN, INFINITY, -INFINITY};
    const hard_case *c = parameters;
    const request r = request_of(c->variant);
    problem p = start(c, EGP_AX_LBX);
    for (int attempt = 0; attempt < (is_large(c) ? 2 : 2 * COUNT(bad_values)); attempt++) {
        const egp_view spoilt = attempt % 2 ? p.b : p.a;
        const int64_t j = pick(c->n);
        const int64_t i = attempt == 0 ? j : j + pick(c->n - j);
        const double complex good = get(spoilt, i, j);
        const egp_view entry = parts(egp_block(spoilt, i, j, 1, 1));
        put(entry, i == j ? 0 : pick(entry.rows), 0, bad_values[attempt / 2]);
        char place[64];
        snprintf(place, sizeof place, "%c has %s in row %" PRId64 ", column %" PRId64 " ",
                 "AB"[attempt % 2], attempt < 2 ? "NaN" : "Inf", r.triangle == EGP_LOWER ? i : j,
                 r.triangle == EGP_LOWER ? j : i);
        expect_refused(&p, r, EGP_NOT_FINITE, place);
        put(spoilt, i, j, good);
    }
    expect_solved(tested, &p, r);
}

static void not_definite(const void *parameters) {
    const hard_case *c = parameters;
    const request r = request_of(c->variant);
    problem p = start(c, (int)pick(STANDARD));
    const int64_t orders[] = {1, 2 + pick(c->n - 2), c->n};
    for (int attempt = is_large(c) ? 2 : 0; attempt < (is_large(c) ? 3 : 2 * COUNT(orders));
         attempt++) {
        apply_settings(tested, attempt % 2 ? "host_potrf_from=1" : "host_potrf_from=0");
        const int64_t order = orders[attempt / 2];
        const double complex good = get(p.b, order - 1, order - 1);
        put(p.b, order - 1, order - 1, -(double)pick(2));
        char words[64];
        snprintf(words, sizeof words, "order %" PRId64, order);
        const call refused = expect_refused(&p, r, EGP_NOT_POSITIVE_DEFINITE, words);
        ck_assert_int_eq(refused.result.failed_order, order);
        put(p.b, order - 1, order - 1, good);
    }
    expect_solved(tested, &p, r);
}

static void overflowing(const void *parameters) {
    const hard_case *c = parameters;
    problem p = start(c, c->variant);
    const double huge = is_single(c->type) ? 1e30 : 1e300;
    scale_matrix(p.a, huge);
    scale_matrix(p.b, p.type == EGP_AX_LBX ? 1 / huge : huge);
    expect_refused(&p, (request){}, EGP_OVERFLOW, "range");
}

static void repeatable(const void *parameters) {
    const hard_case *c = parameters;
    problem p = start(c, EGP_AX_LBX);
    problem other = random_problem(floating_types[pick(COUNT(floating_types))],
                                   smaller(c->n, 400) + 9, STANDARD);
    const request r = {.values_only = c->variant};
    if (is_large(c) && r.values_only) {
        adopt_spectrum(&p, expect_solved(tested, &p, (request){}));
    }
    const solution first = expect_solved(tested, &p, r);
    expect_solved(tested, &other, (request){.reduction = required_reduction()});
    call again = prepare_call(&p, r);
    EXPECT_OK(tested, make_call(tested, &again));
    expect_same_answer(&again, first);
}

void add_hard_input_cases(void) {
    static const struct {
        const char *name;
        case_function *run;
        int variants;
        int64_t orders[4];
    } kinds[] = {
        {"graded", graded, 2, {40, 300}},
        {"low-rank", low_rank, 1, {48, 1024}},
        {"ones", structured, 1, {380, 512}},
        {"structured", structured, STRUCTURES, {35, 200}},
        {"one-small-row", one_small_row, 2 * STANDARD, {2, 20, 45}},
        {"small-round-large", small_round_large, 1, {3}},
        {"scaled", scaled, COUNT(scalings), {21, 100}},
        {"cut-multiple", cut_multiple, 2, {30, 150}},
        {"not-finite", not_finite, 8, {20, 131}},
        {"not-definite", not_definite, 8, {29, 290}},
        {"overflowing", overflowing, STANDARD, {10}},
        {"repeatable", repeatable, 2, {27, 290}},
    };
    for (int k = 0; k < COUNT(kinds); k++) {
        for (const int64_t *n = kinds[k].orders; *n; n++) {
            for (int i = 0; i < kinds[k].variants * COUNT(floating_types); i++) {
                const hard_case c = {floating_types[i / kinds[k].variants], *n,
                                     i % kinds[k].variants, 0};
                ADD_CASE(kinds[k].run, c, c.n, "hard %s %c %" PRId64 " variant=%d", kinds[k].name,
                         type_letter(c.type), c.n, c.variant);
            }
        }
    }
}

/* ---- The same, at the orders from which a GPU takes two stages by default ---- */

/* Host memory this large is staged, and A travels while B is factored. */
static void placement(const void *parameters) {
    const hard_case *c = parameters;
    problem p = start(c, EGP_AX_LBX);
    expect_solved(tested, &p, request_of(c->variant));
}

typedef struct large_case {
    case_function *run;
    hard_case hard;
} large_case;

static void run_large(const void *parameters) {
    const large_case *c = parameters;
    int64_t from = 0;
    EXPECT_OK(tested, egp_get_setting(tested, "two_stage_vectors_from", &from));
    if (from == 0) { /* this device would never take them for vectors */
        apply_settings(tested, "two_stage_vectors_from=1");
    }
    c->run(&c->hard);
}

void add_large_cases(void) {
    static const int64_t primes[] = {
        [EGP_F32] = 3701, [EGP_F64] = 2707, [EGP_C32] = 2707, [EGP_C64] = 2267};
    static const struct {
        const char *name;
        case_function *run;
        int variants;
        int64_t block; /* the order of the hard block; 0 is the whole matrix */
    } kinds[] = {
        {"low-rank", low_rank, 1, 1024},
        {"graded", graded, 2, 300},
        {"structured", structured, STRUCTURES, 512},
        {"scaled", scaled, 6, 0},
        {"cut-multiple", cut_multiple, 1, 0},
        {"not-finite", not_finite, 2, 0},
        {"not-definite", not_definite, 1, 0},
        {"repeatable", repeatable, 2, 0},
        {"placement", placement, 8, 0},
    };
    int turn = 0;
    for (int k = 0; k < COUNT(kinds); k++) {
        for (int variant = 0; variant < kinds[k].variants; variant++, turn++) {
            for (int t = 0; t < COUNT(floating_types); t++) {
                const int64_t n = primes[floating_types[t]];
                const int64_t block = kinds[k].block;
                const large_case c = {
                    kinds[k].run, {floating_types[t], block ? block : n, variant, block ? n : 0}};
                const bool its_turn = t == turn % COUNT(floating_types) || is_long_run();
                skip_added_cases(!tested_on_device() ? "sized for a GPU's two stages"
                                 : !its_turn ? "the types take turns, without EIGENPORT_TEST_LONG=1"
                                             : nullptr);
                ADD_CASE(run_large, c, n, "large %s %c %" PRId64 " variant=%d", kinds[k].name,
                         type_letter(c.hard.type), n, variant);
            }
        }
    }
    skip_added_cases(nullptr);
}
