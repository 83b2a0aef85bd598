#include <eigenport.h>
#include <stdio.h>

/* A self-consistent field: two sites with one overlap B, whose energies follow their charges. */
int main(void) {
    double b[] = {1, 0.2, 0.2, 1}, w[1] = {}, x[2] = {1, 0};
    const egp_eig_options lowest = {.range = EGP_INDEX, .first = 0, .last = 0};
    egp_context *ctx;
    egp_b_factor *factor;
    egp_create(&ctx, nullptr);
    egp_status status =
        egp_factor_b(ctx, egp_host_matrix(EGP_F64, 2, 2, b, 2), nullptr, &factor, nullptr);
    for (int step = 0; step < 30 && status == EGP_OK; step++) {
        double a[] = {0.48 * x[0] * x[0], -1.4, -1.4, 0.48 * x[1] * x[1]};
        status = egp_eig_factored(ctx, egp_host_matrix(EGP_F64, 2, 2, a, 2), factor,
                                  egp_host_matrix(EGP_F64, 1, 1, w, 1),
                                  egp_host_matrix(EGP_F64, 2, 1, x, 2), &lowest, nullptr);
    }
    status == EGP_OK ? printf("%g\n", w[0]) : puts(egp_message(ctx)); /* -1 */
    egp_destroy_factor(factor);
    egp_destroy(ctx);
    return status != EGP_OK;
}
