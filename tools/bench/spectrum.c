/* Inputs that take a solve to make: a pencil with a given spectrum, and an interval of one. */
#include "accuracy.h"
#include "bench/bench.h"
#include "element.h"

enum { CLUSTERS = 8, CLUSTER_WIDTH = 1000 /* ε */ };

static double eigenvalue(spectrum wanted, double epsilon, int64_t j, int64_t n) {
    double place = (double)j / (double)n;
    return wanted == GRADED ? pow(epsilon, place)
                            : (double)(1 + j % CLUSTERS) * (1 + CLUSTER_WIDTH * epsilon * place);
}

/* A = Y Λ Yᴴ has the spectrum Λ in A x = λ B x if Yᴴ B⁻¹ Y = I, and in the other two problems if
 * Yᴴ B Y = I. The eigenvectors of the random pencil are such a Y. */
void impose_spectrum(egp_context *ctx, const job *task, spectrum wanted) {
    egp_view a = task->a;
    int64_t n = a.rows;
    int64_t count = larger(task->members, 1);
    job random = *task;
    random.count = n;
    random.eig =
        (egp_eig_options){.problem = task->eig.problem == EGP_AX_LBX ? EGP_BAX_LX : EGP_AX_LBX};
    random.c = converted_copy(task->c, task->c.type);
    require(ctx, solve_pencils(ctx, &random, a, nullptr));
    free(random.c.data);
#pragma omp parallel for if (n * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j++) {
        double root = sqrt(eigenvalue(wanted, egp_epsilon(a.type), j % n, n));
        for (int64_t i = 0; i < n; i++) {
            set_element(a, i, j, root * element(a, i, j));
        }
    }
    egp_view y;
    egp_view product;
    require(ctx, egp_allocate(ctx, a.type, n, a.cols, &y));
    require(ctx, egp_allocate(ctx, a.type, n, a.cols, &product));
    require(ctx, egp_transfer(ctx, a, y));
    require(ctx, egp_gemm(ctx, EGP_PLAIN, EGP_ADJOINT, 1, as_batch(y, count), as_batch(y, count), 0,
                          as_batch(product, count)));
    require(ctx, egp_transfer(ctx, product, a));
    egp_free(ctx, y);
    egp_free(ctx, product);
}

static double value(egp_view w, int64_t i) {
    return creal(element(w, i, 0));
}

/* The middle tenth, widened until its ends lie in gaps that rounding errors do not cross. */
void choose_interval(egp_context *ctx, job *task) {
    int64_t n = task->a.rows;
    egp_view w = new_matrix(task->c.type, n, 1);
    egp_eig_options whole = {.problem = task->eig.problem};
    require(ctx, egp_eig(ctx, task->a, task->b, w, egp_none(), &whole, nullptr));
    double norm = fmax(-value(w, 0), value(w, n - 1));
    double gap = accuracy_bound(w.type, n) * norm;
    int64_t first = (n - task->count) / 2;
    int64_t end = first + task->count;
    while (first > 0 && value(w, first) - value(w, first - 1) < gap) {
        first--;
    }
    while (end < n && value(w, end) - value(w, end - 1) < gap) {
        end++;
    }
    task->eig.low = first > 0 ? (value(w, first - 1) + value(w, first)) / 2 : -2 * norm;
    task->eig.high = end < n ? (value(w, end - 1) + value(w, end)) / 2 : 2 * norm;
    task->count = end - first;
    free(w.data);
}
