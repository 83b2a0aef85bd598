// gemm, symm, syrk and syr2k as one tiled kernel, which sums up to two terms into a tile of C.
//
// syr2k's terms are A Bᴴ and B Aᴴ, so C is read and written once, and only the tiles of its lower
// triangle are computed. symm's are the stored triangle of A, and its mirror image.
#include "partial_sums.h"
#include "product_loader.h"
#include "vendor_blas.h"

#include <climits>

namespace gpu {
namespace {

enum class Shape { General, Symmetric, RankK, Rank2K };

template <class T>
struct Term {
    Factor<T> left, right;
};

template <class T>
struct Product {
    Shape shape;
    Term<T> first, second;
    Matrix<T> c;
    Real<T> alpha, beta;
    int depth, part_depth; // block z of a split product sums one part into member z of c
    bool split;

    __host__ __device__ bool lower() const { return shape >= Shape::RankK; }
};

// WHOLE: the tile lies inside C, and clear of its diagonal.
template <bool WHOLE, class T, class Tile>
EGP_INLINE void store_tile(const Product<T> &p, const Tile &tile, int top, int left) {
    const int row = top + Tile::row(), col = left + Tile::col();
    T *const own = &p.c.member(block_z())(row, col);
    const auto inside = [&](int i, int j) {
        return WHOLE ||
               (row + i < p.c.rows && col + j < p.c.cols && (!p.lower() || row + i >= col + j));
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
                const bool diagonal = !WHOLE && p.lower() && row + i == col + j;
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

template <class T, class Tile>
__global__ void __launch_bounds__(PRODUCT_THREADS, Tile::BLOCKS_PER_UNIT)
    product_kernel(Product<T> p) {
    constexpr int ROWS = Tile::ROWS, COLS = Tile::COLS, DEPTH = Tile::DEPTH;
    __shared__ Strip<T, DEPTH, ROWS> left_strips[2];
    __shared__ Strip<T, DEPTH, COLS> right_strips[2];
    const int tiles_down = ceil_div(p.c.rows, ROWS);
    const int top = block_x() % tiles_down * ROWS;
    const int left = block_x() / tiles_down * COLS;
    if (p.lower() && top + ROWS <= left) {
        return;
    }

    // The first term runs from `begin`, and the second from `second_begin`, to at most `end`.
    const bool symmetric = p.shape == Shape::Symmetric;
    const int begin = p.split ? block_z() * p.part_depth : 0;
    const int end = min(begin + p.part_depth, p.depth);
    const int second_begin = symmetric ? max(begin, top) : p.shape == Shape::Rank2K ? begin : end;
    const int first_steps =
        ceil_div(max((symmetric ? min(end, top + ROWS) : end) - begin, 0), DEPTH);
    const int steps = first_steps + ceil_div(max(end - second_begin, 0), DEPTH);

    Loader<T, ROWS, DEPTH, Tile::COPIES_DIRECTLY> left_loader;
    Loader<T, COLS, DEPTH, Tile::COPIES_DIRECTLY> right_loader;
    Tile tile{};
    if (p.beta != 0) {
        prefetch_tile<Tile>(p.c.member(block_z()), top, left);
    }
#pragma unroll 1
    for (int next = 0; next <= steps; next++) {
        const int step = next - 1;
        if (step >= 0) {
            left_loader.finish(left_strips[step & 1]);
            right_loader.finish(right_strips[step & 1]);
            __syncthreads();
        }
        if (next == 0 || next == first_steps) {
            const Term<T> &term = next < first_steps ? p.first : p.second;
            const int k = next < first_steps ? begin : second_begin;
            const int member = p.split ? 0 : block_z();
            left_loader.open(term.left, member, top, k, end);
            right_loader.open(term.right, member, left, k, end);
        }
        if (next < steps) {
            left_loader.start(left_strips[next & 1]);
            right_loader.start(right_strips[next & 1]);
        }
        if (step >= 0) {
            const bool conj_left =
                step < first_steps ? p.first.left.conjugate : p.second.left.conjugate;
            tile.multiply(left_strips[step & 1], conj_left, right_strips[step & 1],
                          p.first.right.conjugate);
        }
    }

    if (top + ROWS <= p.c.rows && left + COLS <= (p.lower() ? min(top, p.c.cols) : p.c.cols)) {
        store_tile<true>(p, tile, top, left);
    } else {
        store_tile<false>(p, tile, top, left);
    }
}

constexpr int SMALL_ROWS = 64, SMALL_COLS = 32;

template <class Tile>
int64_t tile_count(egp_view c) {
    return ceil_div(c.rows, Tile::ROWS) * ceil_div(c.cols, Tile::COLS);
}

template <class T, class Tile>
void launch_whole(egp_context *ctx, Product<T> p, egp_view c) {
    constexpr int64_t MOST_MEMBERS = 65535; // the limit of a grid's z
    for (int64_t done = 0; done < c.batch; done += MOST_MEMBERS) {
        Product<T> part = p;
        for (Matrix<T> *m : {&part.first.left.matrix, &part.first.right.matrix,
                             &part.second.left.matrix, &part.second.right.matrix, &part.c}) {
            m->data += done * m->stride;
        }
        launch(ctx, product_kernel<T, Tile>,
               grid_of(tile_count<Tile>(c), 1, std::min(c.batch - done, MOST_MEMBERS)),
               PRODUCT_THREADS, part);
    }
}

// Large tiles if they fill the device; else small ones, with the inner dimension split if need be.
template <class T, class Large, class Small>
void launch_tiles(egp_context *ctx, Product<T> p, egp_view c) {
    static_assert(Small::ROWS == SMALL_ROWS && Small::COLS == SMALL_COLS);
    const State &state = state_of(ctx);
    const int64_t large_tiles =
        tile_count<Large>(c) * c.batch / (p.lower() && c.rows == c.cols ? 2 : 1);
    if (large_tiles >= state.units && c.rows > SMALL_ROWS && c.cols > SMALL_COLS) {
        return launch_whole<T, Large>(ctx, p, c);
    }
    const int64_t tiles = tile_count<Small>(c);
    const int64_t parts = split_count(state, tiles, p.depth, tuning::PRODUCT_LEAST_DEPTH);
    if (parts < 2 || p.lower() || c.batch > 1 || p.depth <= 2 * tuning::PRODUCT_LEAST_DEPTH) {
        return launch_whole<T, Small>(ctx, p, c);
    }
    Product<T> part = p;
    part.split = true;
    part.part_depth = ceil_div(p.depth, static_cast<int>(parts) * Small::DEPTH) * Small::DEPTH;
    part.alpha = 1;
    part.beta = 0;
    const egp_view partial =
        egp_scratch(ctx, c.type, c.rows * c.cols, ceil_div(p.depth, part.part_depth));
    part.c.data = static_cast<T *>(partial.data);
    part.c.ld = c.rows;
    part.c.stride = partial.ld;
    launch(ctx, product_kernel<T, Small>, grid_of(tiles, 1, partial.cols), PRODUCT_THREADS, part);
    add_partial_sums<T>(ctx, p.alpha, partial, p.beta, c);
}

template <class T>
Term<T> term_of(egp_trans trans_a, egp_trans trans_b, egp_view a, egp_view b) {
    return {{Matrix<T>(a), trans_a == EGP_PLAIN, trans_a == EGP_ADJOINT, INT_MIN / 2},
            {Matrix<T>(b), trans_b == EGP_ADJOINT, trans_b == EGP_ADJOINT, INT_MIN / 2}};
}

egp_status multiply(egp_context *ctx, Shape shape, egp_trans trans_a, egp_trans trans_b,
                    double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return with_type(ctx, c.type, [&](auto zero) {
        using T = decltype(zero);
        Product<T> p{};
        p.shape = shape;
        p.first = term_of<T>(trans_a, trans_b, a, b);
        p.second = term_of<T>(trans_a, trans_b, b, a);
        if (shape == Shape::Symmetric) {
            p.second = term_of<T>(EGP_ADJOINT, trans_b, a, b);
            p.first.left.first_diagonal = 0;
            p.second.left.first_diagonal = 1;
        }
        p.c = Matrix<T>(c);
        p.alpha = static_cast<Real<T>>(alpha);
        p.beta = static_cast<Real<T>>(beta);
        p.depth = p.part_depth = static_cast<int>(trans_a == EGP_PLAIN ? a.cols : a.rows);

        // A complex sum takes twice the registers, and four times the work.
        constexpr int REAL = IS_COMPLEX<T> ? 1 : 2;
        if constexpr (MAY_HAVE_MATRIX_UNIT) {
            if (state_of(ctx).matrix_unit) {
                return launch_tiles<T, MatrixTile<T, REAL, 4, 8 * REAL>,
                                    MatrixTile<T, 1, 2, 16 * REAL>>(ctx, p, c);
            }
        }
        launch_tiles<T, ScalarTile<T, 4 * REAL, 4 * REAL, 8>, ScalarTile<T, 4, 2, 16>>(ctx, p, c);
    });
}

} // namespace

int64_t partial_sums_scratch(const State &state, int64_t n) {
    const int64_t to_fill_device =
        int64_t{tuning::BLOCKS_PER_UNIT} * state.units * SMALL_ROWS * SMALL_COLS;
    return std::min(to_fill_device, n * n * (n / tuning::PRODUCT_LEAST_DEPTH));
}

egp_status gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a,
                egp_view b, double beta, egp_view c) {
    if constexpr (vendor::BUILT) {
        if (vendor::gemm(ctx, trans_a, trans_b, alpha, a, b, beta, c)) {
            return egp_call_status(ctx);
        }
    }
    return multiply(ctx, Shape::General, trans_a, trans_b, alpha, a, b, beta, c);
}

egp_status symm(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return multiply(ctx, Shape::Symmetric, EGP_PLAIN, EGP_PLAIN, alpha, a, b, beta, c);
}

egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return multiply(ctx, Shape::RankK, EGP_PLAIN, EGP_ADJOINT, alpha, a, a, beta, c);
}

egp_status syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return multiply(ctx, Shape::Rank2K, EGP_PLAIN, EGP_ADJOINT, alpha, a, b, beta, c);
}

} // namespace gpu
