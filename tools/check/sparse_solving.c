#include "check/sparse_solving.h"

#include <float.h>

#define WITH(method_, preconditioner_)                                                             \
    .method = EGP_##method_, .preconditioner = EGP_##preconditioner_

const sparse_solver sparse_solvers[] = {
    {"default", {}},
    {"cg-none", {WITH(CG, NO_PRECONDITIONER)}},
    {"cg-diagonal", {WITH(CG, DIAGONAL)}},
    {"cg-ic", {WITH(CG, IC)}},
    {"cg-ic-composed", {WITH(CG, IC), .unconsolidated = true}},
    {"cg-ilu", {WITH(CG, ILU)}},
    {"cg-blocks", {WITH(CG, BLOCK_JACOBI), .subdomains = 3}},
    {"gmres-none", {WITH(GMRES, NO_PRECONDITIONER)}},
    {"gmres-diagonal", {WITH(GMRES, DIAGONAL), .restart = 5}},
    {"gmres-ic", {WITH(GMRES, IC)}},
    {"gmres-ilu", {WITH(GMRES, ILU)}},
    {"gmres-ilu2", {WITH(GMRES, ILU), .fill_level = 2}},
    {"gmres-ilut", {WITH(GMRES, ILUT), .drop_tolerance = 1e-2}},
    {"gmres-blocks", {WITH(GMRES, BLOCK_JACOBI), .subdomains = 4}},
    {"gmres-ras", {WITH(GMRES, RAS), .subdomains = 3}},
    {"bicgstab-none", {WITH(BICGSTAB, NO_PRECONDITIONER)}},
    {"bicgstab-diagonal", {WITH(BICGSTAB, DIAGONAL)}},
    {"bicgstab-ic", {WITH(BICGSTAB, IC)}},
    {"bicgstab-ilu", {WITH(BICGSTAB, ILU)}},
    {"bicgstab-ilut", {WITH(BICGSTAB, ILUT), .row_fill = 2}},
    {"bicgstab-blocks", {WITH(BICGSTAB, BLOCK_JACOBI), .subdomains = 2}},
    {"bicgstab-ras", {WITH(BICGSTAB, RAS), .subdomains = 2, .overlap = 2, .fill_level = 1}},
    {"jacobi", {.method = EGP_JACOBI}},
    {"jacobi-composed", {.method = EGP_JACOBI, .damping = 0.9, .unconsolidated = true}},
};
const int sparse_solver_count = COUNT(sparse_solvers);

bool needs_definite(egp_plan_options options) {
    return options.method == EGP_CG || options.preconditioner == EGP_IC;
}

double default_tolerance(egp_type type) {
    return type == EGP_F32 ? 1e-4 : 1e-8;
}

egp_plan *solve_plan(egp_csr a, egp_plan_options options) {
    egp_plan *plan = nullptr;
    EXPECT_OK(tested, egp_plan_solve(tested, a, &options, &plan));
    return case_plan(plan);
}

void expect_true_residual(egp_csr a, egp_view b, egp_view x, egp_solve_result result) {
    /* Long double has only 11 more bits, which a long row or a large ‖A‖ ‖x‖ nearly uses up. */
    const double residual = true_residual(a, b, x);
    EXPECT(fabs(result.residual - residual) <= 0.02 * residual + DBL_EPSILON,
           "the residual is %g, but is reported as %g", residual, result.residual);
}

void expect_success(egp_csr a, egp_view b, egp_view x, egp_solve_result result, double tolerance) {
    EXPECT(result.status == EGP_OK, "the result is \"%s\"", egp_status_name(result.status));
    EXPECT(result.residual <= (tolerance > 0 ? tolerance : default_tolerance(a.type)),
           "success with the residual %g", result.residual);
    expect_true_residual(a, b, x, result);
}

sparse_solution checked_solve(egp_plan *plan, egp_csr a, egp_view b) {
    sparse_solution found = {.x = constant_columns(a.type, a.rows, 1, NAN)};
    EXPECT_OK(tested, egp_solve(plan, b, found.x, nullptr, &found.result));
    expect_success(a, b, found.x, found.result, 0);
    return found;
}

egp_solve_result failed_solve(egp_plan *plan, egp_csr a, egp_view b, egp_solve_options options,
                              egp_status status, const char *words) {
    const egp_view x = constant_columns(a.type, a.rows, 1, NAN);
    egp_solve_result result;
    EXPECT_FAILURE(tested, egp_solve(plan, b, x, &options, &result), status, words);
    EXPECT(result.status == status, "the result is \"%s\"", egp_status_name(result.status));
    expect_true_residual(a, b, x, result);
    return result;
}
