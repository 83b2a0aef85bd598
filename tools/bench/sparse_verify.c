/* Checks of sparse results, on the host, with nothing of the library. */
#include "accuracy.h"
#include "bench/bench.h"
#include "sparse/csr.h"

static double at(egp_view x, int64_t i, int64_t j) {
    return creal(element(x, i, j));
}

static egp_view column(egp_view x, int64_t j) {
    return egp_block(x, 0, j, x.rows, 1);
}

/* 0/0 is 0, and NaN is +Inf. */
static double relative(double difference, double size) {
    return difference == 0 ? 0 : worse(0, fabs(difference) / size);
}

/* The worst |y − A x| / (|A| |x|) of any row. */
static double product_error(egp_csr a, egp_view x, egp_view y) {
    double worst = 0;
#pragma omp parallel for reduction(max : worst) if (a.entries > PARALLEL_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t j = 0; j < x.cols; j++) {
            double size = 0;
            for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
                size += fabs(csr_value(a, k) * at(x, a.columns[k], j));
            }
            worst = worse(worst, relative((double)(at(y, i, j) - row_product(a, i, x, j)), size));
        }
    }
    return worst;
}

/* Returns the squared residual norm of x. */
static double sweep(egp_csr a, egp_view b, const double *x, double *next) {
    double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (a.entries > PARALLEL_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        double r = at(b, i, 0);
        double diagonal = 0;
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            r -= csr_value(a, k) * x[a.columns[k]];
            diagonal = a.columns[k] == i ? csr_value(a, k) : diagonal;
        }
        next[i] = x[i] + r / diagonal;
        squares += r * r;
    }
    return squares;
}

int64_t reference_jacobi(egp_csr a, egp_view b, int64_t sweeps, egp_view *x) {
    egp_view iterates[] = {new_matrix(EGP_F64, a.rows, 1), new_matrix(EGP_F64, a.rows, 1)};
    double first = sweep(a, b, iterates[0].data, iterates[1].data);
    int64_t k = 0;
    double ratio = 1;
    while (k < sweeps && ratio > 100 * egp_epsilon(a.type)) {
        k++;
        ratio = sqrt(sweep(a, b, iterates[k % 2].data, iterates[1 - k % 2].data) / first);
    }
    free(iterates[1 - k % 2].data);
    free(x->data);
    *x = iterates[k % 2];
    return ratio < 1 ? k : 0;
}

/* max |x − reference| / max |reference| */
static double distance(egp_view x, egp_view reference) {
    double difference = 0;
    double size = 0;
#pragma omp parallel for reduction(max : difference, size) if (x.rows > PARALLEL_FROM)
    for (int64_t i = 0; i < x.rows; i++) {
        difference = worse(difference, fabs(at(x, i, 0) - at(reference, i, 0)));
        size = worse(size, fabs(at(reference, i, 0)));
    }
    return relative(difference, size);
}

static double batch_residual(const job *task, egp_view x) {
    double worst = 0;
#pragma omp parallel for reduction(max : worst)
    for (int64_t j = 0; j < x.cols; j++) {
        egp_csr a = task->matrix;
        a.values = column(task->a, j).data;
        worst = worse(worst, true_residual(a, column(task->b, j), column(x, j)));
    }
    return worst;
}

/* The worst ‖K x − λ M x‖ / ((‖K‖ + |λ| ‖M‖) ‖x‖), or entry of |Xᵀ M X − I|. */
static double modes_error(egp_csr k, egp_csr m, egp_view w, egp_view x) {
    double k_norm = csr_norm(k);
    double m_norm = m.rows ? csr_norm(m) : 1;
    double worst = 0;
#pragma omp parallel for reduction(max : worst)
    for (int64_t j = 0; j < x.cols; j++) {
        double value = at(w, j, 0);
        double *products = new_array(j + 1, sizeof *products);
        double r_squares = 0;
        double x_squares = 0;
        for (int64_t i = 0; i < x.rows; i++) {
            double mx = m.rows ? (double)row_product(m, i, x, j) : at(x, i, j);
            double r = (double)row_product(k, i, x, j) - value * mx;
            r_squares += r * r;
            x_squares += at(x, i, j) * at(x, i, j);
            for (int64_t other = 0; other <= j; other++) {
                products[other] += at(x, i, other) * mx;
            }
        }
        worst = worse(worst, relative(sqrt(r_squares / x_squares), k_norm + fabs(value) * m_norm));
        for (int64_t other = 0; other <= j; other++) {
            worst = worse(worst, fabs(products[other] - (other == j)));
        }
        free(products);
    }
    return worst;
}

double sparse_error(const bench_case *c, const job *results) {
    egp_view x = results->c;
    const job *task = &c->inputs;
    switch (task->routine) {
    case ROUTINE_SPMV:
        return product_error(task->matrix, task->b, x);
    case ROUTINE_SPTRSV:
        return product_error(task->matrix, x, task->b);
    case ROUTINE_JACOBI:
        return distance(x, c->reference);
    case ROUTINE_ICCG_BATCH:
        return batch_residual(task, x);
    case ROUTINE_MODES:
        return modes_error(task->matrix, task->mass, results->c, results->a);
    default:
        return true_residual(task->matrix, task->b, x);
    }
}
