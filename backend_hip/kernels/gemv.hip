// y = alpha op(A) x + beta y, in both orientations and for any shape.
//
// Neighbouring threads always read down a column of A. The thread index is cut in two: one part
// picks the output, the other a slice of its sum. Slices are added in registers, then across the
// wavefront, then in LDS, and, if outputs are too few to fill the device, across blocks.
#include "partial_sums.h"

namespace gpu {
namespace {

constexpr int THREADS = 512;
constexpr int IN_FLIGHT = 8;

// `down` threads, a power of two, lie along a column. Block (x, y) sums part y for its outputs.
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(THREADS, 2)
    gemv_kernel(int down, int part_length, Real<T> alpha, Matrix<T> a, Matrix<T> x, Real<T> beta,
                Matrix<T> y) {
    __shared__ T sums[THREADS];
    const int slices = ADJOINT ? down : THREADS / down;
    const int slice = ADJOINT ? thread() % down : thread() / down;
    const int output =
        block_x() * (THREADS / slices) + (ADJOINT ? thread() / down : thread() % down);
    const int64_t begin = int64_t{block_y()} * part_length + slice;
    const int64_t part_end = int64_t{block_y() + 1} * part_length;
    const int64_t end = output >= y.rows ? 0 : part_end < x.rows ? part_end : x.rows;

    T sum{};
    for (int64_t first = begin; first < end; first += int64_t{IN_FLIGHT} * slices) {
        T entries[IN_FLIGHT], factors[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int64_t k = first + int64_t{i} * slices;
            entries[i] = k >= end ? T{} : ADJOINT ? conj(a(k, output)) : a(output, k);
            factors[i] = k >= end ? T{} : x[k];
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            add_product(sum, entries[i], factors[i]);
        }
    }

    // An output's slices are `spacing` threads apart, within a span of threads.
    const int spacing = ADJOINT ? 1 : down;
    const int span = spacing * slices;
    for (int mask = spacing; mask < span && mask < WAVE; mask *= 2) {
        sum += shuffle_xor(sum, mask);
    }
    sums[thread()] = sum;
    __syncthreads();
    if (slice == 0 && output < y.rows) {
        const int step = spacing > WAVE ? spacing : WAVE;
        for (int other = step; other < span; other += step) {
            sum += sums[thread() + other];
        }
        T &out = y(output, block_y());
        out = blend(alpha, sum, beta, out);
    }
}

int power_of_two_within(int64_t target, int least, int most) {
    int power = least;
    while (power < most && 2 * int64_t{power} <= target) {
        power *= 2;
    }
    return power;
}

template <class T>
void launch_gemv(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                 double beta, egp_view y) {
    constexpr int SEGMENT = 64 / sizeof(T); // the shortest read that uses memory well
    const State &state = state_of(ctx);
    const bool adjoint = trans == EGP_ADJOINT;
    // Outputs for each block: as many as still give every compute unit one, or as short sums leave.
    const int64_t per_unit = y.rows / state.units;
    const int64_t for_short_sums = int64_t{THREADS} * IN_FLIGHT / std::max<int64_t>(x.rows, 1);
    const int outputs =
        adjoint ? power_of_two_within(std::max(std::min<int64_t>(per_unit / 2, 2), for_short_sums),
                                      1, THREADS)
                : power_of_two_within(std::max(per_unit / 2, std::min(per_unit, for_short_sums)),
                                      power_of_two_within(2 * y.rows - 1, 1, SEGMENT), THREADS);
    const int slices = THREADS / outputs;
    const int64_t blocks = ceil_div(y.rows, outputs);
    const int64_t parts = 2 * blocks > state.units
                              ? 1
                              : split_count(ctx, tuning::BLOCKS_PER_UNIT, blocks, x.rows,
                                            int64_t{slices} * tuning::GEMV_LEAST_RUN);
    const int64_t part_length = parts == 1 ? x.rows : ceil_div(x.rows, parts * slices) * slices;

    const auto kernel = adjoint ? gemv_kernel<T, true> : gemv_kernel<T, false>;
    const int down = adjoint ? slices : outputs;
    if (parts == 1) {
        launch(ctx, kernel, grid_of(blocks), THREADS, down, part_length, alpha, a, x, beta, y);
        return;
    }
    const egp_view partial = egp_scratch(ctx, y.type, y.rows, parts);
    launch(ctx, kernel, grid_of(blocks, parts), THREADS, down, part_length, 1, a, x, 0, partial);
    add_partial_sums<T>(ctx, alpha, partial, beta, y);
}

} // namespace

egp_status gemv(egp_context *ctx, egp_trans trans, double alpha, egp_view a, egp_view x,
                double beta, egp_view y) {
    return with_type(ctx, a.type, [&](auto zero) {
        launch_gemv<decltype(zero)>(ctx, trans, alpha, a, x, beta, y);
    });
}

} // namespace gpu
