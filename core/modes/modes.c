/* egp_modes: its arguments, and the way to the scaled problem and back. */
#include "modes.h"

#include "scalar/entries.h"
#include "sparse/plan.h"

enum { DEFAULT_ITERATIONS = 500 };

static const char call[] = "egp_modes";

#define REFUSE(format, ...) egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: " format, call, __VA_ARGS__)

static void check_options(egp_context *ctx, egp_modes_options options) {
    egp_check_solve_options(ctx, call,
                            (egp_solve_options){.tolerance = options.tolerance,
                                                .max_iterations = options.max_iterations},
                            1);
    const egp_preconditioner kind = options.preconditioner;
    if (kind != EGP_ANY_PRECONDITIONER && kind != EGP_DIAGONAL && kind != EGP_IC &&
        kind != EGP_CHOLESKY) {
        REFUSE("the preconditioner must be %s", "the diagonal, IC or Cholesky");
    }
}

static void check_matrices(egp_context *ctx, egp_csr k, const egp_csr *m) {
    if (k.rows != k.cols) {
        REFUSE("K is " EGP_SHAPE ", but must be square", k.rows, k.cols);
    } else if (m && (m->rows != k.rows || m->cols != k.cols)) {
        REFUSE("M is " EGP_SHAPE ", but K is " EGP_SHAPE, m->rows, m->cols, k.rows, k.cols);
    } else if (m && m->type != k.type && !egp_is_complex(m->type) && !egp_is_complex(k.type)) {
        REFUSE("%s", "K and M must have the same type");
    }
}

static void check_outputs(egp_context *ctx, const egp_pencil *p, egp_view w, egp_view x) {
    egp_check_argument(ctx, call, "w", w, p->type);
    if (w.cols != 1 || w.rows > p->n) {
        REFUSE("w is " EGP_SHAPE ", but must be a column of at most %" PRId64 " eigenvalues",
               w.rows, w.cols, p->n);
    }
    if (egp_is_present(x)) {
        egp_check_argument(ctx, call, "x", x, p->type);
        if (x.rows != p->n || x.cols != w.rows) {
            REFUSE("x is " EGP_SHAPE ", but must be " EGP_SHAPE, x.rows, x.cols, p->n, w.rows);
        }
        egp_check_apart(ctx, call, "w and x", w, x, false);
    }
}

static egp_modes_options with_defaults(egp_modes_options options, egp_type type) {
    if (options.tolerance == 0) {
        options.tolerance = type == EGP_F32 ? 1e-5 : 1e-8;
    }
    if (options.max_iterations == 0) {
        options.max_iterations = DEFAULT_ITERATIONS;
    }
    return options;
}

static void store_values(egp_context *ctx, egp_pencil *p, const double *values, egp_view w) {
    const egp_view host = egp_take_host_matrix(ctx, &p->pool, w.type, w.rows, 1);
    for (int64_t j = 0; j < w.rows && egp_running(ctx); j++) {
        egp_set_number(host, j, 0, ldexp(values[j], p->k_exponent - p->m_exponent));
        if (isinf(egp_number(host.data, host.type, j))) {
            egp_fail(ctx, EGP_OVERFLOW, "eigenvalue %" PRId64 " is beyond the range of %s", j,
                     egp_type_name(w.type));
        }
    }
    egp_transfer(ctx, host, w);
}

static void solve(egp_context *ctx, egp_pencil *p, egp_view w, egp_view x,
                  egp_modes_options options, egp_modes_result *result) {
    double *values = EGP_TAKE(ctx, &p->pool, double, w.rows);
    const egp_view vectors = egp_find_modes(ctx, p, options, w.rows, values, result);

    egp_begin_stage(ctx, EGP_STAGE_STORE);
    store_values(ctx, p, values, w);
    if (egp_is_present(x)) {
        egp_axpby(ctx, ldexp(1, -p->m_exponent / 2), vectors, 0, vectors);
        egp_transfer(ctx, vectors, x);
    }
    egp_synchronize(ctx);
    if (result->converged < w.rows) {
        egp_fail(ctx, EGP_NO_CONVERGENCE,
                 "not converged: %" PRId64 " of %" PRId64 " modes after %" PRId64
                 " iterations, %s. The worst residual is %.2e, for a tolerance of %.2e%s",
                 result->converged, w.rows, result->iterations,
                 result->iterations < options.max_iterations ? "and rounding errors allow no more"
                                                             : "which is the limit",
                 result->residual, options.tolerance,
                 result->residual <= options.tolerance ? ", but the eigenvalues are not yet sure"
                                                       : "");
    }
}

egp_status egp_modes(egp_context *ctx, egp_csr k, const egp_csr *m, egp_view w, egp_view x,
                     const egp_modes_options *options, egp_modes_result *result) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    const egp_modes_options given = options ? *options : (egp_modes_options){};
    egp_modes_result found = {};
    egp_pencil pencil = {};
    egp_enter(ctx);
    check_options(ctx, given);
    check_matrices(ctx, k, m);
    egp_begin_stage(ctx, EGP_STAGE_LOAD);
    egp_load_pencil(ctx, &pencil, k, m);
    check_outputs(ctx, &pencil, w, x);
    if (egp_running(ctx) && w.rows > 0) {
        solve(ctx, &pencil, w, x, with_defaults(given, k.type), &found);
    }
    egp_free_pencil(ctx, &pencil);
    if (result) {
        *result = found;
    }
    return egp_leave(ctx);
}
