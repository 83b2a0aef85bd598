#include <eigenport.h>
#include <stdio.h>

enum { N = 2, PENCILS = 3 };

static egp_view stack(int64_t cols, const void *data) {
    return egp_batch(egp_host_matrix(EGP_F64, N, cols, data, N), PENCILS, N * cols);
}

int main(void) {
    double a[PENCILS][N * N] = {{2, 1, 1, 2}, {2, 1, 1, 2}, {3, 1, 1, 3}};
    double b[PENCILS][N * N] = {{2, 0, 0, 2}, {1, 0, 0, -1}, {1, 0, 0, 1}}; /* one is indefinite */
    double w[PENCILS][N] = {{}}, x[PENCILS][N * N];
    egp_eig_result results[PENCILS] = {{}};
    egp_context *ctx;
    egp_create(&ctx, nullptr);
    egp_eig_batch(ctx, stack(N, a), stack(N, b), stack(1, w), stack(N, x), nullptr, results);
    for (int k = 0; k < PENCILS; k++) { /* 0.5 1.5; not positive definite; 2 4; */
        fputs(k > 0 ? " " : "", stdout);
        results[k].status == EGP_OK ? printf("%g %g;", w[k][0], w[k][1])
                                    : printf("%s;", egp_status_name(results[k].status));
    }
    putchar('\n');
    egp_destroy(ctx);
    return 0;
}
