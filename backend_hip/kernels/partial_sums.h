// The last level of aggregation: blocks that share an output leave partial sums in memory, and a
// second kernel adds them in a fixed order. That takes the place of atomic additions.
#pragma once

#include "gpu.h"

namespace gpu {

// Σ of p[k stride] for k = first, first + step, ... below count, several loads at a time.
template <class T>
EGP_INLINE T strided_sum(const T *p, int64_t stride, int first, int step, int count) {
    constexpr int IN_FLIGHT = 8;
    T sum{};
    for (int k = first; k < count; k += IN_FLIGHT * step) {
        T terms[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            terms[i] = k + i * step < count ? p[(k + i * step) * stride] : T{};
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            sum += terms[i];
        }
    }
    return sum;
}

constexpr int PARTIAL_SUM_THREADS = 256;

// C = alpha (sum of the columns of `partial`, each a packed C) + beta C. A block takes a team's
// width of outputs, and its teams share the terms.
template <class T>
__global__ void __launch_bounds__(PARTIAL_SUM_THREADS)
    add_partial_sums_kernel(Real<T> alpha, Matrix<T> partial, Real<T> beta, Matrix<T> c) {
    constexpr int TEAMS = PARTIAL_SUM_THREADS / TEAM;
    __shared__ T sums[TEAMS][TEAM];
    const int lane = thread() % TEAM;
    const int team = thread() / TEAM;
    const int index = block_x() * TEAM + lane;
    const bool inside = index < partial.rows;
    sums[team][lane] =
        inside ? strided_sum(&partial[index], partial.ld, team, TEAMS, partial.cols) : T{};
    __syncthreads();
    if (team == 0 && inside) {
        T &out = c(index % c.rows, index / c.rows);
        out = blend(alpha, strided_sum(&sums[0][lane], TEAM, 0, 1, TEAMS), beta, out);
    }
}

template <class T>
void add_partial_sums(egp_context *ctx, double alpha, egp_view partial, double beta, egp_view c) {
    launch(ctx, add_partial_sums_kernel<T>, grid_of(ceil_div(partial.rows, TEAM)),
           PARTIAL_SUM_THREADS, alpha, partial, beta, c);
}

// Into how many parts to split a sum of `length` terms that `blocks` blocks would do alone.
inline int64_t split_count(const egp_context *ctx, int64_t per_unit, int64_t blocks, int64_t length,
                           int64_t least) {
    const int64_t wanted = per_unit * state_of(ctx).units;
    return std::max<int64_t>(1, std::min(wanted / blocks, length / least));
}

} // namespace gpu
