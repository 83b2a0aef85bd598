/* egp_eig_batch: answers, layouts, failures of single pencils, arguments and memory. */
#include "accuracy.h"
#include "batches.h"
#include "pencils.h"

#include <eigenport/backend.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>

static int64_t calls_of(const egp_context *ctx, egp_operator op) {
    return egp_operator_timing(ctx, (int)op)->calls;
}

/* ---- Answers ---- */

static void answers(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    apply_settings(tested, t.what.settings ? t.what.settings : "");
    EXPECT_OK(tested, solve_batch(tested, &t));
    /* A device must not have fallen back on single solves, which start with column_max. */
    const bool together = tested_on_device() && !t.what.settings &&
                          t.what.request.range != EGP_INTERVAL &&
                          t.what.request.reduction != EGP_TWO_STAGE;
    ck_assert(!together || calls_of(tested, EGP_OP_column_max) == 0);
    expect_batch(&t, 0);
}

static void scales(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    const int far = is_single(t.what.type) ? 115 : 1000;
    const int sign = t.what.kind == EGP_AX_LBX ? 1 : -1;
    const int exponents[][2] = {{far, sign * far}, {-far, -sign * far}, {far, 0}, {-far, 1},
                                {0, far - 1},      {1, 1 - far},        {-7, -22}};
    for (int k = 0; k < COUNT(exponents); k++) {
        scale_matrix(t.pencils[k].a, ldexp(1, exponents[k][0]));
        scale_matrix(t.pencils[k].b, ldexp(1, exponents[k][1]));
    }
    scale_matrix(t.pencils[COUNT(exponents)].a, 0);
    EXPECT_OK(tested, solve_batch(tested, &t));
    ck_assert(!tested_on_device() || calls_of(tested, EGP_OP_column_max) == 0);
    expect_batch(&t, 0);
}

static void independence(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    const int last = t.what.count - 1;
    EXPECT_OK(tested, solve_batch(tested, &t));
    download_batch(&t);
    /* Alone, and then in the middle of a failing pencil and a huge one. */
    for (int count = 1; count <= 3; count += 2) {
        batch_case c = t.what;
        c.count = count;
        batch other = random_batch(c);
        put(other.pencils[0].a, 0, 0, NAN);
        scale_matrix(other.pencils[count - 1].a, 1e20);
        other.pencils[count / 2] = t.pencils[last];
        ck_assert_int_eq(solve_batch(tested, &other), count == 1 ? EGP_OK : EGP_NOT_FINITE);
        download_batch(&other);
        expect_same_bits(&t, last, &other, count / 2);
    }
}

/* The CPU has a pencil in each vector lane, and lanes with easy ones wait for the others. */
static void unlike_neighbours(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    for (int k = 0; k < t.what.count; k++) {
        const matrix_kind kind = (matrix_kind)pick(MATRIX_KINDS);
        t.pencils[k].a = in_type(hard_matrix(kind, t.what.type, t.what.n), t.what.type);
    }
    EXPECT_OK(tested, solve_batch(tested, &t));
    download_batch(&t);
    batch other = t;
    other.what.count--;
    for (int k = 0; k < other.what.count; k++) {
        other.pencils[k] = t.pencils[(1 + 7 * k) % t.what.count];
    }
    EXPECT_OK(tested, solve_batch(tested, &other));
    download_batch(&other);
    for (int k = 0; k < other.what.count; k++) {
        expect_same_bits(&t, (1 + 7 * k) % t.what.count, &other, k);
    }
}

/* What an earlier product has left in lanes that a shorter one does not use raises no flag. */
static void quiet_after_huge(const void *parameters) {
    enum { ROWS = 100, DEPTH = 16, COLUMNS = 2 };
    const egp_type type = ((const batch_case *)parameters)->type;
    const egp_view huge = zeros(type, ROWS, DEPTH), a = zeros(type, ROWS, DEPTH);
    const egp_view b = zeros(type, DEPTH, COLUMNS), c = zeros(type, ROWS, COLUMNS);
    for (int i = 0; i < ROWS * DEPTH; i++) {
        put(huge, i % ROWS, i / ROWS, (is_single(type) ? FLT_MAX : DBL_MAX) * (1 + I));
    }
    for (int rows = 1; rows < ROWS; rows++) {
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_PLAIN, 1, huge, b, 0, c));
        ck_assert_int_eq(feclearexcept(FE_ALL_EXCEPT), 0);
        EXPECT_OK(cpu, egp_gemm(cpu, EGP_PLAIN, EGP_PLAIN, 1, egp_block(a, 0, 0, rows, DEPTH), b, 0,
                                egp_block(c, 0, 0, rows, COLUMNS)));
        ck_assert_int_eq(fetestexcept(FE_INVALID | FE_OVERFLOW), 0);
    }
}

/* Idle lanes must not stop a program that traps on NaN. One pencil keeps to this thread. */
static void quiet_lanes(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    t.pencils[0].a = falling_diagonal(t.what.type, t.what.n, 0.5);
    put(t.pencils[0].a, 1, 0, 1);
    lay_out(&t);
    egp_reset_profile(cpu, false);
    ck_assert_int_eq(feclearexcept(FE_ALL_EXCEPT), 0);
    EXPECT_OK(cpu, egp_eig_batch(cpu, t.a.view, t.b.view, t.w.view, t.x.view, nullptr, t.results));
    ck_assert_int_eq(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
    ck_assert_int_eq(calls_of(cpu, EGP_OP_solve_leaves) == 0, t.what.n <= 32);
    expect_batch(&t, 0);
}

static void destroy_context(void *ctx) {
    egp_destroy(ctx);
}

/* At an order that no threads share, a thread of a batch does just what its context would. */
static void like_the_context(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *ctx = nullptr;
    EXPECT_OK(ctx, egp_create(&ctx, &(egp_context_options){"cpu", .portable_kernels = true}));
    release_after_case(destroy_context, ctx);
    apply_settings(ctx, SMALL_BLOCKS);
    EXPECT_OK(ctx, solve_batch(ctx, &t));
    download_batch(&t);
    const solution batched = solution_of(&t, 0);
    const egp_view w = copy_to(cpu, batched.w), x = copy_to(cpu, batched.x);
    EXPECT_OK(ctx, egp_eig(ctx, t.pencils[0].a, t.pencils[0].b, w, x, nullptr, nullptr));
    EXPECT(same_bits(w, batched.w) && same_bits(x, batched.x), "the thread gave other bits");
}

/* Pencil k is ([[k, 1], [1, k]], 2 I), with the eigenvalues (k ∓ 1) / 2. */
static void past_a_grid(const void *parameters) {
    const int64_t count = *(const int64_t *)parameters;
    const egp_view a = case_matrix(cpu, EGP_F64, 4, count), w = zeros(EGP_F64, 2, count);
    const double b[] = {2, 0, 0, 2};
    for (int64_t k = 0; k < count; k++) {
        memcpy(address(a, 0, k), (double[]){(double)k, 1, 1, (double)k}, sizeof b);
    }
    const egp_view pencils = egp_batch(egp_host_matrix(EGP_F64, 2, 2, a.data, 2), count, 4);
    EXPECT_OK(tested, egp_eig_batch(tested, pencils, egp_host_matrix(EGP_F64, 2, 2, b, 2),
                                    egp_batch(egp_block(w, 0, 0, 2, 1), count, 2), egp_none(),
                                    nullptr, nullptr));
    for (int64_t k = 0; k < count; k++) {
        const double exact[] = {(double)(k - 1) / 2, (double)(k + 1) / 2};
        EXPECT(value_error(egp_block(w, 0, k, 2, 1), egp_host_matrix(EGP_F64, 2, 1, exact, 2), 0) <=
                   accuracy_bound(EGP_F64, 2),
               "pencil %" PRId64 " is wrong", k);
    }
}

/* ---- Failures ---- */

typedef enum flaw { NAN_IN_A, INF_IN_B, INDEFINITE, SINGULAR, TOO_LARGE, FLAWS } flaw;

static const struct {
    const char *name;
    egp_status status;
    const char *words;
} flaws[FLAWS] = {
    {"nan-in-A", EGP_NOT_FINITE, "pencil 1: A has NaN in row 2, column 1"},
    {"inf-in-B", EGP_NOT_FINITE, "pencil 1: B has Inf in row 2, column 2"},
    {"indefinite", EGP_NOT_POSITIVE_DEFINITE, "pencil 1: B is not positive definite"},
    {"singular", EGP_NOT_POSITIVE_DEFINITE, "pencil 1: B is singular"},
    {"overflow", EGP_OVERFLOW, "pencil 1: "},
};

static void spoil(const problem *p, flaw kind) {
    const double huge = is_single(p->a.type) ? 1e30 : 1e300;
    if (kind == NAN_IN_A) {
        put(p->a, 2, 1, NAN);
    } else if (kind == TOO_LARGE) {
        scale_matrix(p->a, huge);
        scale_matrix(p->b, 1 / huge);
    } else if (kind == SINGULAR) { /* but with a Cholesky factor */
        scale_matrix(egp_block(p->b, 0, 0, p->b.rows, 1), 1e-10);
        scale_matrix(egp_block(p->b, 0, 0, 1, 1), 1e-10);
    } else {
        put(p->b, 2, 2, kind == INF_IN_B ? INFINITY : -1);
    }
}

typedef struct failure_case {
    batch_case batch;
    flaw kind;
} failure_case;

/* The second pencil fails, and so does the last, in another way. */
static void failures(const void *parameters) {
    const failure_case *c = parameters;
    const flaw other = c->kind == NAN_IN_A ? INDEFINITE : NAN_IN_A;
    batch t = random_batch(c->batch);
    const int last = t.what.count - 1;
    spoil(&t.pencils[1], c->kind);
    spoil(&t.pencils[last], other);
    EXPECT_FAILURE(tested, solve_batch(tested, &t), flaws[c->kind].status, flaws[c->kind].words);
    ck_assert_int_eq(t.results[1].status, flaws[c->kind].status);
    ck_assert_int_eq(t.results[last].status, flaws[other].status);
    ck_assert_int_eq(t.results[1].failed_order, c->kind == INDEFINITE ? 3 : 0);
    expect_batch(&t, 1U << 1 | 1U << last);
}

static void expect_refused(batch t, const char *words) {
    EXPECT_FAILURE(
        tested,
        egp_eig_batch(tested, t.a.view, t.b.view, t.w.view, t.x.view, &t.options, t.results),
        EGP_INVALID_ARGUMENT, words);
    for (int k = 0; k < t.a.view.batch; k++) {
        ck_assert_int_eq(t.results[k].status, EGP_INVALID_ARGUMENT);
    }
}

#define REFUSED(change, words)                                                                     \
    do {                                                                                           \
        batch t = good;                                                                            \
        (change);                                                                                  \
        expect_refused(t, words);                                                                  \
    } while (0)

static void bad_arguments(const void *parameters) {
    batch good = random_batch(*(const batch_case *)parameters);
    lay_out(&good);
    REFUSED(t.a.view.batch = -1, "negative");
    REFUSED(t.b.view.stride = -1, "negative");
    REFUSED(t.b.view.batch = 2, "B is a batch of 2, but A is one of 3");
    REFUSED(t.w.view.batch = 1, "w is a batch of 1");
    REFUSED(t.w.view.batch = 0, "w is a batch of 0");
    REFUSED(t.x.view.batch = 4, "x is a batch of 4");
    REFUSED(t.a.view.batch = 0, "but A is one of 0");
    REFUSED(t.w.view.stride--, "members of w overlap");
    REFUSED(t.x.view.stride--, "members of x overlap");
    REFUSED(t.x.view.stride = 0, "members of x overlap");
    REFUSED((t.x.view.data = t.a.view.data, t.a.view.stride = 0), "x starts where A does");
    REFUSED(t.a.view.data = nullptr, "NULL");
    REFUSED(t.a.view.cols--, "square");
    REFUSED(t.b.view.type = EGP_F32, "type");
    REFUSED(t.w.view.rows--, "w is");
    REFUSED((t.options.range = EGP_INDEX, t.options.last = t.what.n), "index range");
    for (int k = 0; k < good.what.count; k++) {
        good.results[k].status = EGP_INVALID_ARGUMENT;
    }
    expect_batch(&good, ~0U);
    ck_assert_int_eq(egp_eig_batch(nullptr, good.a.view, good.b.view, good.w.view, good.x.view,
                                   nullptr, nullptr),
                     EGP_INVALID_ARGUMENT);
}

static void empty(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    lay_out(&t);
    t.results[0].status = EGP_DECLINED;
    EXPECT_OK(tested, egp_eig_batch(tested, egp_batch(t.a.view, 0, 0), egp_member(t.b.view, 0),
                                    egp_batch(t.w.view, 0, 0), egp_none(), nullptr, t.results));
    ck_assert_int_eq(t.results[0].status, EGP_DECLINED);
    expect_batch(&t, ~0U);

    t.what.n = 0;
    t = random_batch(t.what);
    EXPECT_OK(tested, solve_batch(tested, &t));
    expect_batch(&t, 0);
}

/* ---- Memory ---- */

static void second_call(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *ctx = fresh_context(0);
    EXPECT_OK(ctx, solve_batch(ctx, &t));
    const size_t held = egp_workspace_held(ctx);
    batch again = random_batch(t.what);
    EXPECT_OK(ctx, solve_batch(ctx, &again));
    ck_assert_uint_gt(held, 0);
    ck_assert_uint_eq(egp_workspace_held(ctx), held);
    expect_batch(&again, 0);
}

static void limited(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *free_ctx = fresh_context(0);
    EXPECT_OK(free_ctx, solve_batch(free_ctx, &t));
    download_batch(&t);

    /* Room for some of the pencils; and for one larger problem, but not beside them. */
    const size_t whole = egp_workspace_held(free_ctx);
    problem large = random_problem(t.what.type, t.what.n + 1, t.what.kind);
    const call single = prepare_call(&large, (request){});
    size_t one = 0;
    EXPECT_OK(tested, egp_eig_workspace(tested, single.a.view, single.b.view, single.w.view,
                                        single.x.view, nullptr, &one));
    const size_t limit = whole > one ? one + (whole - one) / 2 : one;
    egp_context *ctx = fresh_context(limit);
    for (int round = 0; round < 2; round++) {
        batch parts = t;
        egp_reset_profile(ctx, false);
        EXPECT_OK(ctx, solve_batch(ctx, &parts));
        ck_assert_uint_le(egp_workspace_held(ctx), limit);
        ck_assert(!tested_on_device() ||
                  calls_of(ctx, EGP_OP_scale_in) > calls_of(free_ctx, EGP_OP_scale_in));
        download_batch(&parts);
        for (int k = 0; k < t.what.count; k++) {
            expect_same_bits(&t, k, &parts, k);
        }
        expect_solved(ctx, &large, (request){});
        ck_assert_uint_le(egp_workspace_held(ctx), limit);
    }

    egp_context *starved = fresh_context(100);
    EXPECT_FAILURE(starved, solve_batch(starved, &t), EGP_NO_MEMORY, "limit");
    for (int k = 0; k < t.what.count; k++) {
        ck_assert_int_eq(t.results[k].status, EGP_NO_MEMORY);
    }
    expect_batch(&t, ~0U);
}

/* ---- Cases ---- */

#define ADD(function, c, label)                                                                    \
    ADD_CASE(function, c, (c).n, "batches %s %c %" PRId64 " %s", label, type_letter((c).type),     \
             (c).n, problem_names[(c).kind])

static void add_orders(batch_case c) {
    /* A device's block holds a member up to about 64 to 230, by the type and the device. */
    static const int64_t orders[] = {1, 2, 3, 32, 33, 65, 100, 129, 177, 260};
    for (int i = 0; i < COUNT(orders); i++) {
        c.n = orders[i];
        c.count = c.n > 100 ? 2 : 3;
        c.layout = (layout)((i + c.kind) % LAYOUTS);
        c.request =
            (request){.triangle = (egp_triangle)(i % 2), .on_device = i / 2 % 2 * DEVICE_ALL};
        if (c.n <= 65 || (i + (int)c.type) % PROBLEM_KINDS == c.kind) {
            ADD(answers, c, "orders");
        }
    }
}

static void add_variants(batch_case base) {
    static const struct {
        const char *name;
        batch_case c;
    } variants[] = {
        {"values", {.request = {.values_only = true, .on_device = DEVICE_W}}},
        {"index", {.layout = PADDED, .request = {.range = EGP_INDEX, .first = 2, .last = 4}}},
        {"index-values",
         {.request = {.range = EGP_INDEX, .first = 6, .last = 6, .values_only = true}}},
        {"index-in-a",
         {.request = {.range = EGP_INDEX,
                      .first = 1,
                      .last = 5,
                      .x_is_a = true,
                      .on_device = DEVICE_ALL}}},
        {"interval", {.layout = SPACED, .request = {.range = EGP_INTERVAL}}},
        {"shared-b", {.shared_b = true, .request = {.overwrite = true, .on_device = DEVICE_A}}},
        {"shared-device-b",
         {.shared_b = true, .request = {.overwrite = true, .on_device = DEVICE_B}}},
        {"in-place",
         {.layout = INTERLEAVED,
          .request = {.overwrite = true, .x_is_a = true, .on_device = DEVICE_ALL}}},
        {"x-is-a", {.layout = PADDED, .request = {EGP_UPPER, .x_is_a = true}}},
        {"one-stage", {.request = {.reduction = EGP_ONE_STAGE, .on_device = DEVICE_X}}},
        {"two-stage", {.request = {.reduction = EGP_TWO_STAGE}}},
        {"small-blocks", {.settings = SMALL_BLOCKS " batch_block=7 small_eig_up_to=0"}},
        {"host-steps", {.settings = "host_potrf_from=1 host_leaves_from=1 host_deflate_from=1"}},
        {"one-by-one",
         {.shared_b = true, .request = {.overwrite = true}, .settings = "batch_up_to=0"}},
    };
    for (int i = 0; i < COUNT(variants); i++) {
        batch_case c = variants[i].c;
        c.type = base.type;
        c.kind = base.kind;
        c.count = 3;
        c.n = (i + c.kind + (int)c.type / 2) % 2 ? 37 : 7;
        ADD(answers, c, variants[i].name);
    }
}

static void add_failures(batch_case c) {
    for (flaw kind = 0; kind < FLAWS; kind++) {
        /* An overflow shows only once the inputs may have been overwritten. */
        const bool in_place = kind != TOO_LARGE && c.n > 32;
        c.request = (request){
            .overwrite = in_place, .x_is_a = in_place, .on_device = in_place * DEVICE_ALL};
        const failure_case failure = {c, kind};
        ADD_CASE(failures, failure, c.n, "batches failure %s %c %" PRId64, flaws[kind].name,
                 type_letter(c.type), c.n);
    }
}

void add_batch_cases(void) {
    for (int i = 0; i < COUNT(floating_types); i++) {
        const egp_type type = floating_types[i];
        for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
            batch_case c = {type, .n = (i + kind) % 2 ? 34 : 5, .kind = kind, .count = 8};
            add_orders(c);
            add_variants(c);
            ADD(scales, c, "scales");
        }
        for (int64_t n = 5; n < 300; n = 2 * n + 25) {
            const batch_case c = {type, n, i % 2 ? EGP_AX_LBX : STANDARD, .count = n < 100 ? 7 : 3};
            ADD(independence, c, "independence");
        }
        for (int64_t n = 3; n < 50; n = 3 * n + 4) {
            batch_case c = {type, n, (i + n) % 2 ? EGP_AX_LBX : STANDARD, .count = MOST_PENCILS};
            if (n <= 32) {
                ADD(unlike_neighbours, c, "neighbours");
            }
            c.count = 1;
            ADD(quiet_lanes, c, "quiet");
        }
        const batch_case lone = {type, 1, STANDARD, .count = 1};
        ADD(quiet_after_huge, lone, "quiet-after-huge");
        add_failures((batch_case){type, 5, EGP_AX_LBX, .count = 5});
        add_failures((batch_case){type, 33, EGP_AX_LBX, .count = 5, .layout = PADDED});
        const batch_case several = {type, i % 2 ? 33 : 9, EGP_AX_LBX, .count = 11};
        ADD(second_call, several, "second-call");
        ADD(limited, several, "memory-limit");
    }
    const batch_case in_panels = {EGP_C64, 100, STANDARD, .count = 2,
                                  .settings = "most_resident_blocks=1"};
    ADD(answers, in_panels, "in-panels");
    const batch_case on_threads = {EGP_F64, 40, EGP_AX_LBX, .count = 2};
    ADD(like_the_context, on_threads, "threads");
    const batch_case three = {EGP_F64, 4, EGP_AX_LBX, .count = 3};
    ADD(bad_arguments, three, "arguments");
    ADD(empty, three, "empty");
    const int64_t count = EGP_MOST_MEMBERS + 2;
    ADD_CASE(past_a_grid, count, 512, "batches past-a-grid");
}
