// The two ways in which a block of 256 threads accumulates a tile of C from strips in LDS.
// A strip is [DEPTH][ROWS or COLS, padded]. Both offer multiply(), and sum() to read out.
#pragma once

#include "matrix_unit.h"

namespace gpu {

constexpr int PRODUCT_THREADS = 256;

// 32 bytes of padding keep both the stores and the fragment loads free of bank conflicts.
template <class Stored, int DEPTH, int WIDTH>
using Strip = Stored[DEPTH][WIDTH + 32 / sizeof(Stored)];

// Plain multiply-adds: threads form a 16 × 16 square, and each holds DOWN × ACROSS sums.
template <class T, int DOWN, int ACROSS, int STRIP_DEPTH>
struct ScalarTile {
    using Stored = T;
    static constexpr int ROWS = 16 * DOWN, COLS = 16 * ACROSS, DEPTH = STRIP_DEPTH;
    static constexpr int BLOCKS_PER_UNIT = 1;
    static constexpr int SUMS_AT_ONCE = DOWN;
    T sums[ACROSS][DOWN];

    // A thread's rows come in runs of 16 bytes, and neighbouring lanes share a run.
    static constexpr int RUN = sizeof(T) == 16 ? 1 : 2;
    EGP_INLINE static int row(int r) { return (thread() / 2 % 16 + r / RUN * 16) * RUN + r % RUN; }
    EGP_INLINE static int col(int c) {
        return (thread() / 32 * 2 + thread() % 2 + c / RUN * 16) * RUN + c % RUN;
    }

    EGP_INLINE void multiply(const Strip<T, DEPTH, ROWS> &a, const Strip<T, DEPTH, COLS> &b) {
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            T down[DOWN];
#pragma unroll
            for (int r = 0; r < DOWN; r++) {
                down[r] = a[k][row(r)];
            }
#pragma unroll
            for (int c = 0; c < ACROSS; c++) {
                const T across = b[k][col(c)];
#pragma unroll
                for (int r = 0; r < DOWN; r++) {
                    add_product(sums[c][r], down[r], across);
                }
            }
        }
    }

    static constexpr int SUMS = DOWN * ACROSS;
    EGP_INLINE T sum(int index, int &i, int &j) const {
        i = row(index % DOWN);
        j = col(index / DOWN);
        return sums[index / DOWN][index % DOWN];
    }
};

// The matrix unit: teams form a 4 × 2 grid, and each holds DOWN × ACROSS fragments of 16 × 8.
template <class T, int DOWN, int ACROSS, int STRIP_DEPTH>
struct MatrixTile {
    using Stored = Wide<T>;
    static constexpr int ROWS = 64 * DOWN, COLS = 16 * ACROSS, DEPTH = STRIP_DEPTH;
    static constexpr int BLOCKS_PER_UNIT = 2;
    static constexpr int SUMS_AT_ONCE = 8;
    Fragment<T, 4> sums[ACROSS][DOWN];

    EGP_INLINE static int top(int r) { return (thread() / TEAM % 4 * DOWN + r) * 16; }
    EGP_INLINE static int left(int c) { return (thread() / TEAM / 4 * ACROSS + c) * 8; }

    EGP_INLINE void multiply(const Strip<Stored, DEPTH, ROWS> &a,
                             const Strip<Stored, DEPTH, COLS> &b) {
        const int g = thread() % TEAM / 4, t = thread() % 4;
#pragma unroll
        for (int k = 0; k < DEPTH; k += 8) {
            Fragment<T, 4> down[DOWN];
#pragma unroll
            for (int e = 0; e < 4 * DOWN; e++) {
                down[e / 4].set(e % 4, a[k + t + e % 4 / 2 * 4][top(e / 4) + g + e % 2 * 8]);
            }
#pragma unroll
            for (int c = 0; c < ACROSS; c++) {
                Fragment<T, 2> across;
                across.set(0, b[k + t][left(c) + g]);
                across.set(1, b[k + t + 4][left(c) + g]);
#pragma unroll
                for (int r = 0; r < DOWN; r++) {
                    mma<true>(sums[c][r], down[r], across);
                }
            }
        }
    }

    static constexpr int SUMS = 4 * DOWN * ACROSS;
    EGP_INLINE T sum(int index, int &i, int &j) const {
        const int r = index / 4 % DOWN, c = index / 4 / DOWN;
        i = top(r) + thread() % TEAM / 4 + index % 4 / 2 * 8;
        j = left(c) + thread() % 4 * 2 + index % 2;
        return sums[c][r].get(index % 4);
    }
};

} // namespace gpu
