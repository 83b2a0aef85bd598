/* Each argument check: its status, its message, and that nothing is lost. */
#include "harness.h"

#include "check/solving.h"

#include <limits.h>

enum { N = 6 };

/* A valid call on which one thing is then spoilt. Overwriting is allowed, and must not happen. */
#define EXPECT_INVALID(spoil, words)                                                               \
    do {                                                                                           \
        call c = valid;                                                                            \
        spoil;                                                                                     \
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT, words);                \
        expect_inputs_intact(&valid);                                                              \
    } while (0)

static request overwriting(void) {
    return (request){.overwrite = true, .on_device = tested_on_device() ? DEVICE_ALL : 0};
}

static void bad_views(egp_type type) {
    problem p = random_problem(type, N, EGP_AX_LBX);
    const call valid = prepare_call(&p, overwriting());
    EXPECT_INVALID(c.a.view.data = nullptr, "A (6 x 6, ld 9) has a NULL data pointer");
    EXPECT_INVALID(c.b.view.data = nullptr, "B (6 x 6, ld 9) has a NULL data pointer");
    EXPECT_INVALID(c.w.view.data = nullptr, "w (6 x 1, ld 9) has a NULL data pointer");
    EXPECT_INVALID(c.x.view.data = nullptr, "x (6 x 6, ld 9) has a NULL data pointer");
    EXPECT_INVALID(c.a.view.data = (char *)c.a.view.data + 2, "not aligned");
    EXPECT_INVALID(c.a.view.ld = N - 1, "leading dimension");
    EXPECT_INVALID(c.x.view.ld = 0, "leading dimension");
    EXPECT_INVALID(c.a.view.rows = -1, "negative");
    EXPECT_INVALID(c.b.view.batch = -1, "negative");
    EXPECT_INVALID(c.b.view.batch = 2, "B must be one matrix");
    EXPECT_INVALID(c.a.view = egp_none(), "A must be one matrix");
    EXPECT_INVALID(c.w.view = egp_none(), "w must be one matrix");
    EXPECT_INVALID(c.a.view.type = (egp_type)9, "unknown type");
    EXPECT_INVALID(c.a.view.type = EGP_I32, "not floating point");
    EXPECT_INVALID(c.b.view.type = type == EGP_F32 ? EGP_C32 : EGP_F32, "B has the type");
    EXPECT_INVALID(c.x.view.type = type == EGP_F32 ? EGP_C32 : EGP_F32, "x has the type");
    EXPECT_INVALID(c.w.view.type = EGP_C32, "w has the type EGP_C32");
    EXPECT_INVALID(c.a.view.memory = (egp_memory)2, "unknown kind of memory");
    EXPECT_INVALID(c.a.view = egp_device_matrix(type, N, N, p.a.data, N), "device memory");
    if (tested_on_device()) {
        EXPECT_INVALID(c.x.view.memory = EGP_HOST, "x is not in the host memory");
    }
    expect_solved(tested, &p, overwriting());
}

static void bad_shapes_and_options(egp_type type) {
    problem p = random_problem(type, N, EGP_AX_LBX);
    call valid = prepare_call(&p, overwriting());
    EXPECT_INVALID(c.a.view.cols = N - 1, "A must be square, not 6 x 5");
    EXPECT_INVALID(c.b.view.rows = N - 1, "B is 5 x 6, but A is 6 x 6");
    EXPECT_INVALID(c.b.view.cols = N + 1, "B is 6 x 7");
    EXPECT_INVALID(c.w.view.rows = N - 1, "at least 6 rows");
    EXPECT_INVALID(c.w.view.cols = 2, "w is 6 x 2");
    EXPECT_INVALID(c.x.view.rows = N + 1, "x is 7 x 6");
    EXPECT_INVALID(c.x.view.cols = N - 1, "at least 6 columns");
    EXPECT_INVALID(c.options.problem = (egp_problem)3, "unknown problem 3");
    EXPECT_INVALID(c.options.triangle = (egp_triangle)2, "unknown triangle 2");
    EXPECT_INVALID(c.options.range = (egp_range)-1, "unknown range -1");
    EXPECT_INVALID(c.options.reduction = (egp_reduction)3, "unknown reduction 3");
    valid.options = (egp_eig_options){.range = EGP_INDEX, .first = 2, .last = 4, .overwrite = true};
    EXPECT_INVALID(c.options.first = -1, "index range -1:4");
    EXPECT_INVALID(c.options.first = 5, "index range 5:4");
    EXPECT_INVALID(c.options.last = N, "index range 2:6");
    EXPECT_INVALID(c.options.last = INT64_MAX, "index range");
    EXPECT_INVALID(c.w.view.rows = 2, "at least 3 rows");
    valid.options = (egp_eig_options){.range = EGP_INTERVAL, .high = 1, .overwrite = true};
    EXPECT_INVALID(c.options.low = 1, "(1, 1] needs low < high");
    EXPECT_INVALID(c.options.low = 2, "(2, 1] needs low < high");
    EXPECT_INVALID(c.options.high = NAN, "needs low < high");
    expect_solved(tested, &p, overwriting());
}

static egp_view claiming(egp_view a, int64_t rows, int64_t cols) {
    a.ld = rows;
    return egp_block(a, 0, 0, rows, cols);
}

/* No element may be read: the views claim far more than is there. */
static void huge_orders(egp_type type) {
    static const int64_t orders[] = {3000000, INT_MAX, INT64_C(1) << 32, INT64_MAX};
    problem p = random_problem(type, N, EGP_AX_LBX);
    const call valid = prepare_call(&p, overwriting());
    for (int i = 0; i < COUNT(orders); i++) {
        call c = valid;
        c.a.view = claiming(c.a.view, orders[i], orders[i]);
        c.b.view = claiming(c.b.view, orders[i], orders[i]);
        c.w.view = claiming(c.w.view, orders[i], 1);
        c.x.view = claiming(c.x.view, orders[i], orders[i]);
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_NO_MEMORY, "out of memory");
        expect_inputs_intact(&valid);
        egp_view view;
        EXPECT_FAILURE(tested, egp_allocate(tested, type, orders[i], orders[i], &view),
                       EGP_NO_MEMORY, "out of memory");
    }
    expect_solved(tested, &p, overwriting());
}

/* On diag(0, 1, ..., 5), whose eigenvalues are exact. */
static void interval_edges(egp_type type) {
    static const struct {
        double low, high;
        int64_t first, count;
    } intervals[] = {{1, 3, 2, 2}, {-INFINITY, 0, 0, 1}, {2.25, 2.75, 3, 0}, {5, INFINITY, N, 0}};
    problem p = {.a = zeros(type, N, N)};
    for (int64_t i = 0; i < N; i++) {
        put(p.a, i, i, (double)(N - 1 - i));
    }
    for (int i = 0; i < COUNT(intervals); i++) {
        call c = prepare_call(&p, (request){});
        c.options = (egp_eig_options){
            .range = EGP_INTERVAL, .low = intervals[i].low, .high = intervals[i].high};
        EXPECT_OK(tested, make_call(tested, &c));
        ck_assert_int_eq(c.result.first, intervals[i].first);
        ck_assert_int_eq(c.result.count, intervals[i].count);
        for (int64_t k = 0; k < c.result.count; k++) {
            ck_assert_double_eq(creal(get(c.w.view, k, 0)), (double)(c.result.first + k));
        }
    }
}

static void interval_without_room(egp_type type) {
    problem p = random_problem(type, N, EGP_AX_LBX);
    const request r = {.range = EGP_INTERVAL, .first = 1, .last = 4};
    for (int attempt = 0; attempt < 3; attempt++) {
        call c = prepare_call(&p, r);
        c.w.view.rows = attempt == 0 ? c.count - 1 : attempt == 1 ? 0 : c.count;
        c.x.view.cols -= attempt == 2;
        EXPECT_FAILURE(tested, make_call(tested, &c), EGP_INVALID_ARGUMENT, "holds 4 eigenvalues");
        ck_assert_int_eq(c.result.count, c.count);
        ck_assert_int_eq(c.result.first, c.first);
        expect_inputs_intact(&c);
    }
    expect_solved(tested, &p, r);
}

static void bad_operands(egp_type type) {
    const egp_view square = copy_to(tested, zeros(type, N, N));
    const egp_view tall = egp_block(square, 0, 0, N, 2);
    const egp_view wide = egp_block(square, 0, 0, 2, N);
    const egp_view column = egp_block(square, 0, 0, N, 1);
    const egp_view integers = copy_to(tested, zeros(EGP_I32, N, N));
    egp_view pair = square;
    pair.batch = 2;
#define EXPECT_BAD(call, words) EXPECT_FAILURE(tested, call, EGP_INVALID_ARGUMENT, words)
    EXPECT_BAD(egp_axpby(tested, 1, square, 0, tall), "axpby: a is 6 x 6, b is 6 x 2");
    EXPECT_BAD(egp_axpby(tested, 1, square, 0, integers), "b has the wrong type, EGP_I32");
    EXPECT_BAD(egp_axpby(tested, 1, square, 0, pair), "b is a batch of 2, not 1");
    EXPECT_BAD(egp_adjoint(tested, tall, tall), "adjoint: a is 6 x 2");
    EXPECT_BAD(egp_mirror(tested, (egp_triangle)2, 1, square, square), "mirror");
    EXPECT_BAD(egp_column_max(tested, EGP_LOWER, square, integers), "max has the wrong type");
    EXPECT_BAD(egp_gemv(tested, EGP_PLAIN, 1, tall, column, 0, column), "gemv: a is 6 x 2");
    EXPECT_BAD(egp_symv(tested, 1, tall, column, 0, column), "symv: a is 6 x 2");
    EXPECT_BAD(egp_gemm(tested, EGP_PLAIN, EGP_PLAIN, 1, tall, tall, 0, square),
               "gemm: a is 6 x 2");
    EXPECT_BAD(egp_symm(tested, 1, square, tall, 0, column), "symm: a is 6 x 6, b is 6 x 2");
    EXPECT_BAD(egp_syrk(tested, 1, square, 0, wide), "c is 2 x 6");
    EXPECT_BAD(egp_syrk(tested, 1, wide, 0, wide), "c is 2 x 6");
    EXPECT_BAD(egp_syr2k(tested, 1, wide, wide, 0, wide), "c is 2 x 6");
    EXPECT_BAD(egp_syr2k(tested, 1, tall, column, 0, square), "b is 6 x 1");
    EXPECT_BAD(egp_trsm(tested, EGP_RIGHT, EGP_PLAIN, square, tall), "trsm: l is 6 x 6");
    EXPECT_BAD(egp_trmm(tested, EGP_LEFT, (egp_trans)2, square, tall), "trmm");
    EXPECT_BAD(egp_potrf(tested, square, 0, integers), "info is 6 x 6");
    EXPECT_BAD(egp_householder(tested, tall, column), "householder: x is 6 x 2");
    EXPECT_BAD(egp_chase(tested, square, wide, column), "r is 2 x 6");
    EXPECT_BAD(egp_chase_back(tested, square, wide), "x is 2 x 6");
    EXPECT_BAD(egp_tridiagonalize(tested, tall, column), "tridiagonalize: a is 6 x 2");
    EXPECT_BAD(egp_band_panel(tested, tall, wide, tall), "band_panel: p is 6 x 2");
    const egp_view endless = egp_block(square, 0, 0, 1, EGP_MAX_EXTENT + INT64_C(1));
    EXPECT_BAD(egp_clear_upper(tested, 0, endless), "past the limit");
    EXPECT_BAD(egp_cholesky(tested, tall, nullptr), "6 x 2");
    EXPECT_BAD(egp_transfer(tested, square, tall), "must agree");
    EXPECT_BAD(egp_allocate(tested, type, -1, 1, &pair), "-1 x 1");
    if (tested_on_device()) {
        EXPECT_BAD(egp_axpby(tested, 1, zeros(type, N, N), 0, square), "a is in host memory");
    }
    EXPECT(same_bits(copy_to(cpu, square), zeros(type, N, N)), "a refused call wrote");
}

typedef struct argument_case {
    const char *name;
    void (*run)(egp_type type);
    egp_type type;
} argument_case;

static void run_argument_case(const void *parameters) {
    const argument_case *c = parameters;
    c->run(c->type);
}

void add_argument_cases(void) {
    static const argument_case cases[] = {
        {.name = "bad-views", .run = bad_views},
        {.name = "bad-shapes-and-options", .run = bad_shapes_and_options},
        {.name = "huge-orders", .run = huge_orders},
        {.name = "interval-edges", .run = interval_edges},
        {.name = "interval-without-room", .run = interval_without_room},
        {.name = "bad-operands", .run = bad_operands},
    };
    for (int i = 0; i < COUNT(cases) * COUNT(floating_types); i++) {
        argument_case c = cases[i / COUNT(floating_types)];
        c.type = floating_types[i % COUNT(floating_types)];
        ADD_CASE(run_argument_case, c, N, "api %s %c", c.name, type_letter(c.type));
    }
}
