/* Contexts: opening, settings, workspace, the profile and streams. */
#include "harness.h"

#include "check/solving.h"

#include <inttypes.h>
#include <omp.h>

/* Every case here takes the order of its problem. */
static int64_t order(const void *parameters) {
    return *(const int64_t *)parameters;
}

/* ---- Opening ---- */

static void expect_unavailable(egp_context_options options, const char *words) {
    egp_context *ctx = nullptr;
    EXPECT_FAILURE(ctx, egp_create(&ctx, &options), EGP_NO_BACKEND, words);
    problem p = random_problem(EGP_F64, 2, STANDARD);
    call c = prepare_call(&p, (request){});
    EXPECT_FAILURE(ctx, make_call(ctx, &c), EGP_NO_BACKEND, words);
    egp_destroy(ctx);
}

static void unavailable(const void *) {
    expect_unavailable((egp_context_options){.backend = "abacus"}, "no backend 'abacus'");
    expect_unavailable((egp_context_options){.backend = "./absent.so"}, "absent.so");
    egp_context_options options = tested_options();
    options.device = 9999;
    expect_unavailable(options, "9999");
    options.device = -1;
    expect_unavailable(options, "-1");
}

static void defaults(const void *) {
    /* [2 1; 1 2] x = λ diag(4, 4) x */
    const double a[] = {2, 1, 1, 2};
    const double b[] = {4, 0, 0, 4};
    double w[2];
    egp_context *ctx = nullptr;
    EXPECT_OK(ctx, egp_create(&ctx, nullptr));
    EXPECT_OK(ctx, egp_eig(ctx, egp_host_matrix(EGP_F64, 2, 2, a, 2),
                           egp_host_matrix(EGP_F64, 2, 2, b, 2),
                           egp_host_matrix(EGP_F64, 2, 1, w, 2), egp_none(), nullptr, nullptr));
    ck_assert_double_eq_tol(w[0], 0.25, 1e-15);
    ck_assert_double_eq_tol(w[1], 0.75, 1e-15);
    bool listed = false;
    for (int i = 0; egp_backend_name(i); i++) {
        listed |= strcmp(egp_backend_name(i), egp_device(ctx)->backend) == 0;
    }
    ck_assert(listed);
    egp_destroy(ctx);

    const egp_device_info *info = egp_device(tested);
    ck_assert(*info->device && *info->libraries);
    ck_assert(info->memory_bytes > 0 && info->device_count > 0 && info->compute_units > 0);
}

static void null_pointers(const void *) {
    const egp_view none = egp_none();
    const egp_view one = zeros(EGP_F64, 1, 1);
    ck_assert_int_eq(egp_create(nullptr, nullptr), EGP_INVALID_ARGUMENT);
    ck_assert_int_eq(egp_eig(nullptr, one, none, one, none, nullptr, nullptr),
                     EGP_INVALID_ARGUMENT);
    ck_assert_int_eq(egp_axpby(nullptr, 1, one, 0, one), EGP_INVALID_ARGUMENT);
    ck_assert_int_eq(egp_set_setting(nullptr, "leaf_width", 1), EGP_INVALID_ARGUMENT);
    ck_assert_str_ne(egp_message(nullptr), "");
    egp_destroy(nullptr);
    EXPECT_FAILURE(tested, egp_eig_workspace(tested, one, none, one, none, nullptr, nullptr),
                   EGP_INVALID_ARGUMENT, "bytes is NULL");
    EXPECT_FAILURE(tested, egp_get_setting(tested, "leaf_width", nullptr), EGP_INVALID_ARGUMENT,
                   "value is NULL");
    EXPECT_FAILURE(tested, egp_set_setting(tested, nullptr, 1), EGP_INVALID_ARGUMENT, "no setting");
}

static void settings(const void *) {
    ck_assert_ptr_nonnull(egp_setting_name(0));
    for (int i = 0; egp_setting_name(i); i++) {
        const char *name = egp_setting_name(i);
        int64_t value = 0;
        EXPECT_OK(tested, egp_set_setting(tested, name, 1));
        EXPECT_FAILURE(tested, egp_set_setting(tested, name, -1), EGP_INVALID_ARGUMENT, name);
        EXPECT_OK(tested, egp_get_setting(tested, name, &value));
        ck_assert_int_eq(value, 1);
    }
    EXPECT_FAILURE(tested, egp_set_setting(tested, "leaf_width", EGP_MAX_LEAF_WIDTH + 1),
                   EGP_INVALID_ARGUMENT, "not 33");
    EXPECT_FAILURE(tested, egp_set_setting(tested, "colour", 1), EGP_INVALID_ARGUMENT, "'colour'");
}

/* Whatever a setting accepts has to work. */
static void largest_settings(const void *parameters) {
    for (int i = 0; egp_setting_name(i); i++) {
        int64_t value = INT64_MAX;
        while (value > 0 && egp_set_setting(tested, egp_setting_name(i), value) != EGP_OK) {
            value /= 2;
        }
    }
    problem p = random_problem(EGP_F64, order(parameters), EGP_AX_LBX);
    expect_solved(tested, &p, (request){});
}

static egp_reduction reduction_of(problem *p, request r) {
    return expect_solved(tested, p, r).reduction;
}

static void choice_of_reduction(const void *) {
    problem p = random_problem(EGP_F64, 40, STANDARD);
    apply_settings(tested, "two_stage_values_from=40 two_stage_vectors_from=41");
    ck_assert_int_eq(reduction_of(&p, (request){}), EGP_ONE_STAGE);
    ck_assert_int_eq(reduction_of(&p, (request){.values_only = true}), EGP_TWO_STAGE);
    ck_assert_int_eq(reduction_of(&p, (request){.range = EGP_INDEX, .last = 9}), EGP_TWO_STAGE);
    ck_assert_int_eq(reduction_of(&p, (request){.range = EGP_INDEX, .last = 10}), EGP_ONE_STAGE);
    expect_solved(tested, &p, (request){.reduction = EGP_TWO_STAGE});
    expect_solved(tested, &p, (request){.reduction = EGP_ONE_STAGE, .values_only = true});

    /* Complex types switch half as late again. */
    p = random_problem(EGP_C64, 60, STANDARD);
    ck_assert_int_eq(reduction_of(&p, (request){}), EGP_ONE_STAGE);
    ck_assert_int_eq(reduction_of(&p, (request){.values_only = true}), EGP_TWO_STAGE);
    p = random_problem(EGP_C32, 59, STANDARD);
    ck_assert_int_eq(reduction_of(&p, (request){.values_only = true}), EGP_ONE_STAGE);
}

/* Several times what a GPU backend stages at once, between blocks of larger matrices. */
static void large_transfer(const void *) {
    enum { ROWS = 3001, COLS = 2900 };
    const egp_view sent = egp_block(case_matrix(cpu, EGP_F64, ROWS + 2, COLS), 1, 0, ROWS, COLS);
    const egp_view there =
        egp_block(case_matrix(tested, EGP_F64, ROWS + 5, COLS), 3, 0, ROWS, COLS);
    const egp_view padded = zeros(EGP_F64, ROWS + 1, COLS);
    const egp_view back = egp_block(padded, 1, 0, ROWS, COLS);
    fill_random(sent, 1);
    EXPECT_OK(tested, egp_transfer(tested, sent, there));
    EXPECT_OK(tested, egp_transfer(tested, there, back));
    ck_assert(same_bits(sent, back));
    ck_assert(same_bits(zeros(EGP_F64, 1, COLS), padded));
}

/* ---- Workspace ---- */

static size_t query_workspace(call c) {
    size_t bytes = 0;
    c.a.view.data = c.b.view.data = c.w.view.data = c.x.view.data = nullptr;
    EXPECT_OK(tested, egp_eig_workspace(tested, c.a.view, c.b.view, c.w.view, c.x.view, &c.options,
                                        &bytes));
    return bytes;
}

static void workspace(const void *parameters) {
    const int64_t n = order(parameters);
    const egp_type type = floating_types[pick(COUNT(floating_types))];
    problem p = random_problem(type, n, (int)pick(PROBLEM_KINDS));
    request r = {.first = n / 3, .last = n / 2};
    r.range = (egp_range)pick(3);
    r.values_only = pick(3) == 0;
    r.overwrite = pick(2);
    r.reduction = pick(2) ? EGP_ONE_STAGE : EGP_TWO_STAGE;
    r.on_device = tested_on_device() ? (unsigned)pick(DEVICE_ALL + 1) : 0;
    call c = prepare_call(&p, r);
    const size_t bytes = query_workspace(c);

    egp_context *ctx = fresh_context(bytes);
    ck_assert_uint_eq(egp_workspace_held(ctx), 0);
    expect_solved(ctx, &p, r);
    const size_t held = egp_workspace_held(ctx);
    ck_assert_uint_le(held, bytes);
    ck_assert_uint_ge(held, bytes - bytes / 4);
    EXPECT_OK(ctx, make_call(ctx, &c));
    ck_assert_uint_eq(egp_workspace_held(ctx), held);
}

/* LAPACK's dsygvd takes 2 n² doubles beside A and B, which it overwrites. */
static void workspace_growth(const void *) {
    const int64_t n = 8192;
    const size_t matrix = (size_t)(n * n) * sizeof(double);
    call c = {.a.view = egp_host_matrix(EGP_F64, n, n, nullptr, n),
              .w.view = egp_host_matrix(EGP_F64, n, 1, nullptr, n)};
    c.a.view.memory = egp_device(tested)->memory;
    c.b = c.x = c.a;
    if (egp_device(tested)->memory_bytes < matrix) {
        skip_this_case("the backend has too little memory");
        return;
    }
    ck_assert_uint_le(query_workspace(c), 4 * matrix);
    c.options.overwrite = true;
    ck_assert_uint_le(query_workspace(c), 2 * matrix);
}

typedef struct footprint_case {
    egp_type type;
    int64_t n;
} footprint_case;

/* A, B, X, w and the workspace together, all in the backend's memory. */
static void footprint(const void *parameters) {
    const footprint_case *f = parameters;
    const double matrix = (double)(f->n * f->n * egp_type_size(f->type));
    if ((double)egp_device(tested)->memory_bytes < matrix) {
        skip_this_case("the backend has too little memory");
        return;
    }
    call c = {.a.view = egp_host_matrix(f->type, f->n, f->n, nullptr, f->n),
              .w.view = egp_host_matrix(egp_real_type(f->type), f->n, 1, nullptr, f->n)};
    c.a.view.memory = c.w.view.memory = egp_device(tested)->memory;
    c.b = c.x = c.a;
    for (int i = 0; i < 2 * (EGP_TWO_STAGE + 1); i++) {
        c.options = (egp_eig_options){.overwrite = i % 2, .reduction = (egp_reduction)(i / 2)};
        const int threads = omp_get_max_threads();
        omp_set_num_threads(256); /* each thread of the CPU has scratch */
        const double total = 3 + 1 / (double)f->n + (double)query_workspace(c) / matrix;
        omp_set_num_threads(threads);
        EXPECT(total <= (c.options.overwrite ? 4.5 : 6),
               "%.3f n² elements with overwrite = %d, reduction = %d", total, i % 2, i / 2);
    }
}

static void memory_limit(const void *parameters) {
    problem p = random_problem(EGP_F64, order(parameters), EGP_AX_LBX);
    call c = prepare_call(&p, (request){.overwrite = true});
    const size_t limit = query_workspace(c) - 1;
    egp_context *ctx = fresh_context(limit);
    EXPECT_FAILURE(ctx, make_call(ctx, &c), EGP_NO_MEMORY, "limit");
    ck_assert_uint_le(egp_workspace_held(ctx), limit);
    expect_inputs_intact(&c);
    problem smaller = random_problem(EGP_F64, 5, EGP_AX_LBX);
    expect_solved(ctx, &smaller, (request){});
}

/* ---- Profile ---- */

typedef const egp_timing *timing_list(const egp_context *ctx, int index);

static egp_timing total(timing_list *list) {
    egp_timing sum = {};
    for (int i = 0; list(tested, i); i++) {
        const egp_timing *timing = list(tested, i);
        ck_assert(*timing->name && timing->seconds >= 0 && timing->host_calls <= timing->calls);
        sum.calls += timing->calls;
        sum.host_calls += timing->host_calls;
        sum.seconds += timing->seconds;
    }
    return sum;
}

static void profile(const void *parameters) {
    problem p = random_problem(EGP_F64, order(parameters), EGP_AX_LBX);
    apply_settings(tested, SMALL_BLOCKS
                   " small_eig_up_to=0 host_potrf_from=0 host_leaves_from=0 host_deflate_from=0");
    const solution untimed = expect_solved(tested, &p, (request){});
    const egp_timing counted = total(egp_operator_timing);
    ck_assert(counted.calls > 0 && counted.host_calls == 0 && counted.seconds == 0);

    call c = prepare_call(&p, (request){});
    egp_reset_profile(tested, true);
    ck_assert_int_eq(total(egp_operator_timing).calls + total(egp_stage_timing).calls, 0);
    EXPECT_OK(tested, make_call(tested, &c));
    expect_same_answer(&c, untimed);
    ck_assert_int_eq(total(egp_operator_timing).calls, counted.calls);
    ck_assert(total(egp_operator_timing).seconds > 0 && total(egp_stage_timing).seconds > 0);

    apply_settings(tested, "host_leaves_from=1");
    EXPECT_OK(tested, make_call(tested, &c));
    ck_assert_int_eq(total(egp_operator_timing).host_calls, tested_on_device());
}

/* ---- Streams ---- */

static void callers_stream(const void *parameters) {
    egp_context *caller = fresh_context(0);
    if (!tested_on_device()) {
        ck_assert_ptr_null(egp_stream(caller));
        EXPECT_FAILURE(tested, egp_set_stream(tested, caller), EGP_INVALID_ARGUMENT, "no streams");
        return;
    }
    problem p = random_problem(EGP_F64, 20, EGP_AX_LBX);
    const request r = {.on_device = DEVICE_ALL};
    const solution expected = expect_solved(tested, &p, r);
    call c = prepare_call(&p, r);
    const egp_view late = copy_to(tested, c.a.whole);
    const egp_view factor = copy_to(tested, zeros(EGP_F64, order(parameters), order(parameters)));
    const egp_view product = copy_to(tested, factor);
    EXPECT_OK(tested, egp_clear_upper(tested, NAN, c.a.view));
    EXPECT_OK(tested, egp_synchronize(tested));

    void *own = egp_stream(tested);
    EXPECT_OK(tested, egp_set_stream(tested, egp_stream(caller)));
    ck_assert(egp_stream(tested) == egp_stream(caller) && egp_stream(tested) != own);
    /* A is only right once the caller's stream has got through these products. */
    for (int i = 0; i < 20; i++) {
        EXPECT_OK(caller, egp_gemm(caller, EGP_PLAIN, EGP_PLAIN, 1, factor, factor, 0, product));
    }
    EXPECT_OK(caller, egp_axpby(caller, 1, late, 0, c.a.whole));
    EXPECT_OK(tested, make_call(tested, &c));
    expect_same_answer(&c, expected);
    EXPECT_OK(tested, egp_set_stream(tested, nullptr));
    ck_assert_ptr_eq(egp_stream(tested), own);
}

void add_context_cases(void) {
    static const struct {
        const char *name;
        case_function *run;
        int64_t orders[12];
    } tests[] = {
        {"unavailable", unavailable, {2}},
        {"defaults", defaults, {2}},
        {"null-pointers", null_pointers, {1}},
        {"settings", settings, {1}},
        {"largest-settings", largest_settings, {70, 300}},
        {"choice-of-reduction", choice_of_reduction, {60}},
        {"large-transfer", large_transfer, {1}},
        {"workspace", workspace, {1, 2, 9, 17, 33, 40, 65, 100, 130, 257, 300}},
        {"workspace-growth", workspace_growth, {1}},
        {"memory-limit", memory_limit, {40, 300}},
        {"profile", profile, {20, 200}},
        {"callers-stream", callers_stream, {20, 2000}},
    };
    for (int i = 0; i < COUNT(tests); i++) {
        for (const int64_t *n = tests[i].orders; *n; n++) {
            ADD_CASE(tests[i].run, *n, *n, "api %s %" PRId64, tests[i].name, *n);
        }
    }
    static const int64_t large_orders[] = {4096, 8192, 12345, 32768};
    for (int i = 0; i < COUNT(large_orders) * COUNT(floating_types); i++) {
        const footprint_case c = {floating_types[i % COUNT(floating_types)],
                                  large_orders[i / COUNT(floating_types)]};
        ADD_CASE(footprint, c, 1, "api footprint %c %" PRId64, type_letter(c.type), c.n);
    }
}
