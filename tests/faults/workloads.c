#include "workloads.h"

#include <eigenport/operators.h>
#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ARRAYS = 32,
    PENCILS = 5,
    LARGEST_PENCIL = 36,
    SYSTEMS = 2,
    MODES = 3,
    BULK_ORDER = 370,
    EXIT_SKIPPED = 77
};

struct fixture {
    egp_view a, b, singular_b, graded_b, w, x;
    egp_view stack_a, stack_b, bulk;
    egp_csr k, ragged_k, m;
    egp_view rhs, huge_rhs, solutions; /* a column for each system */
    void *held[MOST_ARRAYS];
    int held_count;

    egp_context *ctx;
    const char *running;
    outcome outcome;
};

void end_failed(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    puts(": FAILED");
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE);
}

int64_t environment_number(const char *name, int64_t unset) {
    const char *text = getenv(name);
    return text ? strtoll(text, nullptr, 10) : unset;
}

static egp_status create(egp_context **ctx) {
    const char *backend = getenv("EIGENPORT_TEST_BACKEND");
    return egp_create(ctx, &(egp_context_options){.backend = backend ? backend : "cpu"});
}

egp_context *open_tested(void) {
    egp_context *ctx = nullptr;
    const egp_status status = create(&ctx);
    if (status == EGP_NO_BACKEND && !strstr(egp_message(ctx), "cannot load")) {
        puts(egp_message(ctx));
        egp_destroy(ctx);
        exit(EXIT_SKIPPED);
    }
    REQUIRE(status == EGP_OK, "%s", egp_message(ctx));
    return ctx;
}

/* ---- Inputs ---- */

static void *zeroed(fixture *f, int64_t count, int64_t size) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.TaintedAlloc): the tester chooses the order
    void *data = f->held[f->held_count++] = calloc((size_t)count, (size_t)size);
    REQUIRE(data, "no memory for the inputs");
    return data;
}

static egp_view new_matrix(fixture *f, egp_type type, int64_t rows, int64_t cols) {
    return egp_host_matrix(type, rows, cols, zeroed(f, rows * cols, egp_type_size(type)), rows);
}

/* `count` lower triangles side by side, with their last rows and columns scaled by `grade`. */
static egp_view hermitian(fixture *f, egp_type type, int64_t n, int64_t count, double shift,
                          double grade) {
    enum { GRADED = 3 };
    const egp_view a = new_matrix(f, type, n, n * count);
    const int64_t parts = egp_is_complex(type) ? 2 : 1;
    for (int64_t at = 0; at < parts * n * a.cols; at++) {
        const int64_t i = at / parts % n, j = at / parts / n % n;
        const double entry =
            sin((double)at * (double)at + shift) + (i == j ? shift * (double)n : 0);
        ((double *)a.data)[at] =
            entry * (i < n - GRADED ? 1 : grade) * (j < n - GRADED ? 1 : grade);
    }
    return a;
}

static egp_view right_sides(fixture *f, double size) {
    const egp_view b = new_matrix(f, EGP_F64, f->k.rows, SYSTEMS);
    for (int64_t i = 0; i < b.rows * b.cols; i++) {
        ((double *)b.data)[i] = size * sin((double)i);
    }
    return b;
}

/* A low corner, in the first diagonal entries, makes the lowest modes converge quickly. */
typedef struct weights {
    double corner, diagonal, neighbour;
    bool ragged; /* each row ends in a stored zero: out of order, and without a mirror image */
} weights;

/* Seven points on a cube. The values of further systems follow those of the first. */
static egp_csr stencil(fixture *f, int32_t edge, weights w) {
    const int32_t n = edge * edge * edge;
    const int32_t offsets[] = {-edge * edge, -edge, -1, 0, 1, edge, edge * edge};
    int32_t *starts = zeroed(f, n + 1, sizeof *starts),
            *columns = zeroed(f, n, 8 * sizeof *columns);
    double *values = zeroed(f, n, sizeof *values * 8 * SYSTEMS);
    int32_t entries = 0;
    for (int32_t i = 0; i < n; i++) {
        for (int k = 0; k < 7; k++) {
            const int32_t j = i + offsets[k], line = abs(offsets[k]) * edge;
            if (j == i || (j >= 0 && j / line == i / line)) {
                columns[entries] = j;
                values[entries++] = j != i ? w.neighbour : i < MODES ? w.corner : w.diagonal;
            }
        }
        if (w.ragged) {
            columns[entries++] = i / 2;
        }
        starts[i + 1] = entries;
    }
    for (int64_t k = entries; k < (int64_t)SYSTEMS * entries; k++) {
        values[k] = 1.5 * values[k - entries];
    }
    return (egp_csr){n, n, entries, starts, columns, values, EGP_F64, EGP_HOST};
}

fixture *new_fixture(int64_t order) {
    const int64_t n = environment_number("EIGENPORT_TEST_ORDER", order);
    const int64_t small = n < LARGEST_PENCIL ? n : LARGEST_PENCIL;
    const int32_t edge = (int32_t)sqrt((double)n);
    fixture *f = calloc(1, sizeof *f);
    REQUIRE(f, "no memory for the inputs");
    f->a = hermitian(f, EGP_C64, n, 1, 0, 1);
    f->b = hermitian(f, EGP_C64, n, 1, 2, 1);
    f->singular_b = hermitian(f, EGP_C64, n, 1, 2, 0);
    f->graded_b = hermitian(f, EGP_C64, n, 1, 2, 1e-10);
    f->w = new_matrix(f, EGP_F64, n, PENCILS);
    f->x = new_matrix(f, EGP_C64, n, n + small * PENCILS);
    f->stack_a = hermitian(f, EGP_F64, small, PENCILS, 0, 1);
    f->stack_b = hermitian(f, EGP_F64, small, PENCILS, 2, 1);
    f->bulk = hermitian(f, EGP_F64, BULK_ORDER, 1, 0, 1);
    f->k = stencil(f, edge, (weights){7, 30, -1, false});
    f->ragged_k = stencil(f, edge, (weights){7, 30, -1, true});
    f->m = stencil(f, edge, (weights){8, 8, 1, false});
    f->rhs = right_sides(f, 1);
    f->huge_rhs = right_sides(f, 1e250);
    f->solutions = new_matrix(f, EGP_F64, f->k.rows, MODES);
    return f;
}

void free_fixture(fixture *f) {
    for (int i = 0; i < f->held_count; i++) {
        free(f->held[i]);
    }
    free(f);
}

/* ---- Steps ---- */

static bool lacked_memory(fixture *f, egp_status status, const char *call) {
    const bool again = status == EGP_NO_MEMORY && *egp_message(f->ctx) && !f->outcome.shortages++;
    REQUIRE(status == EGP_OK || again, "%s: %s gave \"%s\": %s", f->running, call,
            egp_status_name(status), egp_message(f->ctx));
    return again;
}

#define STEP(call) while (lacked_memory(f, call, #call))
#define CALL(call) STEP(call) continue

/* FNV-1a, a word at a time. */
static void digest(fixture *f, egp_view a) {
    for (int64_t column = 0; a.data && column < a.batch * a.cols; column++) {
        const char *data = egp_block(egp_member(a, column / a.cols), 0, column % a.cols, 1, 1).data;
        for (int64_t byte = 0; byte < a.rows * egp_type_size(a.type); byte += sizeof(uint32_t)) {
            uint32_t word;
            memcpy(&word, data + byte, sizeof word);
            f->outcome.bits = (f->outcome.bits ^ word) * UINT64_C(0x100000001b3);
        }
    }
}

static egp_view columns(egp_view a, int64_t count) {
    return egp_block(a, 0, 0, a.rows, count);
}

static void digest_pairs(fixture *f, egp_view x, int64_t count) {
    digest(f, egp_block(f->w, 0, 0, count, 1));
    digest(f, columns(x, count));
}

static egp_view backends_copy(fixture *f, egp_view a) {
    egp_view copy;
    CALL(egp_allocate(f->ctx, a.type, a.rows, a.cols, &copy));
    CALL(egp_transfer(f->ctx, a, copy));
    return copy;
}

typedef struct workload {
    const char *name;
    void (*run)(fixture *f, const struct workload *how);
    egp_eig_options eig;
    egp_plan_options plan;
    bool values_only, shares_b;
    bool awkward; /* a graded pencil; or ragged rows, with a huge b or no M */
} workload;

static void second_context(fixture *f, const workload *) {
    egp_context *first = f->ctx;
    STEP(create(&f->ctx)) {
        egp_destroy(f->ctx);
    }
    egp_destroy(f->ctx);
    f->ctx = first;
}

/* Enough for a GPU backend to pass it through pinned buffers. */
static void round_trip(fixture *f, const workload *) {
    const egp_view there = backends_copy(f, f->bulk);
    CALL(egp_transfer(f->ctx, there, f->bulk));
    egp_free(f->ctx, there);
    digest(f, f->bulk);
}

/* ---- Dense ---- */

static egp_view b_for(const fixture *f, const workload *how) {
    const bool singular = how->eig.condense || how->eig.drop_tolerance > 0;
    return singular ? f->singular_b : how->awkward ? f->graded_b : f->b;
}

/* Where B is small, A must be so too, unless it is condensed. */
static egp_view a_for(const fixture *f, const workload *how) {
    return how->eig.drop_tolerance > 0 || how->awkward ? b_for(f, how) : f->a;
}

static void eig(fixture *f, const workload *how) {
    const egp_view x = how->values_only ? egp_none() : columns(f->x, f->x.rows);
    egp_eig_result result;
    CALL(egp_eig(f->ctx, a_for(f, how), b_for(f, how), columns(f->w, 1), x, &how->eig, &result));
    digest_pairs(f, x, result.count);
}

static void eig_in_place(fixture *f, const workload *how) {
    const egp_view a = backends_copy(f, f->a);
    STEP(egp_eig(f->ctx, a, egp_none(), columns(f->w, 1), a, &how->eig, nullptr)) {
        CALL(egp_transfer(f->ctx, f->a, a));
    }
    CALL(egp_transfer(f->ctx, a, columns(f->x, a.cols)));
    egp_free(f->ctx, a);
    digest_pairs(f, f->x, a.cols);
}

static void eig_profiled(fixture *f, const workload *how) {
    egp_reset_profile(f->ctx, true);
    eig(f, how);
    egp_reset_profile(f->ctx, false);
}

static egp_status symv_with_scratch(egp_context *ctx, double alpha, egp_view a, egp_view x,
                                    double beta, egp_view y) {
    const egp_view copy = egp_scratch(ctx, x.type, x.rows, 1024);
    const egp_status status = egp_transfer(ctx, x, columns(copy, 1));
    return status ? status
                  : egp_builtin_operators(ctx)->symv(ctx, alpha, a, columns(copy, 1), beta, y);
}

static void eig_replaced(fixture *f, const workload *how) {
    CALL(egp_replace_operators(f->ctx, &(egp_operators){.symv = symv_with_scratch}, nullptr));
    eig(f, how);
    CALL(egp_replace_operators(f->ctx, nullptr, nullptr));
}

static void factored(fixture *f, const workload *how) {
    const egp_view x = columns(f->x, f->x.rows);
    egp_b_factor *factor;
    egp_eig_result result;
    CALL(egp_factor_b(f->ctx, b_for(f, how), &how->eig, &factor, nullptr));
    CALL(egp_eig_factored(f->ctx, f->a, factor, columns(f->w, 1), x, nullptr, &result));
    digest_pairs(f, x, result.count);
    if (b_for(f, how).data == f->b.data) {
        CALL(egp_copy_cholesky(f->ctx, factor, EGP_UPPER, x));
        digest(f, x);
    }
    egp_destroy_factor(factor);
}

static egp_view stack_at(const void *data, int64_t rows, int64_t cols) {
    return egp_batch(egp_host_matrix(EGP_F64, rows, cols, data, rows), PENCILS, rows * cols);
}

static void batch(fixture *f, const workload *how) {
    const int64_t n = f->stack_a.rows;
    const egp_view b = how->shares_b ? columns(f->stack_b, n) : stack_at(f->stack_b.data, n, n);
    const egp_view w = stack_at(f->w.data, n, 1), x = stack_at(f->x.data, n, n);
    CALL(egp_eig_batch(f->ctx, stack_at(f->stack_a.data, n, n), b, w, x, &how->eig, nullptr));
    digest(f, w);
    digest(f, x);
}

/* ---- Sparse ---- */

static egp_csr k_for(const fixture *f, const workload *how) {
    return how->awkward ? f->ragged_k : f->k;
}

static egp_view all_values(egp_csr k) {
    return egp_host_matrix(k.type, k.entries, SYSTEMS, k.values, k.entries);
}

static egp_view new_values(egp_csr k) {
    return egp_block(all_values(k), 0, 1, k.entries, 1);
}

static void product(fixture *f, const workload *how) {
    const egp_view y = columns(f->solutions, SYSTEMS);
    egp_plan *plan;
    CALL(egp_plan_product(f->ctx, k_for(f, how), &plan));
    CALL(egp_set_values(plan, new_values(k_for(f, how))));
    CALL(egp_multiply(plan, 2, f->rhs, 0, y));
    egp_destroy_plan(plan);
    digest(f, y);
}

/* With the matrix in the backend's memory. */
static void triangular(fixture *f, const workload *how) {
    const egp_view x = columns(f->solutions, SYSTEMS);
    egp_plan *plan;
    egp_csr k = k_for(f, how);
    const egp_view starts =
        backends_copy(f, egp_host_matrix(EGP_I32, k.rows + 1, 1, k.starts, k.rows + 1));
    const egp_view indices =
        backends_copy(f, egp_host_matrix(EGP_I32, k.entries, 1, k.columns, k.entries));
    const egp_view values = backends_copy(f, all_values(k));
    k = (egp_csr){k.rows,       k.cols,      k.entries, starts.data,
                  indices.data, values.data, k.type,    values.memory};
    CALL(egp_plan_triangular(f->ctx, k, EGP_LOWER, false, &plan));
    CALL(egp_set_values(plan, egp_block(values, 0, 1, k.entries, 1)));
    egp_free(f->ctx, starts);
    egp_free(f->ctx, indices);
    egp_free(f->ctx, values);
    CALL(egp_substitute(plan, f->rhs, x));
    egp_destroy_plan(plan);
    digest(f, x);
}

static const egp_solve_options roughly = {.tolerance = 1e-3};

static void solve(fixture *f, const workload *how) {
    const egp_view b = columns(how->awkward ? f->huge_rhs : f->rhs, 1),
                   x = columns(f->solutions, 1);
    egp_plan *plan;
    CALL(egp_plan_solve(f->ctx, k_for(f, how), &how->plan, &plan));
    CALL(egp_precondition(plan, b, x));
    digest(f, x);
    CALL(egp_set_values(plan, new_values(k_for(f, how))));
    CALL(egp_solve(plan, b, x, &roughly, nullptr));
    egp_destroy_plan(plan);
    digest(f, x);
}

static void solve_many(fixture *f, const workload *how) {
    const egp_view x = columns(f->solutions, SYSTEMS);
    egp_plan *plan;
    CALL(egp_plan_solve(f->ctx, k_for(f, how), &how->plan, &plan));
    CALL(egp_solve_many(plan, all_values(k_for(f, how)), f->rhs, x, &roughly, nullptr));
    digest(f, x);
    CALL(egp_solve(plan, f->rhs, x, &roughly, nullptr));
    egp_destroy_plan(plan);
    digest(f, x);
}

static void modes(fixture *f, const workload *how) {
    const egp_modes_options options = {.tolerance = 1e-2,
                                       .preconditioner = how->plan.preconditioner};
    const egp_view w = egp_block(f->w, 0, 0, MODES, 1);
    CALL(egp_modes(f->ctx, k_for(f, how), how->awkward ? nullptr : &f->m, w, f->solutions, &options,
                   nullptr));
    digest_pairs(f, f->solutions, MODES);
}

/* ---- The list ---- */

static const workload workloads[] = {
    {.name = "context create", second_context},
    {.name = "context transfer", round_trip},
    {"eig one-stage", eig, .eig = {.reduction = EGP_ONE_STAGE}},
    {"eig two-stage", eig, .eig = {.reduction = EGP_TWO_STAGE, .problem = EGP_BAX_LX}},
    {"eig values", eig, .eig = {.reduction = EGP_TWO_STAGE}, .values_only = true},
    {"eig index", eig, .eig = {.range = EGP_INDEX, .first = 1, .last = 4}},
    {"eig interval", eig, .eig = {.range = EGP_INTERVAL, .low = 0, .high = 1}},
    {"eig drop", eig, .eig = {.drop_tolerance = 1e-8}},
    {"eig condense", eig, .eig = {.condense = true}},
    {"eig graded", eig, .awkward = true},
    {"eig in-place", eig_in_place, .eig = {.overwrite = true, .triangle = EGP_UPPER}},
    {.name = "eig profiled", eig_profiled},
    {.name = "eig replaced", eig_replaced},
    {.name = "factor cholesky", factored},
    {"factor condense", factored, .eig = {.condense = true}},
    {.name = "batch", batch},
    {"batch one-b", batch, .shares_b = true},
    {"batch two-stage", batch, .eig = {.reduction = EGP_TWO_STAGE}, .shares_b = true},
    {.name = "sparse product", product},
    {"sparse triangular", triangular, .awkward = true},
    {"sparse jacobi", solve, .plan = {EGP_JACOBI, .preconditioner = EGP_DIAGONAL}},
    {"sparse jacobi composed", solve, .plan = {EGP_JACOBI, .unconsolidated = true}},
    {"sparse ragged", solve, .awkward = true},
    {"sparse cg", solve, .plan = {EGP_CG, .preconditioner = EGP_NO_PRECONDITIONER}},
    {"sparse cg diagonal", solve, .plan = {EGP_CG, .preconditioner = EGP_DIAGONAL}},
    {"sparse iccg", solve, .plan = {EGP_CG, .preconditioner = EGP_IC}},
    {"sparse iccg composed", solve,
     .plan = {EGP_CG, .preconditioner = EGP_IC, .unconsolidated = true}},
    {"sparse ilu", solve, .plan = {EGP_GMRES, .preconditioner = EGP_ILU}},
    {"sparse ilu1", solve, .plan = {EGP_BICGSTAB, .preconditioner = EGP_ILU, .fill_level = 1}},
    {"sparse ilut", solve, .plan = {EGP_GMRES, .preconditioner = EGP_ILUT}},
    {"sparse block-jacobi", solve,
     .plan = {EGP_GMRES, .preconditioner = EGP_BLOCK_JACOBI, .subdomains = 2}},
    {"sparse ras", solve, .plan = {EGP_GMRES, .preconditioner = EGP_RAS, .subdomains = 3}},
    {.name = "sparse many", solve_many},
    {"sparse many ragged", solve_many, .awkward = true},
    {"sparse many ilu", solve_many, .plan = {EGP_GMRES, .preconditioner = EGP_ILU}},
    {"modes diagonal", modes, .plan = {.preconditioner = EGP_DIAGONAL}, .awkward = true},
    {"modes ic", modes, .plan = {.preconditioner = EGP_IC}},
    {"modes cholesky", modes, .plan = {.preconditioner = EGP_CHOLESKY}},
};

enum { WORKLOAD_COUNT = sizeof workloads / sizeof *workloads };
static_assert((int)WORKLOAD_COUNT <= MOST_WORKLOADS, "raise MOST_WORKLOADS");

static const workload *selected[WORKLOAD_COUNT];

int select_workloads(char **patterns) {
    int count = 0;
    for (int i = 0; i < WORKLOAD_COUNT; i++) {
        char **pattern = patterns;
        while (*pattern && fnmatch(*pattern, workloads[i].name, 0) != 0) {
            pattern++;
        }
        if (*pattern || !*patterns) {
            selected[count++] = &workloads[i];
        }
    }
    REQUIRE(count > 0, "no workload matches %s", *patterns);
    return count;
}

const char *workload_name(int index) {
    return selected[index]->name;
}

outcome run_workload(int index, egp_context *ctx, fixture *f) {
    f->ctx = ctx;
    f->running = workload_name(index);
    f->outcome = (outcome){.bits = 1};
    selected[index]->run(f, selected[index]);
    return f->outcome;
}
