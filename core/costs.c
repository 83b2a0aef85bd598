/* Rough times in seconds, fitted to an AMD EPYC, a Xeon and an H100. */
#include <eigenport/costs.h>
#include <eigenport/operators.h>

#include <math.h>
#include <omp.h>

constexpr double gpu_start = 1;

static double threads_at_hand(void) {
    return omp_in_parallel() ? 1 : omp_get_max_threads();
}

/* Threads take whole pencils first. Within one, each needs 256 rows, and t are t^0.6 as fast. */
static double eig_on_cpu(egp_type type, double n, double pencils, bool has_b, bool all_vectors) {
    const double weight = (egp_real_type(type) == EGP_F32 ? 0.6 : 1) *
                          (egp_is_complex(type) ? 2.7 : 1) * (has_b ? 1 : 0.7) *
                          (all_vectors ? 1 : 0.5);
    const double alone = 5e-6 + weight * n * n * (30e-9 + 65e-12 * n);
    const double teams = fmax(1, fmin(threads_at_hand(), pencils));
    const double team = fmax(1, fmin(threads_at_hand() / teams, n / 256));
    return pencils * alone / (teams * pow(team, 0.6));
}

/* While the choice is close, a GPU is bound by the latency of each column and by transfers. */
static double eig_on_gpu(egp_type type, double n, double pencils, bool has_b) {
    const double bytes = pencils * (has_b ? 4 : 2) * n * n * (double)egp_type_size(type);
    return 1e-3 + (egp_is_complex(type) ? 10e-6 : 6e-6) * n + bytes / 8e9;
}

double egp_eig_gpu_gain(egp_type type, int64_t n, int64_t pencils, bool has_b, bool all_vectors) {
    return (eig_on_cpu(type, (double)n, (double)pencils, has_b, all_vectors) -
            eig_on_gpu(type, (double)n, (double)pencils, has_b)) /
           gpu_start;
}

/* A 3-D problem takes about 3 ∛n iterations of 2.5 passes over the entries. Memory, which limits
 * them, feeds a core about 1e9 entries a second, t cores √t times as many, and a GPU 1e11. */
double egp_sparse_gpu_gain(int64_t rows, int64_t entries, int64_t vectors) {
    const double iterations = 3 * cbrt((double)rows);
    const double visits = iterations * 2.5 * (double)entries * (double)vectors;
    const double on_gpu = 1e-3 + iterations * 20e-6 + visits / 1e11;
    return (visits / (1e9 * sqrt(threads_at_hand())) - on_gpu) / gpu_start;
}
