#include <eigenport.h>
#include <stdio.h>

static egp_status solve(egp_context *ctx, const double *a, const double *b, egp_eig_options way) {
    double w[2] = {};
    egp_eig_result result;
    const egp_status status =
        egp_eig(ctx, egp_host_matrix(EGP_F64, 2, 2, a, 2), egp_host_matrix(EGP_F64, 2, 2, b, 2),
                egp_host_matrix(EGP_F64, 2, 1, w, 2), egp_none(), &way, &result);
    status == EGP_OK ? printf("rank %d: %g; ", (int)result.rank, w[0]) : puts(egp_message(ctx));
    return status;
}

int main(void) {
    /* The same basis function twice; and two springs in a row, with a mass at the end only. */
    const double hamiltonian[] = {3, 3, 3, 3}, overlap[] = {1, 1, 1, 1};
    const double stiffness[] = {2, -1, -1, 1}, mass[] = {0, 0, 0, 1};
    egp_context *ctx;
    egp_create(&ctx, nullptr);
    const bool failed =
        solve(ctx, hamiltonian, overlap, (egp_eig_options){.drop_tolerance = 1e-8}) || /* 3 */
        solve(ctx, stiffness, mass, (egp_eig_options){.condense = true});              /* 0.5 */
    egp_destroy(ctx);
    return failed;
}
