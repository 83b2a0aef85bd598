// gemm, symm, syrk and syr2k as one tiled kernel.
//
// syr2k sums both of its terms into a tile, so C is read and written once, and only the tiles of
// its lower triangle are computed.
#pragma once

#include "product_loader.h"

namespace gpu {

enum class Shape { General, Symmetric /* A */, Lower /* C */ };

template <class T>
struct Product {
    Factor<T> left, right;
    Matrix<T> c;
    Real<T> alpha, beta;
    int depth, part_depth; // block z of a split product sums one part into member z of c
    bool split;
    bool twice; // also with the factors swapped
};

template <class T, class Tile>
struct Stage {
    Strip<T, Tile::DEPTH, Tile::ROWS> left;
    Strip<T, Tile::DEPTH, Tile::COLS> right;
};

// WHOLE: the tile lies inside C, and clear of its diagonal.
template <bool WHOLE, bool LOWER, class T, class Tile>
EGP_INLINE void store_tile(const Product<T> &p, const Tile &tile, int top, int left) {
    const int row = top + Tile::row(), col = left + Tile::col();
    T *const own = &p.c.member(block_z())(row, col);
    const auto inside = [&](int i, int j) {
        return WHOLE ||
               (row + i < p.c.rows && col + j < p.c.cols && (!LOWER || row + i >= col + j));
    };
#pragma unroll
    for (int first = 0; first < Tile::SUMS; first += Tile::SUMS_AT_ONCE) {
        T old[Tile::SUMS_AT_ONCE];
        int i, j;
#pragma unroll
        for (int e = 0; e < Tile::SUMS_AT_ONCE; e++) {
            tile.sum(first + e, i, j);
            old[e] = p.beta != 0 && inside(i, j) ? own[i + j * p.c.ld] : T{};
        }
#pragma unroll
        for (int e = 0; e < Tile::SUMS_AT_ONCE; e++) {
            const T value = p.alpha * tile.sum(first + e, i, j) + p.beta * old[e];
            if (inside(i, j)) {
                const bool diagonal = !WHOLE && LOWER && row + i == col + j;
                own[i + j * p.c.ld] = diagonal ? drop_imag(value) : value;
            }
        }
    }
}

// A short product would otherwise spend much of its time waiting for C at the end.
template <class Tile, class T>
EGP_INLINE void prefetch_tile(Matrix<T> c, int top, int left) {
    constexpr int LINE = 128 / sizeof(T), LINES_DOWN = Tile::ROWS / LINE;
    for (int line = thread(); line < LINES_DOWN * Tile::COLS; line += PRODUCT_THREADS) {
        const int i = top + line % LINES_DOWN * LINE, j = left + line / LINES_DOWN;
        if (i < c.rows && j < c.cols) {
            prefetch(&c(i, j));
        }
    }
}

// The tiles of C, column by column; of a lower C, only those that reach its triangle. To keep that
// a rectangle, each column is joined to its counterpart from the other end.
template <class Tile>
struct TileGrid {
    int down, across;
    bool lower;

    __host__ __device__ TileGrid(int rows, int cols, bool lower)
        : down(ceil_div(rows, Tile::ROWS)), across(ceil_div(cols, Tile::COLS)), lower(lower) {}

    __host__ __device__ static int skipped(int column) { return column * Tile::COLS / Tile::ROWS; }
    __host__ __device__ int height() const {
        return lower ? 2 * down - skipped(across - 1) + 1 : down;
    }
    __host__ __device__ int width() const { return lower ? ceil_div(across, 2) : across; }
    int64_t blocks() const { return int64_t{height()} * width(); }

    // Blocks go down several columns at once, which then share the left factor's rows in cache.
    // False for the few blocks that are left over.
    EGP_INLINE bool locate(int &top, int &left) const {
        constexpr int ABREAST = 8;
        const int first = block_x() / height() / ABREAST * ABREAST;
        const int abreast = min(width() - first, ABREAST);
        const int index = block_x() - first * height();
        int column = first + index % abreast;
        int row = index / abreast + (lower ? skipped(column) : 0);
        if (row >= down && 2 * column + 1 < across) {
            column = across - 1 - column;
            row += skipped(column) - down;
        }
        top = row * Tile::ROWS;
        left = column * Tile::COLS;
        return row < down;
    }
};

// Feeds a tile's strips in order, from one stretch of the inner index after another.
//
// syr2k has a stretch for either term. symm goes once round a circle, in two arcs, and each arc
// has a stretch on either side of the diagonal. Its tile row I starts at −I, so that the blocks
// that read a tile of A and its mirror image do so at about the same time, and share it in cache.
template <class T, class Tile, Shape SHAPE>
class Feeder {
  public:
    EGP_INLINE Feeder(const Product<T> &p, int top, int left) : p(p), top(top), left(left) {}

    // Starts the next strip. False if there is none.
    EGP_INLINE bool start(Stage<T, Tile> &stage) {
        const int stretches = SYMMETRIC ? 4 : SHAPE == Shape::Lower && p.twice ? 2 : 1;
        while (steps_left == 0 && stretch < stretches) {
            open(stretch++);
        }
        if (steps_left == 0) {
            return false;
        }
        steps_left--;
        left_loader.start(stage.left);
        right_loader.start(stage.right);
        return true;
    }

    // Completes this thread's part of that strip. True if its left factor is conjugated.
    EGP_INLINE bool finish([[maybe_unused]] Stage<T, Tile> &stage) const {
        if constexpr (Tile::COPIES_DIRECTLY) {
            finish_lds_copies();
        } else {
            left_loader.finish(stage.left);
            right_loader.finish(stage.right);
        }
        return SHAPE == Shape::General ? p.left.conjugate : SYMMETRIC && stretch % 2 == 0;
    }

  private:
    static constexpr bool SYMMETRIC = SHAPE == Shape::Symmetric;
    static constexpr Storage RIGHT = SHAPE == Shape::Lower ? Storage::ByRows : Storage::Any;
    static constexpr Storage LEFT = SYMMETRIC ? Storage::Symmetric : RIGHT;

    EGP_INLINE void open(int index) {
        const bool second = index % 2 == 1;
        const int member = p.split ? 0 : block_z();
        Factor<T> left_factor = p.left, right_factor = p.right;
        int begin = p.split ? block_z() * p.part_depth : 0;
        int end = min(begin + p.part_depth, p.depth);
        if constexpr (SYMMETRIC) {
            const int circle = ceil_div(p.depth, Tile::ROWS) * Tile::ROWS;
            const int from = begin - top + (1 - index / 2) * circle;
            end = min(from + min(p.part_depth, circle - begin),
                      second ? p.depth : min(p.depth, top + Tile::ROWS));
            begin = max(from, second ? top : 0);
            left_factor.outer_is_row = !second;
        } else if (second) {
            left_factor = p.right;
            right_factor = p.left;
        }
        if (begin < end) {
            left_loader.open(left_factor, member, top, begin, end);
            right_loader.open(right_factor, member, left, begin, end);
            steps_left = ceil_div(end - begin, Tile::DEPTH);
        }
    }

    const Product<T> &p;
    const int top, left;
    Loader<T, Tile::ROWS, Tile::DEPTH, Tile::COPIES_DIRECTLY, LEFT> left_loader;
    Loader<T, Tile::COLS, Tile::DEPTH, Tile::COPIES_DIRECTLY, RIGHT> right_loader;
    int stretch = 0, steps_left = 0;
};

template <class T, class Tile, Shape SHAPE>
__global__ void __launch_bounds__(PRODUCT_THREADS, Tile::BLOCKS_PER_UNIT)
    product_kernel(Product<T> p) {
    constexpr bool LOWER = SHAPE == Shape::Lower;
    __shared__ Stage<T, Tile> stages[2];
    int top, left;
    if (!TileGrid<Tile>(p.c.rows, p.c.cols, LOWER).locate(top, left)) {
        return;
    }

    Feeder<T, Tile, SHAPE> feeder(p, top, left);
    bool more = feeder.start(stages[0]);
    if (p.beta != 0) {
        prefetch_tile<Tile>(p.c.member(block_z()), top, left);
    }
    Tile tile{};
#pragma unroll 1
    for (unsigned step = 0; more; step++) {
        Stage<T, Tile> &stage = stages[step % 2];
        const bool conj_left = feeder.finish(stage);
        __syncthreads();
        more = feeder.start(stages[1 - step % 2]);
        tile.multiply(stage.left, conj_left, stage.right,
                      SHAPE == Shape::General ? p.right.conjugate : LOWER);
    }

    if (top + Tile::ROWS <= p.c.rows &&
        left + Tile::COLS <= (LOWER ? min(top, p.c.cols) : p.c.cols)) {
        store_tile<true, LOWER>(p, tile, top, left);
    } else {
        store_tile<false, LOWER>(p, tile, top, left);
    }
}

} // namespace gpu
