// The two ways in which a block of 256 threads accumulates a tile of C from strips in LDS.
// Both offer multiply(), and sum() to read a thread's results out.
#pragma once

#include "matrix_unit.h"

namespace gpu {

constexpr int PRODUCT_THREADS = 256;

// DEPTH inner indices of a factor. Each is shifted against the last by 32 bytes, which keeps both
// the stores and the fragment loads free of bank conflicts.
template <class T, int DEPTH, int WIDTH>
struct alignas(16) Strip {
    static constexpr unsigned SHIFT = 32 / sizeof(T);
    T data[DEPTH * WIDTH];

    EGP_INLINE static int index(unsigned inner, unsigned outer) {
        return static_cast<int>(inner * WIDTH + (outer ^ (inner % 4 * SHIFT)));
    }

    // The index of the sum of two places that have no bit in common, where the second is constant.
    // Only the shifted bits take arithmetic; the rest becomes an instruction's immediate offset.
    EGP_INLINE static int offset(int place, int inner, int outer) {
        constexpr int SHIFTED = 3 * SHIFT;
        const int step = index(inner, outer);
        return (place ^ (step & SHIFTED)) + (step & ~SHIFTED);
    }
};

// Plain multiply-adds: threads form a 16 × 16 square, and each holds DOWN × ACROSS sums.
template <class T, int DOWN, int ACROSS, int STRIP_DEPTH>
struct ScalarTile {
    static constexpr int ROWS = 16 * DOWN, COLS = 16 * ACROSS, DEPTH = STRIP_DEPTH;
    static constexpr int SUMS = DOWN * ACROSS, SUMS_AT_ONCE = DOWN;
    static constexpr int BLOCKS_PER_UNIT = SUMS <= 8 ? 2 : 1;
    static constexpr bool COPIES_DIRECTLY = false;
    T sums[ACROSS][DOWN];

    // A thread's rows come in pairs, read as one, and neighbouring lanes share them.
    struct alignas(sizeof(T) == 4 ? 8 : 16) Pair {
        T entries[2];
    };
    EGP_INLINE static int row() { return thread() / 2 % 16 * 2; }
    EGP_INLINE static int col() { return thread() / 32 * 4 + thread() % 2 * 2; }
    EGP_INLINE static int offset(int index) { return index / 2 * 32 + index % 2; }

    template <int COUNT>
    EGP_INLINE static void read(T (&values)[COUNT], const T *first, bool conjugate) {
#pragma unroll
        for (int index = 0; index < COUNT; index += 2) {
            const Pair pair = *reinterpret_cast<const Pair *>(first + offset(index));
            values[index] = conj_if(conjugate, pair.entries[0]);
            values[index + 1] = conj_if(conjugate, pair.entries[1]);
        }
    }

    EGP_INLINE void multiply(const Strip<T, DEPTH, ROWS> &a, bool conj_a,
                             const Strip<T, DEPTH, COLS> &b, bool conj_b) {
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            T down[DOWN], across[ACROSS];
            read(down, &a.data[a.offset(row(), k, 0)], conj_a);
            read(across, &b.data[b.offset(col(), k, 0)], conj_b);
#pragma unroll
            for (int index = 0; index < SUMS; index++) {
                add_product(sums[index / DOWN][index % DOWN], down[index % DOWN],
                            across[index / DOWN]);
            }
        }
    }

    // Sets the sum's place, counted from (row(), col()).
    EGP_INLINE T sum(int index, int &i, int &j) const {
        i = offset(index % DOWN);
        j = offset(index / DOWN);
        return sums[index / DOWN][index % DOWN];
    }
};

// The matrix unit: teams form a 4 × 2 grid, and each holds DOWN × ACROSS fragments of 16 × 8.
template <class T, int DOWN, int ACROSS, int STRIP_DEPTH, int BLOCKS>
struct MatrixTile {
    static constexpr int ROWS = 64 * DOWN, COLS = 16 * ACROSS, DEPTH = STRIP_DEPTH;
    static constexpr int SUMS = 4 * DOWN * ACROSS, SUMS_AT_ONCE = 8 * DOWN;
    static constexpr int BLOCKS_PER_UNIT = BLOCKS;
    static constexpr bool COPIES_DIRECTLY = true; // devices with the unit can copy straight to LDS
    Fragment<T, 4> sums[ACROSS][DOWN];

    EGP_INLINE static int row() { return thread() / TEAM % 4 * DOWN * 16 + thread() % TEAM / 4; }
    EGP_INLINE static int col() { return left() + thread() % 4 * 2; }
    EGP_INLINE static int left() { return thread() / TEAM / 4 * ACROSS * 8; }

    EGP_INLINE void multiply(const Strip<T, DEPTH, ROWS> &a, bool conj_a,
                             const Strip<T, DEPTH, COLS> &b, bool conj_b) {
        const int a_place = a.index(thread() % 4, row());
        const int b_place = b.index(thread() % 4, left() + thread() % TEAM / 4);
#pragma unroll
        for (int k = 0; k < DEPTH; k += 8) {
            Fragment<T, 4> down[DOWN];
#pragma unroll
            for (int e = 0; e < 4 * DOWN; e++) {
                const int at = a.offset(a_place, k + e % 4 / 2 * 4, e / 4 * 16 + e % 2 * 8);
                down[e / 4].set(e % 4, conj_if(conj_a, a.data[at]));
            }
#pragma unroll
            for (int c = 0; c < ACROSS; c++) {
                Fragment<T, 2> across;
                across.set(0, conj_if(conj_b, b.data[b.offset(b_place, k, c * 8)]));
                across.set(1, conj_if(conj_b, b.data[b.offset(b_place, k + 4, c * 8)]));
#pragma unroll
                for (int r = 0; r < DOWN; r++) {
                    mma<true>(sums[c][r], down[r], across);
                }
            }
        }
    }

    EGP_INLINE T sum(int index, int &i, int &j) const {
        const int r = index / 4 % DOWN, c = index / 4 / DOWN;
        i = r * 16 + index % 4 / 2 * 8;
        j = c * 8 + index % 2;
        return sums[c][r].get(index % 4);
    }
};

} // namespace gpu
