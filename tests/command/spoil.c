/* Linked over the library's calls: the one that $SPOIL names gets a slightly wrong result. */
#include "element.h"

#include <stdlib.h>
#include <string.h>

static egp_status spoil(const char *name, egp_view result, egp_status status) {
    const char *chosen = getenv("SPOIL");
    if (chosen && strcmp(chosen, name) == 0 && result.data) {
        const char *amount = getenv("SPOIL_BY");
        int64_t row = result.rows - 1;
        set_element(result, row, 0,
                    element(result, row, 0) + (amount ? strtod(amount, nullptr) : 1e-9));
    }
    return status;
}

/* Declares the two ends of the linker's --wrap. */
#define WRAP(name)                                                                                 \
    typeof(egp_##name) real_##name __asm__("__real_egp_" #name);                                   \
    typeof(egp_##name) wrap_##name __asm__("__wrap_egp_" #name)

WRAP(eig);
egp_status wrap_eig(egp_context *ctx, egp_view a, egp_view b, egp_view w, egp_view x,
                    const egp_eig_options *options, egp_eig_result *result) {
    return spoil("vectors", x, spoil("values", w, real_eig(ctx, a, b, w, x, options, result)));
}

WRAP(eig_batch);
egp_status wrap_eig_batch(egp_context *ctx, egp_view a, egp_view b, egp_view w, egp_view x,
                          const egp_eig_options *options, egp_eig_result *results) {
    egp_status status = real_eig_batch(ctx, a, b, w, x, options, results);
    return spoil("vectors", egp_member(x, a.batch - 1),
                 spoil("values", egp_member(w, a.batch - 1), status));
}

WRAP(symv);
egp_status wrap_symv(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                     egp_view y) {
    return spoil("symv", y, real_symv(ctx, alpha, a, x, beta, y));
}

WRAP(gemv);
egp_status wrap_gemv(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                     double beta, egp_view y) {
    return spoil("gemv", y, real_gemv(ctx, trans, alpha, a, x, beta, y));
}

WRAP(gemm);
egp_status wrap_gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha,
                     egp_view a, egp_view b, double beta, egp_view c) {
    return spoil("gemm", c, real_gemm(ctx, trans_a, trans_b, alpha, a, b, beta, c));
}

WRAP(symm);
egp_status wrap_symm(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                     egp_view c) {
    return spoil("symm", c, real_symm(ctx, alpha, a, b, beta, c));
}

WRAP(syr2k);
egp_status wrap_syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                      egp_view c) {
    return spoil("syr2k", c, real_syr2k(ctx, alpha, a, b, beta, c));
}

WRAP(trsm);
egp_status wrap_trsm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return spoil("trsm", b, real_trsm(ctx, side, trans, l, b));
}

WRAP(cholesky);
egp_status wrap_cholesky(egp_context *ctx, egp_view a, int64_t *failed_order) {
    return spoil("potrf", a, real_cholesky(ctx, a, failed_order));
}

WRAP(multiply);
egp_status wrap_multiply(egp_plan *plan, double alpha, egp_view x, double beta, egp_view y) {
    return spoil("multiply", y, real_multiply(plan, alpha, x, beta, y));
}

WRAP(substitute);
egp_status wrap_substitute(egp_plan *plan, egp_view b, egp_view x) {
    return spoil("substitute", x, real_substitute(plan, b, x));
}

WRAP(solve);
egp_status wrap_solve(egp_plan *plan, egp_view b, egp_view x, const egp_solve_options *options,
                      egp_solve_result *results) {
    return spoil("solve", x, real_solve(plan, b, x, options, results));
}

WRAP(solve_many);
egp_status wrap_solve_many(egp_plan *plan, egp_view values, egp_view b, egp_view x,
                           const egp_solve_options *options, egp_solve_result *results) {
    return spoil("solve_many", x, real_solve_many(plan, values, b, x, options, results));
}

WRAP(modes);
egp_status wrap_modes(egp_context *ctx, egp_csr k, const egp_csr *m, egp_view w, egp_view x,
                      const egp_modes_options *options, egp_modes_result *result) {
    return spoil("modes", x, real_modes(ctx, k, m, w, x, options, result));
}
