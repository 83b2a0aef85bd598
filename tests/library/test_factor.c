/* One B for many A: egp_factor_b and the calls on its handle. */
#include "accuracy.h"
#include "harness.h"

#include "check/solving.h"

#include <eigenport/backend.h>
#include <inttypes.h>

typedef struct factor_case {
    egp_type type;
    int64_t n;
} factor_case;

static void destroy(void *factor) {
    egp_destroy_factor(factor);
}

static egp_b_factor *factor_of(egp_context *ctx, const call *c) {
    egp_b_factor *factor;
    egp_eig_result result;
    EXPECT_OK(ctx, egp_factor_b(ctx, c->b.view, &c->options, &factor, &result));
    release_after_case(destroy, factor);
    ck_assert(result.rank == c->b.view.rows && result.condition >= 1 && result.condition < 20);
    return factor;
}

static egp_status solve_with(egp_context *ctx, const egp_b_factor *factor, call *c) {
    return egp_eig_factored(ctx, c->a.view, factor, c->w.view, c->x.view, &c->options, &c->result);
}

static int64_t cholesky_calls(const egp_context *ctx) {
    return egp_operator_timing(ctx, EGP_OP_potrf)->calls;
}

/* One factor serves every problem, range and memory, with the bits of a lone solve. */
static void many_solves(const void *parameters) {
    const factor_case *f = parameters;
    apply_settings(tested, pick(2) ? SMALL_BLOCKS : "");
    const problem first = random_problem(f->type, f->n, EGP_AX_LBX);
    scale_matrix(first.b, pick(2) ? 1 : is_single(f->type) ? 1e-12 : 1e100);
    const egp_b_factor *factor = nullptr;
    const egp_reduction reduction = (egp_reduction)pick(3); /* a small B's factor depends on it */
    for (int kind = 0; kind < STANDARD; kind++) {
        problem p = random_problem(f->type, f->n, kind);
        p.b = first.b;
        request r = random_request(f->n);
        r.reduction = reduction;
        const solution lone = expect_solved(tested, &p, r);
        call c = prepare_call(&p, r);
        factor = factor ? factor : factor_of(tested, &c);
        egp_reset_profile(tested, false);
        EXPECT_OK(tested, solve_with(tested, factor, &c));
        ck_assert_int_eq(cholesky_calls(tested), 0);
        ck_assert(c.result.count == c.count && c.result.first == c.first && c.result.rank == f->n);
        expect_same_answer(&c, lone);
        expect_inputs_intact(&c);
    }
}

static void overwriting(const void *parameters) {
    const factor_case *f = parameters;
    problem p = random_problem(f->type, f->n, (int)pick(STANDARD));
    const request r = {.overwrite = true,
                       .triangle = (egp_triangle)pick(2),
                       .on_device = tested_on_device() ? DEVICE_ALL : 0};
    const call kept = prepare_call(&p, r);
    const egp_b_factor *factor = factor_of(tested, &kept);
    for (int i = 0; i < 2; i++) {
        call c = prepare_call(&p, r);
        EXPECT_OK(tested, solve_with(tested, factor, &c));
        expect_accurate(&p, (solution){.w = copy_to(cpu, c.w.view), .x = copy_to(cpu, c.x.view)},
                        0);
        c.x = kept.b;
        EXPECT_FAILURE(tested, solve_with(tested, factor, &c), EGP_INVALID_ARGUMENT,
                       "x overlaps B");
    }
}

/* With a limit of just what the first solve took, any further workspace would be an error. */
static void no_allocation(const void *parameters) {
    const factor_case *f = parameters;
    problem p = random_problem(f->type, f->n, EGP_AX_LBX);
    const request r = {.on_device = tested_on_device() ? (unsigned)pick(DEVICE_ALL + 1) : 0};
    call c = prepare_call(&p, r);
    const egp_b_factor *factor = factor_of(tested, &c);
    egp_context *first = fresh_context(0);
    EXPECT_OK(first, solve_with(first, factor, &c));
    const size_t held = egp_workspace_held(first);
    size_t lone;
    EXPECT_OK(first,
              egp_eig_workspace(first, c.a.view, c.b.view, c.w.view, c.x.view, nullptr, &lone));
    ck_assert_uint_le(held + (size_t)(f->n * f->n * egp_type_size(f->type)), lone);

    egp_context *ctx = fresh_context(held);
    for (int i = 0; i < 3; i++) {
        p.a = random_problem(f->type, f->n, STANDARD).a;
        c = prepare_call(&p, r);
        EXPECT_OK(ctx, solve_with(ctx, factor, &c));
        ck_assert_uint_eq(egp_workspace_held(ctx), held);
    }
}

static void expect_cholesky(egp_view b, egp_view copy, egp_triangle triangle, double scale) {
    for (int64_t j = 0; j < b.cols; j++) {
        for (int64_t i = j; i < b.rows; i++) {
            double complex sum = 0;
            for (int64_t k = 0; k <= j; k++) {
                sum += hermitian_element(copy, triangle, i, k) *
                       conj(hermitian_element(copy, triangle, j, k));
            }
            EXPECT(cabs(sum - get(b, i, j)) <= accuracy_bound(b.type, b.rows) * scale,
                   "L Lᴴ is not B at (%" PRId64 ", %" PRId64 ")", i, j);
        }
    }
}

static void copying(const void *parameters) {
    const factor_case *f = parameters;
    for (int variant = 0; variant < 4; variant++) {
        const bool in_place = variant & 2;
        const double scale = pick(2) ? 1 : is_single(f->type) ? 1e20 : 1e-200;
        problem p = random_problem(f->type, f->n, EGP_AX_LBX);
        scale_matrix(p.b, scale);
        const bool on_device = tested_on_device() && (in_place || pick(2));
        const request r = {.triangle = (egp_triangle)(variant & 1),
                           .overwrite = in_place,
                           .on_device = on_device ? DEVICE_ALL : 0};
        call c = prepare_call(&p, r);
        egp_b_factor *factor = factor_of(tested, &c);
        EXPECT_OK(tested, egp_copy_cholesky(tested, factor, r.triangle, c.b.view));
        const egp_view copy = copy_to(cpu, c.b.view);
        expect_cholesky(p.b, copy, r.triangle, scale);
        if (in_place) {
            EXPECT_FAILURE(tested, solve_with(tested, factor, &c), EGP_INVALID_ARGUMENT, "over it");
            continue;
        }
        for (int64_t j = 1; j < f->n; j++) {
            const int64_t i = pick(j);
            ck_assert(isnan(creal(r.triangle == EGP_LOWER ? get(copy, i, j) : get(copy, j, i))));
        }
        EXPECT_OK(tested, solve_with(tested, factor, &c));
    }
}

/* A batch that is solved one pencil after another factors its one B once. */
static void shared_in_batch(const void *parameters) {
    enum { PENCILS = 3 };
    const factor_case *f = parameters;
    const int64_t n = f->n;
    problem p = random_problem(f->type, n, EGP_AX_LBX);
    apply_settings(tested, "batch_up_to=0");
    call c = prepare_call(&p, (request){.values_only = true});
    egp_reset_profile(tested, false);
    EXPECT_OK(tested, make_call(tested, &c));
    const int64_t calls = cholesky_calls(tested);

    const egp_view a = egp_batch(c.a.view, PENCILS, 0);
    const egp_view all = case_matrix(cpu, egp_real_type(f->type), n, PENCILS);
    const egp_view w = egp_batch(egp_block(all, 0, 0, n, 1), PENCILS, n);
    egp_eig_result results[PENCILS];
    egp_reset_profile(tested, false);
    EXPECT_OK(tested, egp_eig_batch(tested, a, c.b.view, w, egp_none(), nullptr, results));
    ck_assert_int_eq(cholesky_calls(tested), calls);
    for (int k = 0; k < PENCILS; k++) {
        ck_assert(same_bits(egp_member(w, k), c.w.view) && results[k].rank == n);
    }
    put(c.b.view, 0, 0, -1);
    EXPECT_FAILURE(tested, egp_eig_batch(tested, a, c.b.view, w, egp_none(), nullptr, results),
                   EGP_NOT_POSITIVE_DEFINITE, "order 1.");
    ck_assert(results[PENCILS - 1].status == EGP_NOT_POSITIVE_DEFINITE);
}

#define EXPECT_INVALID(call, words) EXPECT_FAILURE(tested, call, EGP_INVALID_ARGUMENT, words)

static void bad_arguments(const void *parameters) {
    const factor_case *f = parameters;
    problem p = random_problem(f->type, f->n, EGP_AX_LBX);
    problem other = random_problem(f->type, f->n + 1, EGP_AX_LBX);
    call c = prepare_call(&p, (request){}), larger = prepare_call(&other, (request){});
    egp_b_factor *factor = factor_of(tested, &c), *none = factor;
    EXPECT_INVALID(egp_factor_b(tested, c.b.view, nullptr, nullptr, nullptr), "factor is NULL");
    EXPECT_INVALID(egp_factor_b(tested, egp_none(), nullptr, &none, nullptr),
                   "B must be one matrix");
    ck_assert(!none);
    EXPECT_INVALID(
        egp_factor_b(tested, egp_block(larger.b.view, 0, 0, 2, 1), nullptr, &none, nullptr),
        "square");
    EXPECT_INVALID(solve_with(tested, nullptr, &c), "factor is NULL");
    EXPECT_INVALID(solve_with(tested, factor, &larger), "but A is");
    EXPECT_INVALID(egp_copy_cholesky(tested, factor, EGP_LOWER, larger.b.view), "destination is");
    EXPECT_INVALID(egp_copy_cholesky(tested, factor, (egp_triangle)2, c.b.view), "triangle");
    egp_context *foreign = strcmp(egp_device(tested)->backend, "reference") ? reference : cpu;
    EXPECT_FAILURE(foreign, solve_with(foreign, factor, &c), EGP_INVALID_ARGUMENT, "belongs to");

    put(c.a.view, 0, 0, NAN);
    EXPECT_FAILURE(tested, solve_with(tested, factor, &c), EGP_NOT_FINITE, "A has NaN");
    put(p.b, f->n - 1, f->n - 1, 0);
    c = prepare_call(&p, (request){.overwrite = true});
    egp_eig_result result;
    EXPECT_FAILURE(tested, egp_factor_b(tested, c.b.view, &c.options, &none, &result),
                   EGP_NOT_POSITIVE_DEFINITE, "options.condense");
    ck_assert(!none && result.failed_order == f->n);
    expect_inputs_intact(&c);
    egp_destroy_factor(nullptr);
}

void add_factor_cases(void) {
    static const struct {
        const char *name;
        case_function *run;
        int64_t orders[6];
    } kinds[] = {
        {"many-solves", many_solves, {1, 2, 17, 39, 150}},
        {"overwriting", overwriting, {5, 37, 140}},
        {"no-allocation", no_allocation, {36, 300}},
        {"copying", copying, {1, 30, 131}},
        {"shared-in-batch", shared_in_batch, {40}},
        {"bad-arguments", bad_arguments, {6}},
    };
    for (int k = 0; k < COUNT(kinds); k++) {
        for (const int64_t *n = kinds[k].orders; *n; n++) {
            for (int t = 0; t < COUNT(floating_types); t++) {
                const factor_case c = {floating_types[t], *n};
                ADD_CASE(kinds[k].run, c, *n, "factor %s %c %" PRId64, kinds[k].name,
                         type_letter(c.type), *n);
            }
        }
    }
}
