// The Cholesky factor of a diagonal block, held in the registers of one block of threads.
#include "gpu.h"

namespace gpu {
namespace {

constexpr int SIDE = 16; // threads form a square, and own every 16th row and column
constexpr int THREADS = SIDE * SIDE;
constexpr int UNROLLED = 4; // steps, so that one's last updates overlap the next one's pivot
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

// Columns stay unscaled until the end: each step is A −= column columnᴴ / pivot.
template <class T, int SLOTS>
class Block {
  public:
    EGP_INLINE explicit Block(Matrix<T> a) : a(a), own(&a(row(), col())) {
        for_lower_slots<SLOTS>([&](int r, int c) {
            const T identity = make<T>(r == c && row() == col());
            held[r][c] = real_on_diagonal(r, c, inside(r, c) ? entry(r, c) : identity);
        });
    }

    // Step `step` of the columns in `slot`. False if its pivot is not positive.
    EGP_INLINE bool eliminate(int slot, int step, Real<T> *scales) {
        __shared__ T columns[2][SLOTS * SIDE]; // alternating, to need one barrier a step
        T *column = columns[step & 1];
        if (col() == step) {
#pragma unroll
            for (int r = slot; r < SLOTS; r++) {
                column[row() + r * SIDE] = held[r][slot];
            }
        }
        __syncthreads();
        const double pivot = real(column[slot * SIDE + step]);
        T down[SLOTS], across[SLOTS];
#pragma unroll
        for (int k = slot; k < SLOTS; k++) {
            down[k] = column[row() + k * SIDE];
            across[k] = k > slot || col() > step ? conj(column[col() + k * SIDE]) : T{};
        }
        const auto scale = static_cast<Real<T>>(rsqrt(pivot));
        if (thread() == 0) {
            scales[slot * SIDE + step] = scale;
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
        return pivot > 0;
    }

    EGP_INLINE void store(const Real<T> *scales) const {
        for_lower_slots<SLOTS>([&](int r, int c) {
            if (inside(r, c)) {
                entry(r, c) = real_on_diagonal(r, c, scales[col() + c * SIDE] * held[r][c]);
            }
        });
    }

  private:
    EGP_INLINE static int row() { return thread() % SIDE; }
    EGP_INLINE static int col() { return thread() / SIDE; }
    EGP_INLINE static T real_on_diagonal(int r, int c, T x) {
        return r == c && row() == col() ? drop_imag(x) : x;
    }
    EGP_INLINE bool inside(int r, int c) const {
        return row() + r * SIDE < a.rows && (r > c || row() >= col());
    }
    EGP_INLINE T &entry(int r, int c) const { return own[(r + c * a.ld) * SIDE]; }

    const Matrix<T> a;
    T *const own;
    T held[SLOTS][SLOTS];
};

template <class T, int SLOTS>
__global__ void __launch_bounds__(THREADS)
    potrf_kernel(Matrix<T> a, int offset, Matrix<int32_t> info) {
    __shared__ Real<T> scales[SLOTS * SIDE];
    pick_member(a, info);
    Block<T, SLOTS> block(a);
    int failed = 0;
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++) {
        const int steps = min(a.rows - slot * SIDE, SIDE);
#pragma unroll 1
        for (int first = 0; first < steps; first += UNROLLED) {
#pragma unroll
            for (int k = 0; k < UNROLLED; k++) {
                const bool positive = block.eliminate(slot, first + k, scales);
                failed = failed == 0 && !positive ? slot * SIDE + first + k + 1 : failed;
            }
        }
    }
    __syncthreads();
    block.store(scales);
    if (failed > 0 && thread() == 0 && info[0] == 0) {
        info[0] = offset + failed;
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
        using T = decltype(zero);
        const bool small = 2 * a.rows <= EGP_MAX_POTRF_ORDER;
        launch(ctx, small ? potrf_kernel<T, MOST_SLOTS / 2> : potrf_kernel<T, MOST_SLOTS>,
               grid_of(1, 1, a.batch), THREADS, a, offset, info);
    });
}

} // namespace gpu
