// The Cholesky factor of a diagonal block, held in the registers of one block of threads.
#include "gpu.h"

namespace gpu {
namespace {

constexpr int SIDE = 16; // threads form a square, and own every 16th row and column
constexpr int THREADS = SIDE * SIDE;
constexpr int MOST_SLOTS = EGP_MAX_POTRF_ORDER / SIDE;

// Calls visit(r, c) on the slots of the lower triangle.
template <int SLOTS, class Visit>
EGP_INLINE void for_lower_slots(Visit visit) {
#pragma unroll
    for (int c = 0; c < SLOTS; c++) {
#pragma unroll
        for (int r = c; r < SLOTS; r++) {
            visit(r, c);
        }
    }
}

template <class T, int SLOTS>
__global__ void __launch_bounds__(THREADS)
    potrf_kernel(Matrix<T> a, int offset, Matrix<int32_t> info) {
    __shared__ T columns[2][EGP_MAX_POTRF_ORDER]; // alternating, to need one barrier a step
    __shared__ Real<T> scales[EGP_MAX_POTRF_ORDER];
    const int n = a.rows;
    const int row = thread() % SIDE;
    const int col = thread() / SIDE;
    T *const own = &a(row, col);
    const auto inside = [&](int r, int c) { return row + r * SIDE < n && (r > c || row >= col); };
    T held[SLOTS][SLOTS];
    for_lower_slots<SLOTS>([&](int r, int c) {
        const T entry = inside(r, c) ? own[(r + c * a.ld) * SIDE] : T{};
        held[r][c] = r == c && row == col ? drop_imag(entry) : entry;
    });

    // Columns stay unscaled until the end: A −= column columnᴴ / pivot.
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++) {
        const int steps = min(n - slot * SIDE, SIDE);
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            const int j = slot * SIDE + step;
            T *column = columns[step & 1];
            if (col == step) {
#pragma unroll
                for (int r = slot; r < SLOTS; r++) {
                    column[row + r * SIDE] = held[r][slot];
                }
            }
            __syncthreads();
            const double pivot = real(column[j]);
            T down[SLOTS], across[SLOTS];
#pragma unroll
            for (int k = slot; k < SLOTS; k++) {
                down[k] = column[row + k * SIDE];
                across[k] = k > slot || col > step ? conj(column[col + k * SIDE]) : T{};
            }
            const auto scale = static_cast<Real<T>>(rsqrt(pivot));
            if (!(pivot > 0)) {
                if (thread() == 0 && info[0] == 0) {
                    info[0] = offset + j + 1;
                }
                return;
            }
            if (thread() == 0) {
                scales[j] = scale;
            }
            // The diagonal slots' upper triangles take updates too, which nothing reads.
#pragma unroll
            for (int c = slot; c < SLOTS; c++) {
                const T factor = -scale * (scale * across[c]);
#pragma unroll
                for (int r = c; r < SLOTS; r++) {
                    add_product(held[r][c], down[r], factor);
                }
            }
        }
    }

    __syncthreads();
    for_lower_slots<SLOTS>([&](int r, int c) {
        if (inside(r, c)) {
            const T entry = scales[col + c * SIDE] * held[r][c];
            own[(r + c * a.ld) * SIDE] = r == c && row == col ? drop_imag(entry) : entry;
        }
    });
}

} // namespace

egp_status potrf(egp_context *ctx, egp_view a, int64_t offset, egp_view info) {
    if (a.rows > EGP_MAX_POTRF_ORDER) {
        return egp_fail(ctx, EGP_INVALID_ARGUMENT,
                        "potrf: a GPU takes blocks of order up to %d; use egp_cholesky",
                        EGP_MAX_POTRF_ORDER);
    }
    return with_type(ctx, a.type, [&](auto zero) {
        using T = decltype(zero);
        const bool small = 2 * a.rows <= EGP_MAX_POTRF_ORDER;
        launch(ctx, small ? potrf_kernel<T, MOST_SLOTS / 2> : potrf_kernel<T, MOST_SLOTS>,
               grid_of(1), THREADS, a, offset, info);
    });
}

} // namespace gpu
