/* Each preconditioner is the one that its name promises. */
#include "harness.h"

#include "check/sparse_solving.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct setting {
    egp_plan_options options;
    egp_type type;
    int64_t size;
} setting;

static void is_exact_with_all_fill(const void *parameters) {
    const setting *s = parameters;
    const egp_csr full = dominant_csr(s->type, s->size, 2, false);
    const egp_view r = random_columns(s->type, full.rows, 3), z = copy_to(tested, r);
    EXPECT_OK(tested, egp_precondition(solve_plan(full, s->options), copy_to(tested, r), z));
    const double residual = true_residual(full, r, copy_to(cpu, z));
    EXPECT(residual <= 20 * egp_epsilon(s->type), "A M⁻¹ r misses r by %g", residual);
}

/* Row 0 is so long that the rows which meet it search it. */
static void ilu_is_the_textbooks(const void *parameters) {
    const setting *s = parameters;
    const int64_t n = s->size;
    entry_list list = {};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&list, i, i, i == 0 ? 20 : 5);
        add_entry(&list, 0, pick(n), uniform());
        add_entry(&list, i, 0, uniform());
        add_entry(&list, i, pick(n), uniform());
    }
    const egp_csr a = listed_csr(&list, s->type, n, n);
    const egp_view lu = dense_of(a), r = random_columns(s->type, n, 1), z = zeros(s->type, n, 1);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t e = a.starts[i], k; (k = a.columns[e]) < i; e++) {
            put(lu, i, k, get(lu, i, k) / get(lu, k, k));
            for (int64_t other = e + 1; other < a.starts[i + 1]; other++) {
                const int64_t j = a.columns[other];
                put(lu, i, j, get(lu, i, j) - get(lu, i, k) * get(lu, k, j));
            }
        }
    }
    EXPECT_OK(tested, egp_precondition(solve_plan(a, s->options), r, z));
    for (int64_t i = 0; i < n; i++) {
        double complex sum = 0; /* (L U z)(i) */
        for (int64_t k = 0; k <= i; k++) {
            for (int64_t j = k; j < n; j++) {
                sum += (k < i ? get(lu, i, k) : 1) * get(lu, k, j) * get(z, j, 0);
            }
        }
        EXPECT(cabs(sum - get(r, i, 0)) <= 20 * egp_epsilon(s->type), "L U z misses r(%ld)", i);
    }
}

static void factors_alike_on_threads(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = generated_csr(POWER_LAW, s->type, s->size);
    const egp_view r = random_columns(s->type, a.rows, 1);
    const egp_view z[] = {zeros(s->type, a.rows, 1), zeros(s->type, a.rows, 1)};
    const int usual = omp_get_max_threads();
    size_t bytes[2];
    for (int k = 0; k < 2; k++) {
        omp_set_num_threads(k ? 4 : 1);
        egp_plan *plan = solve_plan(a, s->options);
        omp_set_num_threads(usual);
        EXPECT_OK(tested, egp_precondition(plan, r, z[k]));
        bytes[k] = egp_describe_plan(plan).bytes;
    }
    EXPECT(bytes[1] > bytes[0], "the threads have kept no levels to share");
    EXPECT(same_bits(z[0], z[1]), "the factors differ");
}

/* Blocks that are full, and a full last row, leave IC nothing to drop. Their lengths are such that
 * each way of finding the entries that two rows share is taken. */
static void ic_is_exact_without_fill(const void *parameters) {
    const setting *s = parameters;
    const int64_t last = s->size - 1, small = 5;
    entry_list list = {};
    for (int64_t i = 0; i <= last; i++) {
        add_entry(&list, i, i, i < last ? 40 : 80);
        for (int64_t j = i == last ? 0 : i < 4 * small ? i - i % small : 4 * small; j < i; j++) {
            const double value = uniform();
            add_entry(&list, i, j, value);
            add_entry(&list, j, i, value);
        }
    }
    const egp_csr a = listed_csr(&list, s->type, s->size, s->size);
    const egp_view r = random_columns(s->type, a.rows, 1), z = zeros(s->type, a.rows, 1);
    EXPECT_OK(tested, egp_precondition(solve_plan(a, s->options), r, z));
    const double residual = true_residual(a, r, z);
    EXPECT(residual <= 20 * egp_epsilon(EGP_F32), "A M⁻¹ r misses r by %g", residual);
}

/* In A's own order, IC(0) is ILU(0). */
static void small_ic_keeps_the_order(const void *parameters) {
    const setting *s = parameters;
    const egp_csr a = generated_csr(STENCIL_27, s->type, s->size);
    const egp_view r = random_columns(s->type, a.rows, 1);
    const egp_view z[] = {zeros(s->type, a.rows, 1), zeros(s->type, a.rows, 1)};
    for (int k = 0; k < 2; k++) {
        egp_plan *plan = nullptr;
        const egp_plan_options options = {.preconditioner = k ? EGP_IC : EGP_ILU};
        EXPECT_OK(cpu, egp_plan_solve(cpu, a, &options, &plan));
        EXPECT_OK(cpu, egp_precondition(case_plan(plan), r, z[k]));
    }
    double largest = 0, gap = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        largest = fmax(largest, fabs(creal(get(z[0], i, 0))));
        gap = fmax(gap, fabs(creal(get(z[0], i, 0) - get(z[1], i, 0))));
    }
    EXPECT(gap <= 20 * egp_epsilon(EGP_F32) * largest, "they differ by %g in %g", gap, largest);
}

static void gains_from_fill_and_overlap(const void *parameters) {
    const setting *s = parameters;
    static const sparse_solver rising[] = {
        {"the diagonal", {.preconditioner = EGP_DIAGONAL}},
        {"block Jacobi", {.preconditioner = EGP_BLOCK_JACOBI, .subdomains = 8}},
        {"RAS", {.preconditioner = EGP_RAS, .subdomains = 8}},
        {"ILU(1)", {.preconditioner = EGP_ILU, .fill_level = 1}},
        {"ILUT", {.preconditioner = EGP_ILUT}}};
    const egp_csr a = generated_csr(CONVECTION, s->type, s->size);
    const egp_view b = random_columns(s->type, a.rows, 1);
    int64_t last = INT64_MAX;
    for (int k = 0; k < COUNT(rising); k++) {
        const int64_t iterations =
            checked_solve(solve_plan(a, rising[k].options), a, b).result.iterations;
        EXPECT(iterations < last, "%s takes %ld iterations, after %ld", rising[k].name, iterations,
               last);
        last = iterations;
    }
}

typedef struct partitioner {
    egp_csr a;
    egp_view r, z;
    egp_status status;
} partitioner;

static void *precondition_alone(void *data) {
    partitioner *p = data;
    const egp_plan_options options = {.preconditioner = EGP_RAS, .subdomains = 7};
    egp_context *ctx = nullptr;
    egp_plan *plan = nullptr;
    egp_create(&ctx, &(egp_context_options){.backend = "reference"});
    egp_plan_solve(ctx, p->a, &options, &plan);
    p->status = egp_precondition(plan, p->r, p->z);
    egp_destroy_plan(plan);
    egp_destroy(ctx);
    return nullptr;
}

static void partitions_alike_on_threads(const void *parameters) {
    enum { THREADS = 4 };
    const setting *s = parameters;
    const egp_csr a = generated_csr(STENCIL_7, s->type, s->size);
    const egp_view r = random_columns(s->type, a.rows, 1);
    partitioner jobs[THREADS];
    pthread_t threads[THREADS];
    srandom(7);
    const long next = random();
    srandom(7);
    for (int t = 0; t < THREADS; t++) {
        jobs[t] = (partitioner){a, r, zeros(s->type, a.rows, 1), EGP_OK};
        EXPECT(pthread_create(&threads[t], nullptr, precondition_alone, &jobs[t]) == 0,
               "no thread");
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], nullptr);
    }
    for (int t = 0; t < THREADS; t++) {
        EXPECT(jobs[t].status == EGP_OK && same_bits(jobs[t].z, jobs[0].z), "thread %d differs", t);
    }
    EXPECT(random() == next, "the program's random numbers have changed");
}

void add_sparse_preconditioner_cases(void) {
    static const struct {
        const char *name;
        case_function *function;
        int64_t size, order;
        egp_plan_options options;
    } cases[] = {
        {"exact-ilu",
         is_exact_with_all_fill,
         60,
         20,
         {.preconditioner = EGP_ILU, .fill_level = 100}},
        {"exact-ilut",
         is_exact_with_all_fill,
         60,
         20,
         {.preconditioner = EGP_ILUT, .drop_tolerance = 1e-30, .row_fill = 100}},
        {"exact-ic", ic_is_exact_without_fill, 170, 34, {.preconditioner = EGP_IC}},
        {"textbook", ilu_is_the_textbooks, 100, 20, {.preconditioner = EGP_ILU}},
        {"levels", factors_alike_on_threads, 30, 450, {.preconditioner = EGP_ILU}},
        {"ordered", small_ic_keeps_the_order, 12, 110, {}},
        {"rising", gains_from_fill_and_overlap, 12, 110, {}},
        {"threads", partitions_alike_on_threads, 12, 110, {}},
    };
    for (int k = 0; k < COUNT(cases); k++) {
        for (int t = 0; t < COUNT(real_types); t++) {
            const setting s = {cases[k].options, real_types[t], cases[k].size};
            ADD_CASE(cases[k].function, s, cases[k].order, "sparse preconditioners %s %c",
                     cases[k].name, type_letter(s.type));
        }
    }
}
