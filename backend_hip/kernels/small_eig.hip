// Small standard problems, a block for each.
#include "jacobi.h"

namespace gpu {
namespace {

template <class T, int MOST>
__global__ void __launch_bounds__(THREADS<MOST>)
    small_eig_kernel(Matrix<T> matrix, Matrix<double> d, Matrix<int32_t> info) {
    __shared__ Square<T, MOST> a, v;
    __shared__ int ranks[MOST];
    pick_member(matrix, d, info);
    const int n = matrix.rows;
    load<T, MOST>(EGP_LOWER, matrix, a);
    const int exponent = normalize<T, MOST>(a);
    if (!diagonalize<T, MOST>(n, a, v, ranks)) {
        if (thread() == 0) {
            info[0] = 1;
        }
        return;
    }
    for_each_entry<MOST>([&](int i, int j) {
        if (i < n && j < n) {
            matrix(i, ranks[j]) = v[j][i];
        }
        if (i == 0 && j < n) {
            d[ranks[j]] = ldexp(double{real(a[j][j])}, exponent);
        }
    });
}

// Smaller blocks let more members of a batch share a compute unit.
template <class T, int MOST = 8>
void launch_least(egp_context *ctx, egp_view a, egp_view d, egp_view info) {
    if (a.rows <= MOST) {
        launch(ctx, small_eig_kernel<T, MOST>, grid_of(1, 1, a.batch), THREADS<MOST>, a, d, info);
    } else if constexpr (MOST < LARGEST) {
        launch_least<T, 2 * MOST>(ctx, a, d, info);
    }
}

} // namespace

egp_status small_eig(egp_context *ctx, egp_view a, egp_view d, egp_view info) {
    if (a.rows > LARGEST) {
        return EGP_DECLINED;
    }
    return with_type(ctx, a.type,
                     [&](auto zero) { launch_least<decltype(zero)>(ctx, a, d, info); });
}

} // namespace gpu
