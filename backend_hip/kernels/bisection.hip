// The eigenvalues of a small tridiagonal, a team for each. Its lanes try 32 shifts at once, spaced
// evenly among the floating-point numbers, so small eigenvalues get as many digits as large ones.
#include "gpu.h"

#include <cstring>

namespace gpu {
namespace {

constexpr int THREADS = 128;
constexpr int BITS_A_ROUND = 5;
static_assert(1 << BITS_A_ROUND == TEAM);

// The doubles in ascending order, with zero in the middle.
EGP_INLINE double number_at(uint64_t place) {
    constexpr uint64_t MIDDLE = uint64_t{1} << 63;
    const uint64_t bits = place < MIDDLE ? MIDDLE - place : place - MIDDLE;
    double size;
    memcpy(&size, &bits, sizeof size);
    size = size < DBL_MAX && place > 0 ? size : DBL_MAX;
    return place < MIDDLE ? -size : size;
}

// Sturm's count: the eigenvalues up to x are as many as the negative pivots of T − x.
EGP_INLINE int count_up_to(double x, Matrix<double> d, Matrix<double> e) {
    int count = 0;
    double pivot = 1;
#pragma unroll 4
    for (int i = 0; i < d.rows; i++) {
        const double coupling = i > 0 ? e[i - 1] : 0;
        pivot = (d[i] - x) - coupling * (coupling / pivot);
        pivot = pivot == 0 ? -0x1p-1074 : pivot;
        count += pivot < 0;
    }
    return count;
}

// The last `spare` bits of each value are not sought.
__global__ void __launch_bounds__(THREADS)
    bisection_kernel(int spare, Matrix<double> d, Matrix<double> e, Matrix<double> values) {
    const int k = (block_x() * THREADS + thread()) / TEAM;
    const uint64_t lane = thread() % TEAM;
    uint64_t below = 0;
    for (int bit = 64; bit > spare;) {
        bit = max(bit - BITS_A_ROUND, spare);
        const int count = count_up_to(number_at(below + (lane << bit)), d, e);
        const uint64_t steps = lane_sum<TEAM>(int{lane > 0 && count <= k});
        below += steps << bit;
    }
    if (lane == 0 && k < d.rows) {
        // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): spare is within the mantissa
        values[k] = number_at(below + (uint64_t{1} << spare));
    }
}

} // namespace

egp_status tridiagonal_values(egp_context *ctx, double epsilon, egp_view d, egp_view e) {
    if (d.rows > tuning::BISECTION_UP_TO) {
        return EGP_DECLINED;
    }
    const egp_view values = egp_scratch(ctx, EGP_F64, d.rows, 1);
    const int spare = std::max(std::ilogb(epsilon / DBL_EPSILON) - BITS_A_ROUND, 0);
    launch(ctx, bisection_kernel, grid_of(ceil_div(d.rows, THREADS / TEAM)), THREADS, spare, d, e,
           values);
    return axpby(ctx, 1, values, 0, d);
}

} // namespace gpu
