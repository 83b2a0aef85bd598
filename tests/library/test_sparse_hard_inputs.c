/* Sparse systems on which other solvers have failed their users, and the reference matrices. */
#include "harness.h"

#include "check/sparse_solving.h"

#include "formats/matrix_file.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

typedef struct hard_case {
    egp_plan_options options;
    egp_type type;
    int64_t n;
    char stem[64];
} hard_case;

static const egp_plan_options defaults;
static const egp_solve_options plainly;

static egp_view product_with_ones(egp_csr a) {
    return product_of(a, constant_columns(a.type, a.cols, 1, 1));
}

static egp_csr scaled_csr(egp_csr a, double factor) {
    a = csr_to(cpu, a);
    scale_matrix(csr_values(a), factor);
    return a;
}

static egp_status plan_status(egp_csr a, egp_plan_options options) {
    egp_plan *plan = nullptr;
    const egp_status status = egp_plan_solve(tested, a, &options, &plan);
    egp_destroy_plan(plan);
    return status;
}

/* ---- For every solver ---- */

static void scrambled_matrix(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = dominant_csr(c->type, c->n, 3, needs_definite(c->options));
    const egp_csr messy = scrambled(a);
    const egp_view b = random_columns(c->type, c->n, 1);
    egp_plan *plan = solve_plan(messy, c->options);
    checked_solve(plan, a, b);
    EXPECT_OK(tested, egp_set_values(plan, csr_values(scaled_csr(messy, 3))));
    checked_solve(plan, scaled_csr(a, 3), b);
}

static void zero_right_side(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = dominant_csr(c->type, c->n, 3, true);
    const egp_view b = zeros(c->type, c->n, 1);
    egp_plan *plan = solve_plan(a, c->options);
    for (int guess = 0; guess < 2; guess++) {
        const egp_view x = random_columns(c->type, c->n, 1);
        egp_solve_result result;
        EXPECT_OK(tested, egp_solve(plan, b, x, &(egp_solve_options){.has_guess = guess}, &result));
        EXPECT(column_norm(x, 0) == 0 && result.iterations == 0 && result.residual == 0,
               "x is not 0 at once");
    }
}

static void unreachable_tolerance(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = generated_csr(STENCIL_7, c->type, 3);
    const egp_solve_result result =
        failed_solve(solve_plan(a, c->options), a, random_columns(c->type, a.rows, 1),
                     (egp_solve_options){.tolerance = 1e-30}, EGP_NO_CONVERGENCE, "can reach");
    EXPECT(result.residual <= 10 * egp_epsilon(c->type) && result.iterations < 2000,
           "it ends at %g after %ld iterations", result.residual, result.iterations);
}

static void extreme_scales(const void *parameters) {
    const hard_case *c = parameters;
    const double huge = c->type == EGP_F32 ? 1e15 : 1e150;
    const egp_csr plain = scaled_csr(dominant_csr(c->type, c->n, 2, true), 1e3);
    for (int of_a = -1; of_a <= 1; of_a++) {
        const egp_csr a = scaled_csr(plain, pow(huge, of_a));
        egp_plan *plan = solve_plan(a, c->options);
        for (int of_b = -1; of_b <= 1; of_b += 2) {
            const egp_view b = random_columns(c->type, c->n, 1);
            scale_matrix(b, pow(huge, of_b));
            checked_solve(plan, a, b);
        }
    }
}

static void dense_row(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = arrow_csr(c->type, c->n, pick(3) * (c->n - 1) / 2);
    egp_plan *plan = solve_plan(a, c->options);
    checked_solve(plan, a, product_with_ones(a));
    const size_t bytes = egp_describe_plan(plan).bytes;
    EXPECT(bytes <= 16384 + 150 * (size_t)a.entries, "the plan holds %zu bytes", bytes);
}

/* ---- What does not suit a method ---- */

static void answer_out_of_range(const void *parameters) {
    const hard_case *c = parameters;
    /* The sizes of A and b, in double and single precision. The second b needs no scaling. */
    const double sizes[2][2][2] = {{{1e-200, 1e200}, {1e-305, 1e10}},
                                   {{1e-25, 1e25}, {1e-36, 1e5}}};
    for (int k = 0; k < 2; k++) {
        const double *size = sizes[c->type == EGP_F32][k];
        const egp_csr a = scaled_csr(dominant_csr(c->type, c->n, 2, true), size[0]);
        failed_solve(solve_plan(a, defaults), a, constant_columns(c->type, c->n, 1, size[1]),
                     plainly, EGP_OVERFLOW, "beyond the range");
    }
}

/* b needs no scaling, but x underflows, and CG's p · A p with it. */
static void answer_underflows(const void *parameters) {
    const hard_case *c = parameters;
    const double huge = c->type == EGP_F32 ? 0x1p120 : 0x1p1016;
    const egp_csr a = scaled_csr(dominant_csr(c->type, c->n, 2, true), huge);
    const egp_plan_options cg = {.method = EGP_CG, .preconditioner = EGP_IC};
    failed_solve(solve_plan(a, cg), a, constant_columns(c->type, c->n, 1, 0x1p-24), plainly,
                 EGP_NO_CONVERGENCE, "not converged");
}

static void missing_diagonal(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr rows = dominant_csr(c->type, c->n, 2, false);
    entry_list list = {};
    for (int64_t i = 0; i < c->n; i++) {
        for (int64_t k = rows.starts[i]; k < rows.starts[i + 1]; k++) {
            if (rows.columns[k] != (i + 1) % c->n) {
                add_entry(&list, (i + 1) % c->n, rows.columns[k], csr_value(rows, k));
            }
        }
    }
    const egp_csr a = listed_csr(&list, c->type, c->n, c->n);
    checked_solve(solve_plan(a, defaults), a, random_columns(c->type, c->n, 1));
    EXPECT_FAILURE(tested, plan_status(a, (egp_plan_options){.method = EGP_JACOBI}), EGP_ZERO_PIVOT,
                   "row 0");
    EXPECT_FAILURE(tested, plan_status(a, (egp_plan_options){.preconditioner = EGP_ILU}),
                   EGP_ZERO_PIVOT, "row 0");
}

static void empty_row(const void *parameters) {
    const hard_case *c = parameters;
    entry_list list = {};
    for (int64_t i = 0; i < c->n; i++) {
        add_entry(&list, i == 7 ? 8 : i, i, 1);
    }
    EXPECT_FAILURE(tested, plan_status(listed_csr(&list, c->type, c->n, c->n), defaults),
                   EGP_ZERO_PIVOT, "singular: in any order of the rows, its nonzeros leave row 7");
}

/* No residual depends on x(7). */
static void empty_column(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = tridiagonal_csr(c->type, c->n, 0, 2, 0);
    put(csr_values(a), 7, 0, 0);
    egp_plan *plan = solve_plan(a, (egp_plan_options){.preconditioner = EGP_NO_PRECONDITIONER});
    const egp_view b = product_with_ones(a), x = checked_solve(plan, a, b).x;
    put(x, 7, 0, INFINITY);
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &(egp_solve_options){.has_guess = true}, nullptr),
                   EGP_NOT_FINITE, "the guess");
}

static void unsuited_to_cg(const void *parameters) {
    const hard_case *c = parameters;
    const egp_status unsuited = EGP_NOT_POSITIVE_DEFINITE;
    EXPECT_FAILURE(tested, plan_status(tridiagonal_csr(c->type, c->n, -1, 3, -1.5), c->options),
                   unsuited, "not symmetric");
    EXPECT_FAILURE(tested, plan_status(tridiagonal_csr(c->type, c->n, 1, -3, 1), c->options),
                   unsuited, "negative diagonal");
    const egp_csr a = tridiagonal_csr(c->type, c->n, -1, 0.7, -1);
    const egp_view b = random_columns(c->type, c->n, 1);
    const egp_solve_result result =
        failed_solve(solve_plan(a, c->options), a, b, plainly, unsuited, "not positive definite");
    EXPECT(result.iterations < 20, "that took %ld iterations", result.iterations);

    egp_plan *plan = solve_plan(a, defaults);
    const egp_view x = checked_solve(plan, a, b).x;
    EXPECT(egp_describe_plan(plan).options.method == EGP_GMRES, "the plan does not say so");
    EXPECT(same_bits(x, checked_solve(plan, a, b).x), "the stronger plan gives other bits");
}

static void diverging_jacobi(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = tridiagonal_csr(c->type, c->n, -1, 1.5, -1);
    const egp_solve_result result = failed_solve(solve_plan(a, c->options), a, product_with_ones(a),
                                                 plainly, EGP_NO_CONVERGENCE, "diverges");
    EXPECT(result.iterations < 200, "that took %ld iterations", result.iterations);
}

/* b is in the range of a free body's K, or not. */
static void singular_matrix(const void *parameters) {
    const hard_case *c = parameters;
    const sparse_recipe recipe = {.kind = LAPLACE, .type = c->type, .edge = 4, .free_body = true};
    const egp_csr a = case_problem(recipe).a;
    egp_plan *plan = solve_plan(a, defaults);
    const egp_view b = product_of(a, random_columns(c->type, a.rows, 1));
    const egp_view x = checked_solve(plan, a, b).x, ones = constant_columns(c->type, a.rows, 1, 1);
    EXPECT(egp_solve(plan, ones, zeros(c->type, a.rows, 1), nullptr, nullptr) != EGP_OK,
           "false success");
    EXPECT(same_bits(x, checked_solve(plan, a, b).x), "a failure has changed the plan");
}

/* r · A r = 0 for every r, so that BiCGSTAB breaks down at once. */
static void skew_matrix(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = tridiagonal_csr(c->type, 20, -1, 0, 1);
    const egp_view b = constant_columns(c->type, a.rows, 1, 1);
    egp_plan_options options = {.method = EGP_BICGSTAB, .preconditioner = EGP_NO_PRECONDITIONER};
    failed_solve(solve_plan(a, options), a, b, plainly, EGP_NO_CONVERGENCE, "stalled");
    options.method = EGP_GMRES;
    checked_solve(solve_plan(a, options), a, b);
}

/* Classical Gram-Schmidt alone loses all orthogonality here, and then needs four cycles. */
static void graded_spectrum(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = tridiagonal_csr(c->type, c->n, 0, 1, 0);
    for (int64_t i = 0; i < c->n; i++) {
        put(csr_values(a), i, 0, pow(10, 5 * (double)i / (double)c->n));
    }
    const egp_plan_options options = {EGP_GMRES, EGP_NO_PRECONDITIONER, .restart = (int)c->n};
    const egp_view b = constant_columns(c->type, c->n, 1, 1);
    const int64_t iterations = checked_solve(solve_plan(a, options), a, b).result.iterations;
    EXPECT(iterations < 3 * c->n, "that took %ld iterations", iterations);
}

/* −∇²u + w · ∇u on a square, by central differences at a cell Péclet number of 10: the diagonal is
 * not a row's largest entry, and ILU(0) is unstable. */
static void strong_convection(const void *parameters) {
    const hard_case *c = parameters;
    const int64_t edge = (int64_t)sqrt((double)c->n), n = edge * edge;
    entry_list list = {};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&list, i, i, 4);
        for (int64_t step = 1; step <= edge; step *= edge) {
            if (i / step % edge > 0) {
                add_entry(&list, i, i - step, -6);
                add_entry(&list, i - step, i, 4);
            }
        }
    }
    const egp_csr a = listed_csr(&list, c->type, n, n);
    egp_plan *plan = solve_plan(a, defaults);
    const int64_t iterations = checked_solve(plan, a, product_with_ones(a)).result.iterations;
    EXPECT(iterations < 100, "that took %ld iterations", iterations);
}

/* [K Bᵀ; B 0], where each constraint ties two unknowns. */
static void saddle_point(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr k = generated_csr(STENCIL_7, c->type, (int64_t)cbrt((double)c->n));
    const int64_t n = k.rows + k.rows / 2;
    entry_list list = {.mirror = 1};
    for (int64_t i = 0; i < k.rows; i++) {
        for (int64_t e = k.starts[i]; e < k.starts[i + 1] && k.columns[e] <= i; e++) {
            add_entry(&list, i, k.columns[e], csr_value(k, e));
        }
        if (k.rows + i / 2 < n) {
            add_entry(&list, k.rows + i / 2, i, i % 2 ? 1 : -1);
        }
    }
    const egp_csr a = listed_csr(&list, c->type, n, n);
    egp_plan *plan = solve_plan(a, defaults);
    checked_solve(plan, a, random_columns(c->type, n, 1));
    EXPECT(egp_describe_plan(plan).options.preconditioner == EGP_ILU, "ILU(0) was not enough");
}

/* ---- Shapes ---- */

static void chains(const void *parameters) {
    const hard_case *c = parameters;
    static const double sides[][2] = {{-1, 0}, {0, -1}, {-1, -1}};
    for (int k = 0; k < COUNT(sides); k++) {
        const egp_csr a = tridiagonal_csr(c->type, c->n, sides[k][0],
                                          1e-3 - sides[k][0] - sides[k][1], sides[k][1]);
        egp_plan *plan = solve_plan(a, defaults);
        const egp_view b = product_of(a, random_columns(c->type, c->n, 1));
        const int64_t iterations = checked_solve(plan, a, b).result.iterations;
        const size_t bytes = egp_describe_plan(plan).bytes;
        EXPECT(iterations <= (c->n > 1000 ? 2 : c->n) && bytes <= 16384 + 300 * (size_t)c->n,
               "%ld iterations, and %zu bytes", iterations, bytes);
    }
}

/* In two colours it would take about n iterations. */
static void chain_by_ic(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = tridiagonal_csr(c->type, c->n, -1, 2.001, -1);
    const egp_view b = product_of(a, random_columns(c->type, c->n, 1));
    egp_plan *plan = solve_plan(a, (egp_plan_options){.preconditioner = EGP_IC});
    const int64_t iterations = checked_solve(plan, a, b).result.iterations;
    EXPECT(egp_describe_plan(plan).options.method == EGP_CG &&
               (iterations <= 3 || tested_on_device()),
           "that took %ld iterations", iterations);
}

/* Graphs with no edges, with one hub, and with hardly more rows than parts. */
static void partitions_in_silence(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr matrices[] = {tridiagonal_csr(c->type, c->n, 0, 2, 0), arrow_csr(c->type, 99, 0),
                                dominant_csr(c->type, c->n, 1, false)};
    FILE *capture = tmpfile();
    (void)fflush(stdout);
    const int kept = dup(STDOUT_FILENO);
    EXPECT(capture && kept >= 0, "the output cannot be captured");
    int failures = 0;
    dup2(fileno(capture), STDOUT_FILENO);
    for (int k = 0; k < COUNT(matrices); k++) {
        for (int parts = 2; parts < 2 * c->n; parts += 1 + parts / 2) {
            const egp_plan_options options = {.preconditioner = EGP_RAS, .subdomains = parts};
            failures += plan_status(matrices[k], options) != EGP_OK;
        }
    }
    (void)fflush(stdout);
    const off_t printed = lseek(STDOUT_FILENO, 0, SEEK_CUR);
    dup2(kept, STDOUT_FILENO);
    close(kept);
    (void)fclose(capture);
    EXPECT(failures == 0 && printed == 0, "%d failures, and %ld bytes printed", failures, printed);
}

/* ---- Files ---- */

static void reference_matrix(const void *parameters) {
    const hard_case *c = parameters;
    const egp_csr a = data_csr(c->stem, c->type);
    egp_plan *plan = solve_plan(a, defaults);
    const egp_view b = product_with_ones(a);
    /* Its condition number is a hundred times what single precision can take. */
    if (c->type == EGP_F32 && strstr(c->stem, "nos7")) {
        failed_solve(plan, a, b, plainly, EGP_NO_CONVERGENCE, "single precision");
        return;
    }
    const double shift = checked_solve(plan, a, b).result.shift;
    const bool breaks_down = strstr(c->stem, "bcsstk18") || strstr(c->stem, "s3rmt3m3");
    EXPECT(shift == egp_describe_plan(plan).shift && (shift > 0 || !breaks_down), "the shift is %g",
           shift);
}

static void add_file(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    matrix_file file;
    const bool is_real = open_matrix_file(&file, path) && !egp_is_complex(file.type);
    for (int t = 0; is_real && t < COUNT(real_types); t++) {
        hard_case c = {.type = real_types[t]};
        (void)snprintf(c.stem, sizeof c.stem, "sparse/%.*s", (int)strcspn(name, "."), name);
        ADD_CASE(reference_matrix, c, (int64_t)sqrt(20.0 * (double)file.mm.entries),
                 "sparse-hard file %s %c", strchr(c.stem, '/') + 1, type_letter(c.type));
    }
    close_matrix_file(&file);
}

static void add_files(void) {
    if (missing_data()) {
        skip_this_case(missing_data());
        return;
    }
    char pattern[PATH_MAX];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/sparse/*.mtx*", data_directory());
    if (glob(pattern, 0, nullptr, &found) != 0) {
        skip_this_case("EIGENPORT_TEST_DATA has no sparse matrices");
    }
    for (size_t k = 0; k < found.gl_pathc; k++) {
        add_file(found.gl_pathv[k]);
    }
    globfree(&found);
}

/* ---- The cases ---- */

static void add(case_function *function, const char *what, sparse_solver solver, egp_type type,
                int64_t n) {
    const hard_case c = {solver.options, type, n, ""};
    ADD_CASE(function, c, (int64_t)sqrt(7.0 * (double)n), "sparse-hard %s %s %c %ld", what,
             solver.name, type_letter(type), n);
}

static void add_for_solver(sparse_solver solver, egp_type type) {
    add(scrambled_matrix, "scrambled", solver, type, 80);
    add(zero_right_side, "zero-b", solver, type, 30);
    add(unreachable_tolerance, "tolerance", solver, type, 27);
    add(extreme_scales, "scales", solver, type, 40);
    if (solver.options.method == EGP_JACOBI) {
        add(diverging_jacobi, "diverging", solver, type, 50);
    } else {
        add(dense_row, "dense-row", solver, type, 300);
        add(dense_row, "dense-row", solver, type, 20000);
    }
    if (solver.options.method == EGP_CG && solver.options.preconditioner <= EGP_IC) {
        add(unsuited_to_cg, "unsuited", solver, type, 50);
    }
}

void add_sparse_hard_input_cases(void) {
    const sparse_solver any = sparse_solvers[0];
    for (int t = 0; t < COUNT(real_types); t++) {
        const egp_type type = real_types[t];
        for (int k = 0; k < sparse_solver_count; k++) {
            add_for_solver(sparse_solvers[k], type);
        }
        add(answer_out_of_range, "overflow", any, type, 20);
        add(answer_underflows, "underflow", any, type, 20);
        add(missing_diagonal, "missing-diagonal", any, type, 60);
        add(empty_row, "empty-row", any, type, 20);
        add(empty_column, "empty-column", any, type, 20);
        add(singular_matrix, "singular", any, type, 250);
        add(skew_matrix, "skew", any, type, 20);
        add(strong_convection, "convection", any, type, 3600);
        add(saddle_point, "saddle", any, type, 300);
        add(chains, "chains", any, type, 65);
        add(chains, "chains", any, type, 1200);
        add(chains, "chains", any, type, 1000000);
        add(chain_by_ic, "chains-ic", any, type, 1200);
    }
    add(graded_spectrum, "graded", any, EGP_F32, 60);
    add(partitions_in_silence, "partitions", any, EGP_F64, 500);
    add_files();
}
