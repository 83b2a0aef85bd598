// y = alpha A x + beta y for a symmetric A, reading its triangle once, with no atomics.
#include "symv_tile.h"

namespace gpu {
namespace {

template <class T, int TILE>
__global__ void __launch_bounds__(SYMV_THREADS)
    symv_kernel(Matrix<T> a, Matrix<T> x, Matrix<T> partial) {
    symv_tile<TILE>(block_x(), a, x.data, 0, partial);
}

} // namespace

int64_t symv_scratch(int64_t n) {
    return n * ceil_div(n, SYMV_SMALL_TILE);
}

egp_status symv(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta, egp_view y) {
    return with_type(ctx, a.type, [&](auto zero) {
        using T = decltype(zero);
        with_symv_tile(state_of(ctx), a.rows, [&](auto tile) {
            const int64_t side = ceil_div(a.rows, tile());
            const egp_view partial = egp_scratch(ctx, a.type, a.rows, side);
            launch(ctx, symv_kernel<T, decltype(tile)::value>, grid_of(triangle_count(side)),
                   SYMV_THREADS, a, x, partial);
            add_partial_sums<T>(ctx, alpha, partial, beta, y);
        });
    });
}

} // namespace gpu
