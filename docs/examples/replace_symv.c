/* Replaces symv with a version that counts the elements it reads, and calls the original. */
#include <eigenport/operators.h>
#include <stdio.h>

static egp_status counting_symv(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                                egp_view y) {
    *(int64_t *)egp_user_data(ctx) += a.rows * (a.rows + 1) / 2;
    return egp_builtin_operators(ctx)->symv(ctx, alpha, a, x, beta, y);
}

int main(void) {
    double a[] = {4, 1, 2, 1, 5, 3, 2, 3, 6}, w[3];
    int64_t elements = 0;
    egp_context *ctx;
    egp_create(&ctx, nullptr);
    egp_replace_operators(ctx, &(egp_operators){.symv = counting_symv}, &elements);
    const egp_status status =
        egp_eig(ctx, egp_host_matrix(EGP_F64, 3, 3, a, 3), egp_none(),
                egp_host_matrix(EGP_F64, 3, 1, w, 3), egp_none(), nullptr, nullptr);
    status == EGP_OK ? printf("%d elements\n", (int)elements) : puts(egp_message(ctx));
    egp_destroy(ctx);
    return status != EGP_OK;
}
