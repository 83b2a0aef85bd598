/* Rayleigh–Ritz on M x = μ A x, where μ = 1 / (λ + σ). The lowest modes are then the largest,
 * which the dense solver finds to full relative accuracy however stiff the rest of the basis is,
 * and a direction without mass is merely a μ of zero. So the basis is made orthonormal in A, which
 * is definite, and only the result in M, which may not be. */
#include "modes.h"

#include "scalar/entries.h"

#include <string.h>

egp_ritz egp_take_ritz(egp_context *ctx, egp_pool *pool, egp_type type, int64_t block,
                       int64_t order) {
    egp_ritz ritz = {.block = block};
    ritz.sums = egp_take(ctx, pool, type, order, 2 * order);
    ritz.coefficients = egp_take(ctx, pool, type, order, 2 * block);
    ritz.values = EGP_TAKE(ctx, pool, double, block);
    return ritz;
}

void egp_project(egp_context *ctx, const egp_ritz *ritz, egp_view s, int64_t first,
                 egp_view images) {
    const egp_view rest = egp_columns(s, first, s.cols - first);
    egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, rest, images, 0,
             egp_block(ritz->sums, first, 2 * first, rest.cols, images.cols));
}

/* The projections on the host. */
typedef struct projection {
    const void *sums;
    egp_type type;
    int64_t order, block;
} projection;

static projection download(egp_context *ctx, const egp_ritz *ritz, int64_t order) {
    return (projection){egp_download(ctx, egp_block(ritz->sums, 0, 0, order, 2 * order)),
                        ritz->sums.type, order, ritz->block};
}

typedef enum matrix { OF_A, OF_M } matrix;

/* Each block of columns has its part of Sᵀ A S, and then its part of Sᵀ M S. */
static double entry(projection g, matrix which, int64_t i, int64_t j) {
    const int64_t row = egp_max(i, j), col = egp_min(i, j), first = col - col % g.block;
    const int64_t skipped = first + (which == OF_M ? egp_min(g.block, g.order - first) : 0);
    return egp_number(g.sums, g.type, row + (skipped + col) * g.order);
}

static double *doubles(egp_context *ctx, int64_t rows, int64_t cols) {
    return egp_host_scratch(ctx, EGP_F64, rows, cols).data;
}

static egp_view host_view(const double *data, int64_t rows, int64_t cols) {
    return egp_matrix(EGP_HOST, EGP_F64, rows, cols, data, rows);
}

/* The columns of the basis that are used, each with the factor that gives it an A-norm of 1. */
typedef struct selection {
    int64_t count;
    int32_t *columns;
    double *scales;
} selection;

/* Pivoted Cholesky: keeps the block X, and then the direction that is furthest from those kept,
 * while there is one. Returns false if a direction has a negative norm beyond rounding. */
static bool drop_dependent(egp_context *ctx, projection g, selection *kept) {
    const int64_t order = g.order;
    double *l = doubles(ctx, order, order), *sines = doubles(ctx, order, 1);
    if (!egp_running(ctx)) {
        return false;
    }
    for (int64_t i = 0; i < order; i++) {
        sines[i] = kept->scales[i] > 0;
    }
    for (kept->count = 0; kept->count < order; kept->count++) {
        const int64_t step = kept->count;
        int64_t best = step;
        for (int64_t i = 0; step >= g.block && i < order; i++) {
            best = sines[i] > sines[best] ? i : best;
        }
        if (!(sines[best] >= egp_least_sine(g.type))) {
            break;
        }
        kept->columns[step] = (int32_t)best;
        const double pivot = sqrt(sines[best]);
        sines[best] = 0;
        for (int64_t i = 0; i < order; i++) {
            if (sines[i] == 0) {
                continue;
            }
            double sum = entry(g, OF_A, i, best) * kept->scales[i] * kept->scales[best];
#pragma omp simd reduction(+ : sum)
            for (int64_t k = 0; k < step; k++) {
                sum -= l[i * order + k] * l[best * order + k];
            }
            l[i * order + step] = sum / pivot;
            sines[i] -= sum / pivot * sum / pivot;
            if (sines[i] < -0.1) {
                return false;
            }
        }
    }
    return kept->count >= g.block;
}

static egp_view restricted(egp_context *ctx, projection g, matrix which, selection kept) {
    double *a = doubles(ctx, kept.count, kept.count);
    for (int64_t j = 0; a && j < kept.count; j++) {
        for (int64_t i = j; i < kept.count; i++) {
            const int32_t row = kept.columns[i], col = kept.columns[j];
            a[i + j * kept.count] = entry(g, which, row, col) * kept.scales[row] * kept.scales[col];
        }
    }
    return host_view(a, kept.count, kept.count);
}

/* All columns, or none if one has a negative norm. */
static selection normalize(egp_context *ctx, projection g, matrix which) {
    selection all = {0, egp_host_scratch(ctx, EGP_I32, g.order, 1).data, doubles(ctx, g.order, 1)};
    for (; egp_running(ctx) && all.count < g.order; all.count++) {
        const double square = entry(g, which, all.count, all.count);
        if (!(square >= 0)) {
            return (selection){};
        }
        all.columns[all.count] = (int32_t)all.count;
        all.scales[all.count] = square > 0 ? 1 / sqrt(square) : 0;
    }
    return all;
}

/* X has Xᵀ M X = I. Each column of P is the part of one of X that is new, at a like size. */
static void store(egp_context *ctx, egp_ritz *ritz, projection g, selection kept, double shift,
                  const double *mu, const double *z, int64_t active) {
    const int64_t block = ritz->block;
    const egp_view c = egp_host_scratch(ctx, g.type, g.order, block + active);
    if (!egp_running(ctx)) {
        return;
    }
    memset(c.data, 0, egp_bytes(c.type, c.rows, c.cols));
    for (int64_t j = 0; j < block; j++) {
        const double *vector = z + (block - 1 - j) * kept.count;
        const double value = fmax(mu[block - 1 - j], DBL_EPSILON * mu[block - 1]);
        ritz->values[j] = 1 / value - shift;
        double squares = 0;
        for (int64_t i = block; i < kept.count; i++) {
            squares += vector[i] * vector[i];
        }
        for (int64_t i = 0; i < kept.count; i++) {
            const int32_t row = kept.columns[i];
            const double weight = vector[i] * kept.scales[row] / sqrt(value);
            egp_set_number(c, row, j, weight);
            if (i >= block && j >= block - active && squares > 0) {
                egp_set_number(c, row, j + active, weight / sqrt(squares));
            }
        }
    }
    egp_transfer(ctx, c, egp_block(ritz->coefficients, 0, 0, c.rows, c.cols));
}

bool egp_rayleigh_ritz(egp_context *ctx, egp_ritz *ritz, int64_t order, double shift,
                       int64_t active, bool may_drop) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const projection g = download(ctx, ritz, order);
    selection kept = normalize(ctx, g, OF_A);
    bool definite = kept.count == order && (!may_drop || drop_dependent(ctx, g, &kept));
    if (definite) {
        const int64_t block = ritz->block, count = kept.count;
        const egp_eig_options largest = {.range = EGP_INDEX,
                                         .first = count - block,
                                         .last = count - 1,
                                         .overwrite = true,
                                         .accept_singular = true};
        const double *mu = doubles(ctx, block, 1), *z = doubles(ctx, count, block);
        const egp_view a = restricted(ctx, g, OF_A, kept), m = restricted(ctx, g, OF_M, kept);
        definite = egp_eig(ctx, m, a, host_view(mu, block, 1), host_view(z, count, block), &largest,
                           nullptr) != EGP_NOT_POSITIVE_DEFINITE ||
                   !egp_recover(ctx, nullptr);
        if (definite) {
            store(ctx, ritz, g, kept, shift, mu, z, active);
        }
    }
    egp_release(ctx, mark);
    return definite;
}

int64_t egp_projected_rank(egp_context *ctx, const egp_ritz *ritz, int64_t order) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const projection g = download(ctx, ritz, order);
    const selection all = normalize(ctx, g, OF_M);
    const double *values = doubles(ctx, order, 1);
    int64_t rank = 0;
    if (all.count == order &&
        egp_eig(ctx, restricted(ctx, g, OF_M, all), egp_none(), host_view(values, order, 1),
                egp_none(), nullptr, nullptr) == EGP_OK) {
        for (int64_t i = 0; i < order; i++) {
            rank += values[i] > 32 * egp_epsilon(g.type) * values[order - 1];
        }
    }
    egp_release(ctx, mark);
    return rank;
}
