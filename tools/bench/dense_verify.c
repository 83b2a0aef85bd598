/* Checks dense results. The equation of an operator, or of each pencil in a batch, is
 * applied to one random vector p, in double precision on the host, which costs no more than reading
 * its matrices. */
#include "accuracy.h"
#include "bench/bench.h"
#include "generate.h"

#include <stdlib.h>

typedef enum shape { GENERAL, TRIANGULAR, HERMITIAN } shape;

typedef struct vector {
    egp_view values;
    double terms; /* root sum of squares of all that was added up, which rounding errors follow */
} vector;

static double complex shaped_element(egp_view a, shape form, int64_t i, int64_t j) {
    if (form == HERMITIAN) {
        return hermitian_element(a, EGP_LOWER, i, j);
    }
    return form == TRIANGULAR && i < j ? 0 : element(a, i, j);
}

/* op(A) x */
static vector apply(egp_view a, shape form, egp_trans trans, vector x) {
    int64_t rows = trans == EGP_PLAIN ? a.rows : a.cols;
    egp_view y = new_matrix(EGP_C64, rows, 1);
    double complex *out = y.data;
    const double complex *in = x.values.data;
    int64_t tile = trans == EGP_PLAIN && form != HERMITIAN ? 8 * ROW_TILE : ROW_TILE / 4;
    double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t top = 0; top < rows; top += tile) {
        for (int64_t j = 0; j < x.values.rows; j++) {
            for (int64_t i = top; i < smaller(top + tile, rows); i++) {
                double complex term =
                    in[j] * (trans == EGP_PLAIN ? shaped_element(a, form, i, j)
                                                : conj(shaped_element(a, form, j, i)));
                out[i] += term;
                squares += squared_magnitude(term);
            }
        }
    }
    return (vector){y, sqrt(squares)};
}

static vector times(egp_view a, vector x) {
    return apply(a, GENERAL, EGP_PLAIN, x);
}

/* op(A) x, for an x that is not needed again. */
static vector then_apply(egp_view a, shape form, egp_trans trans, vector x) {
    vector y = apply(a, form, trans, x);
    free(x.values.data);
    return y;
}

/* x − y, in place of both. */
static vector subtract(vector x, vector y) {
    for (int64_t i = 0; i < x.values.rows; i++) {
        set_element(x.values, i, 0, element(x.values, i, 0) - element(y.values, i, 0));
    }
    free(y.values.data);
    return (vector){x.values, hypot(x.terms, y.terms)};
}

/* A Bᴴ p */
static vector outer_product(egp_view a, egp_view b, vector p) {
    return then_apply(a, GENERAL, EGP_PLAIN, apply(b, GENERAL, EGP_ADJOINT, p));
}

/* The difference between the two sides of the job's equation, times p. */
static vector defect(const job *in, egp_view c, vector p) {
    switch (in->routine) {
    case ROUTINE_SYR2K: {
        vector change = subtract(times(in->c, p), apply(c, HERMITIAN, EGP_PLAIN, p));
        change = subtract(change, outer_product(in->a, in->b, p));
        return subtract(change, outer_product(in->b, in->a, p));
    }
    case ROUTINE_POTRF:
        return subtract(times(in->c, p),
                        then_apply(c, TRIANGULAR, EGP_PLAIN, apply(c, TRIANGULAR, EGP_ADJOINT, p)));
    case ROUTINE_TRSM:
        return subtract(times(in->c, p), then_apply(in->a, TRIANGULAR, in->trans, times(c, p)));
    case ROUTINE_COPY:
        return subtract(times(c, p), times(in->a, p));
    default:
        return subtract(times(c, p), then_apply(in->a, GENERAL, in->trans, times(in->b, p)));
    }
}

static double norm_of(egp_view x) {
    double squares = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        squares += squared_magnitude(element(x, i, 0));
    }
    return sqrt(squares);
}

static double operator_error(const job *inputs, egp_view c) {
    vector p = {.values = generate(random_matrix(EGP_C64, c.cols, 1, 3))};
    vector difference = defect(inputs, c, p);
    double norm = norm_of(difference.values);
    free(p.values.data);
    free(difference.values.data);
    return worse(0, norm / difference.terms);
}

/* B x, for an x that is not needed again. */
static vector then_weigh(egp_view b, vector x) {
    return b.batch ? then_apply(b, GENERAL, EGP_PLAIN, x) : x;
}

/* ‖x − y‖ / size, in place of both. */
static double distance(vector x, vector y, double size) {
    vector difference = subtract(x, y);
    double norm = norm_of(difference.values);
    free(difference.values.data);
    return norm / size;
}

static vector copy_of(vector x) {
    return (vector){converted_copy(x.values, EGP_C64), x.terms};
}

/* The two sides of the pencil's equation, such as A X p and B X Λ p, and of Xᴴ B X p = p. The third
 * problem has X Xᴴ p = B p instead. */
static double probed_error(const job *in, egp_view w, egp_view x, vector p) {
    vector scaled = copy_of(p);
    double largest = 0;
    double error = 0;
    for (int64_t i = 0; i < w.rows; i++) {
        double value = creal(element(w, i, 0));
        set_element(scaled.values, i, 0, value * element(p.values, i, 0));
        largest = worse(largest, fabs(value));
        error = i > 0 && value < creal(element(w, i - 1, 0)) ? INFINITY : error;
    }
    egp_problem problem = in->eig.problem;
    vector xp = times(x, p);
    vector bxp = then_weigh(in->b, copy_of(xp));
    vector left = times(in->a, problem == EGP_ABX_LX ? bxp : xp);
    vector right = then_apply(x, GENERAL, EGP_PLAIN, scaled);
    double size = largest * norm_of((problem == EGP_AX_LBX ? bxp : xp).values);
    error = worse(error, distance(problem == EGP_BAX_LX ? then_weigh(in->b, left) : left,
                                  problem == EGP_AX_LBX ? then_weigh(in->b, right) : right, size));
    bool third = problem == EGP_BAX_LX;
    vector back = apply(x, GENERAL, EGP_ADJOINT, third ? p : bxp);
    vector expected = third ? times(in->b, p) : copy_of(p);
    free(xp.values.data);
    free(bxp.values.data);
    size = norm_of(expected.values);
    return worse(error,
                 distance(third ? then_apply(x, GENERAL, EGP_PLAIN, back) : back, expected, size));
}

/* The worst over every pencil. */
static double batch_error(const job *inputs, egp_view w, egp_view x) {
    int64_t n = x.rows;
    vector p = {.values = generate(random_matrix(EGP_C64, n, 1, 3))};
    double worst = 0;
#pragma omp parallel for reduction(max : worst) if (x.rows * x.cols > PARALLEL_FROM)
    for (int64_t k = 0; k < inputs->members; k++) {
        job one = some_members(*inputs, k, 1);
        worst = worse(
            worst, probed_error(&one, egp_block(w, 0, k, n, 1), egp_block(x, 0, k * n, n, n), p));
    }
    free(p.values.data);
    return worst;
}

static egp_status pairs_error(egp_context *ctx, const bench_case *c, egp_view w, egp_view x,
                              double *error) {
    if (c->inputs.members) {
        *error = batch_error(&c->inputs, w, x);
        return EGP_OK;
    }
    accuracy measured;
    egp_status status = measure_accuracy(
        ctx, (pencil){c->inputs.a, c->inputs.b, c->inputs.eig.problem, EGP_LOWER}, w, x, &measured);
    *error = fmax(measured.residual, measured.orthogonality);
    return status;
}

static egp_status find_spectrum(egp_context *ctx, bench_case *c) {
    egp_view a = c->inputs.a;
    egp_view x = new_matrix(a.type, a.rows, a.cols);
    c->reference = new_matrix(egp_real_type(a.type), a.rows, c->inputs.c.cols);
    c->reference_error = INFINITY;
    job task = c->inputs;
    task.c = c->reference;
    task.eig = (egp_eig_options){.problem = task.eig.problem};
    egp_status status = solve_pencils(ctx, &task, x, nullptr);
    if (status == EGP_OK) {
        status = pairs_error(ctx, c, c->reference, x, &c->reference_error);
    }
    free(x.data);
    return status;
}

/* With their number and their residuals, that makes them the right ones. */
static bool keeps_to_interval(const job *results) {
    return results->eig.range != EGP_INTERVAL ||
           (creal(element(results->c, 0, 0)) > results->eig.low &&
            creal(element(results->c, results->count - 1, 0)) <= results->eig.high);
}

egp_status dense_error(egp_context *ctx, bench_case *c, const job *results, double *error) {
    if (results->routine != ROUTINE_EIG) {
        *error = operator_error(&c->inputs, results->c);
        return EGP_OK;
    }
    if (results->vectors) {
        egp_status status = pairs_error(ctx, c, results->c, results->a, error);
        *error = keeps_to_interval(results) ? *error : INFINITY;
        return status;
    }
    egp_status status = c->reference.data ? EGP_OK : find_spectrum(ctx, c);
    int64_t n = results->c.rows;
    *error = 0;
    for (int64_t k = 0; k < results->c.cols; k++) {
        *error = worse(*error, value_error(egp_block(results->c, 0, k, n, 1),
                                           egp_block(c->reference, 0, k, n, 1), 0));
    }
    /* Agreeing with a wrong solve proves nothing. */
    if (c->reference_error > accuracy_bound(results->c.type, results->c.rows)) {
        *error = fmax(*error, c->reference_error);
    }
    return status;
}
