#include <eigenport.h>
#include <stdio.h>

int main(void) {
    double a[] = {2, 1, 1, 2}, b[] = {2, 0, 0, 2}, w[2] = {}, x[4]; /* column-major */
    egp_context *ctx;
    egp_create(&ctx, nullptr); /* a GPU if there is one; a failure shows in the next call */
    const egp_status status =
        egp_eig(ctx, egp_host_matrix(EGP_F64, 2, 2, a, 2), egp_host_matrix(EGP_F64, 2, 2, b, 2),
                egp_host_matrix(EGP_F64, 2, 1, w, 2), egp_host_matrix(EGP_F64, 2, 2, x, 2), nullptr,
                nullptr);
    status == EGP_OK ? printf("%g %g\n", w[0], w[1]) : puts(egp_message(ctx)); /* 0.5 1.5 */
    egp_destroy(ctx);
    return status != EGP_OK;
}
