/* A user's program, built against an installation. The eigenvalues of [2 1; 1 2] are 1 and 3. */
#include <eigenport.h>

#include <math.h>
#include <stdlib.h>

int main(void) {
    double a[] = {2, 1, 1, 2};
    double w[] = {0, 0};
    egp_context *ctx;
    egp_status status = egp_create(&ctx, NULL);
    if (status == EGP_OK) {
        status = egp_eig(ctx, egp_host_matrix(EGP_F64, 2, 2, a, 2), egp_none(),
                         egp_host_matrix(EGP_F64, 2, 1, w, 2), egp_none(), NULL, NULL);
    }
    egp_destroy(ctx);
    const bool right = status == EGP_OK && fabs(w[0] - 1) < 1e-14 && fabs(w[1] - 3) < 1e-14;
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
