// trsm and trmm: recursive halving turns nearly all of the work into gemm, and a kernel does the
// leaves by substitution, which is stable however ill-conditioned L is.
#include "gpu.h"

namespace gpu {
namespace {

constexpr int THREADS = 256;
constexpr int LEAF = 128;
constexpr int SLOTS = LEAF / TEAM; // entries of a vector in each lane
constexpr int VECTORS = 4;         // for each team
constexpr int STRIP = 16;          // columns of the triangle in LDS at a time

// All four cases as a lower triangle M acting on vectors. Rows of B are conjugated into vectors,
// and Lᴴ becomes lower triangular when read backwards.
template <class T>
struct Leaf {
    Matrix<T> l, b;
    bool right, backwards;

    EGP_INLINE int index(int i) const { return backwards ? l.rows - 1 - i : i; }
    EGP_INLINE int vectors() const { return right ? b.rows : b.cols; }
    EGP_INLINE T &entry(int i, int vector) const {
        return right ? b(vector, index(i)) : b(index(i), vector);
    }
    EGP_INLINE T below_diagonal(int i, int j) const {
        if (i <= j || i >= l.rows) {
            return T{};
        }
        return backwards ? conj(l(index(j), index(i))) : l(i, j);
    }
};

// A thread's part of the strip from column `first`, laid so that neighbours read neighbours in L.
template <class Visit>
EGP_INLINE void for_strip(bool backwards, Visit visit) {
#pragma unroll
    for (int k = 0; k < LEAF * STRIP / THREADS; k++) {
        const int flat = thread() + k * THREADS;
        visit(k, backwards ? flat / STRIP : flat % LEAF, backwards ? flat % STRIP : flat / LEAF);
    }
}

// With M = D + N, N strictly lower: solving is y = b − N D⁻¹ y, x = D⁻¹ y; multiplying is D b + N
// b.
template <class T, bool SOLVE>
__global__ void __launch_bounds__(THREADS) leaf_kernel(Leaf<T> leaf) {
    __shared__ T strip[STRIP][LEAF + 1];
    __shared__ Real<T> diagonal[LEAF];
    const int n = leaf.l.rows;
    const int lane = thread() % TEAM;
    const int first_vector = (block_x() * (THREADS / TEAM) + thread() / TEAM) * VECTORS;
    const auto for_entries = [&](auto visit) {
#pragma unroll
        for (int k = 0; k < SLOTS * VECTORS; k++) {
            const int i = lane + k / VECTORS * TEAM, vector = first_vector + k % VECTORS;
            if (i < n && vector < leaf.vectors()) {
                visit(k / VECTORS, k % VECTORS, i, leaf.entry(i, vector));
            }
        }
    };
    T ahead[LEAF * STRIP / THREADS];
    const auto fetch = [&](int first) {
        for_strip(leaf.backwards,
                  [&](int k, int i, int j) { ahead[k] = leaf.below_diagonal(i, first + j); });
    };

    T x[SLOTS][VECTORS] = {};
    T sums[SLOTS][VECTORS] = {};
    fetch(0);
    for_entries([&](int r, int v, int, T entry) { x[r][v] = conj_if(leaf.right, entry); });
    if (thread() < LEAF) {
        const int i = leaf.index(thread());
        const Real<T> entry = thread() < n ? real(leaf.l(i, i)) : 1;
        diagonal[thread()] = SOLVE ? 1 / entry : entry;
    }

#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma unroll 1
        for (int first = slot * TEAM; first < min(n, (slot + 1) * TEAM); first += STRIP) {
            __syncthreads();
            for_strip(leaf.backwards, [&](int k, int i, int j) {
                strip[j][i] = SOLVE ? -diagonal[first + j] * ahead[k] : ahead[k];
            });
            __syncthreads();
            fetch(first + STRIP);
#pragma unroll 4
            for (int j = 0; j < STRIP; j++) {
#pragma unroll
                for (int v = 0; v < VECTORS; v++) {
                    const T pivot = shuffle(x[slot][v], (first + j) % TEAM);
#pragma unroll
                    for (int r = slot; r < SLOTS; r++) {
                        add_product(SOLVE ? x[r][v] : sums[r][v], strip[j][lane + r * TEAM], pivot);
                    }
                }
            }
        }
    }
    for_entries([&](int r, int v, int i, T &entry) {
        const T scaled = diagonal[i] * x[r][v];
        entry = conj_if(leaf.right, SOLVE ? scaled : scaled + sums[r][v]);
    });
}

template <bool SOLVE>
egp_status apply(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    const int64_t n = l.rows;
    const bool right = side == EGP_RIGHT;
    const bool backwards = right == (trans == EGP_PLAIN);
    if (n <= LEAF) {
        return with_type(ctx, b.type, [&](auto zero) {
            using T = decltype(zero);
            const int64_t blocks = ceil_div(right ? b.rows : b.cols, THREADS / TEAM * VECTORS);
            launch(ctx, leaf_kernel<T, SOLVE>, grid_of(blocks), THREADS,
                   Leaf<T>{Matrix<T>(l), Matrix<T>(b), right, backwards});
        });
    }

    struct Half {
        egp_view l, b;
    };
    const auto half = [&](int64_t first, int64_t count) {
        return Half{egp_block(l, first, first, count, count),
                    right ? egp_block(b, 0, first, b.rows, count)
                          : egp_block(b, first, 0, count, b.cols)};
    };
    const int64_t h = ceil_div(n, 2 * LEAF) * LEAF;
    const egp_view l21 = egp_block(l, h, 0, n - h, h);
    // L21 carries the source half into the target half: solved values, or those not yet multiplied.
    const Half source = backwards ? half(h, n - h) : half(0, h);
    const Half target = backwards ? half(0, h) : half(h, n - h);
    const Half &before = SOLVE ? source : target;
    const Half &after = SOLVE ? target : source;
    const double sign = SOLVE ? -1 : 1;

    apply<SOLVE>(ctx, side, trans, before.l, before.b);
    if (right) {
        gemm(ctx, EGP_PLAIN, trans, sign, source.b, l21, 1, target.b);
    } else {
        gemm(ctx, trans, EGP_PLAIN, sign, l21, source.b, 1, target.b);
    }
    return apply<SOLVE>(ctx, side, trans, after.l, after.b);
}

} // namespace

egp_status trsm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return apply<true>(ctx, side, trans, l, b);
}

egp_status trmm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return apply<false>(ctx, side, trans, l, b);
}

} // namespace gpu
