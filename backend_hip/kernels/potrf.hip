// The Cholesky factor of a diagonal block, held in the registers of one block of threads.
#include "gpu.h"

namespace gpu {
namespace {

constexpr int SIDE = 16; // threads form a square, and own every 16th row and column
constexpr int THREADS = SIDE * SIDE;
constexpr int SLOTS = EGP_MAX_POTRF_ORDER / SIDE;

// Calls visit(r, c) on the slots of the lower triangle.
template <class Visit>
EGP_INLINE void for_lower_slots(Visit visit) {
#pragma unroll
    for (int c = 0; c < SLOTS; c++) {
#pragma unroll
        for (int r = c; r < SLOTS; r++) {
            visit(r, c);
        }
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    potrf_kernel(Matrix<T> a, int offset, Matrix<int32_t> info) {
    __shared__ T columns[2][EGP_MAX_POTRF_ORDER]; // alternating, to need one barrier a step
    const int n = a.rows;
    const int row = thread() % SIDE;
    const int col = thread() / SIDE;
    T held[SLOTS][SLOTS];
    for_lower_slots([&](int r, int c) {
        const int i = row + r * SIDE, j = col + c * SIDE;
        held[r][c] = i < n && i >= j ? a(i, j) : T{};
    });

#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma unroll 1
        for (int step = 0; step < SIDE && slot * SIDE + step < n; step++) {
            const int j = slot * SIDE + step;
            T *column = columns[step % 2];
            if (col == step) {
#pragma unroll
                for (int r = slot; r < SLOTS; r++) {
                    column[row + r * SIDE] = held[r][slot];
                }
            }
            __syncthreads();
            const double pivot = real(column[j]);
            if (!(pivot > 0)) {
                if (thread() == 0 && info[0] == 0) {
                    info[0] = offset + j + 1;
                }
                return;
            }
            const auto scale = static_cast<Real<T>>(rsqrt(pivot));
            T down[SLOTS];
#pragma unroll
            for (int r = slot; r < SLOTS; r++) {
                const int i = row + r * SIDE;
                down[r] = scale * column[i];
                if (col == step && i >= j && i < n) {
                    a(i, j) = i == j ? drop_imag(down[r]) : down[r];
                }
            }
            // Finished columns and the upper triangle take updates too, which nothing reads.
#pragma unroll
            for (int c = slot; c < SLOTS; c++) {
                const T across = -scale * conj(column[col + c * SIDE]);
#pragma unroll
                for (int r = c; r < SLOTS; r++) {
                    add_product(held[r][c], down[r], across);
                }
            }
        }
    }
}

} // namespace

egp_status potrf(egp_context *ctx, egp_view a, int64_t offset, egp_view info) {
    if (a.rows > EGP_MAX_POTRF_ORDER) {
        return egp_fail(ctx, EGP_INVALID_ARGUMENT,
                        "potrf: a GPU takes blocks of order up to %d; use egp_cholesky",
                        EGP_MAX_POTRF_ORDER);
    }
    return with_type(ctx, a.type, [&](auto zero) {
        launch(ctx, potrf_kernel<decltype(zero)>, grid_of(1), THREADS, a, offset, info);
    });
}

} // namespace gpu
