// The two ways in which a block of 256 threads accumulates a tile of C from strips in LDS.
// Both offer multiply(), and sum() to read a thread's results out.
#pragma once

#include "matrix_unit.h"

#include <cstring>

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

// One matrix instruction as a ROWS × 8 × DEPTH product of T. A lane's operands are at row or column
// lane / 4 and inner index lane % 4, plus the offsets that it asks `entry(outer, inner)` for.
template <class T>
struct Atom {
    static constexpr int ROWS = 16, DEPTH = 8, SUMS = 4;

    template <class Entry>
    EGP_INLINE static void read_left(double (&a)[4], bool /*conj_a*/, bool /*conj_b*/,
                                     Entry entry) {
        a[0] = entry(0, 0), a[1] = entry(8, 0), a[2] = entry(0, 4), a[3] = entry(8, 4);
    }
    template <class Entry>
    EGP_INLINE static void read_right(double (&b)[2], Entry entry) {
        b[0] = entry(0, 0), b[1] = entry(0, 4);
    }
    // Sum e is at row 8 (e / 2) and column e % 2.
    EGP_INLINE static T sum(const double (&c)[4], int e) { return make<T>(c[e]); }
};

// A complex left entry becomes the real block [re −im; im re], which also takes both conjugations.
// So right entries, the more numerous, go from LDS to the instruction as they are.
template <class R>
struct Atom<Complex<R>> {
    static constexpr int ROWS = 8, DEPTH = 4, SUMS = 2;

    template <class Entry>
    EGP_INLINE static void read_left(double (&a)[4], bool conj_a, bool conj_b, Entry entry) {
        const Complex<R> z = entry(0, 0);
        a[0] = z.re, a[1] = negate_if(conj_a, z.im);
        a[2] = negate_if(conj_a == conj_b, z.im), a[3] = negate_if(conj_b, z.re);
    }
    template <class Entry>
    EGP_INLINE static void read_right(double (&b)[2], Entry entry) {
        const Complex<R> z = entry(0, 0);
        b[0] = z.re, b[1] = z.im;
    }
    EGP_INLINE static Complex<R> sum(const double (&c)[4], int e) {
        return make<Complex<R>>(c[e], c[e + 2]);
    }

  private:
    // On the integer units, since the floating-point ones are the bottleneck.
    EGP_INLINE static double negate_if(bool condition, double x) {
        uint64_t bits;
        memcpy(&bits, &x, sizeof x);
        bits ^= static_cast<uint64_t>(condition) << 63;
        memcpy(&x, &bits, sizeof x);
        return x;
    }
};

// The matrix unit: teams form a 4 × 2 grid, and each holds DOWN × ACROSS atoms.
template <class T, int DOWN, int ACROSS, int STRIP_DEPTH, int BLOCKS>
struct MatrixTile {
    using Unit = Atom<T>;
    static constexpr int ROWS = 4 * DOWN * Unit::ROWS, COLS = 16 * ACROSS, DEPTH = STRIP_DEPTH;
    static constexpr int SUMS = Unit::SUMS * DOWN * ACROSS, SUMS_AT_ONCE = 2 * Unit::SUMS * DOWN;
    static constexpr int BLOCKS_PER_UNIT = BLOCKS;
    static constexpr bool COPIES_DIRECTLY = true; // devices with the unit can copy straight to LDS
    double sums[ACROSS][DOWN][4];

    EGP_INLINE static int row() { return thread() / TEAM % 4 * (ROWS / 4) + thread() % TEAM / 4; }
    EGP_INLINE static int col() { return left() + thread() % 4 * 2; }
    EGP_INLINE static int left() { return thread() / TEAM / 4 * (COLS / 2); }

    EGP_INLINE void multiply(const Strip<T, DEPTH, ROWS> &a, bool conj_a,
                             const Strip<T, DEPTH, COLS> &b, bool conj_b) {
        const int a_place = a.index(thread() % 4, row());
        const int b_place = b.index(thread() % 4, left() + thread() % TEAM / 4);
#pragma unroll
        for (int k = 0; k < DEPTH; k += Unit::DEPTH) {
            double down[DOWN][4], across[2];
#pragma unroll
            for (int r = 0; r < DOWN; r++) {
                Unit::read_left(down[r], conj_a, conj_b, [&](int outer, int inner) {
                    return a.data[a.offset(a_place, k + inner, r * Unit::ROWS + outer)];
                });
            }
#pragma unroll
            for (int c = 0; c < ACROSS; c++) {
                Unit::read_right(across, [&](int outer, int inner) {
                    return b.data[b.offset(b_place, k + inner, c * 8 + outer)];
                });
#pragma unroll
                for (int r = 0; r < DOWN; r++) {
                    real_mma<true>(sums[c][r], down[r], across);
                }
            }
        }
    }

    EGP_INLINE T sum(int index, int &i, int &j) const {
        const int e = index % Unit::SUMS, r = index / Unit::SUMS % DOWN,
                  c = index / Unit::SUMS / DOWN;
        i = r * Unit::ROWS + e / 2 * 8;
        j = c * 8 + e % 2;
        return Unit::sum(sums[c][r], e);
    }
};

} // namespace gpu
