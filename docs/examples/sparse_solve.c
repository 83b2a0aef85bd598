#include <eigenport/sparse.h>
#include <stdio.h>

int main(void) {
    const int32_t starts[] = {0, 2, 5, 7}, columns[] = {0, 1, 0, 1, 2, 1, 2};
    const double values[] = {2, -1, -1, 2, -1, -1, 2}, b[] = {0, 0, 4};
    const egp_csr a = {3, 3, 7, starts, columns, values, EGP_F64, EGP_HOST};
    double x[3] = {};
    egp_context *ctx;
    egp_plan *plan;
    egp_create(&ctx, nullptr);
    egp_status status = egp_plan_solve(ctx, a, nullptr, &plan); /* once for each pattern */
    if (status == EGP_OK) {
        status = egp_solve(plan, egp_host_matrix(EGP_F64, 3, 1, b, 3),
                           egp_host_matrix(EGP_F64, 3, 1, x, 3), nullptr, nullptr);
    }
    status == EGP_OK ? printf("%g %g %g\n", x[0], x[1], x[2]) : puts(egp_message(ctx)); /* 1 2 3 */
    egp_destroy_plan(plan);
    egp_destroy(ctx);
    return status != EGP_OK;
}
