// gemm, syrk and syr2k as one tiled kernel. A rank update computes only the tiles of one triangle,
// and syr2k is the single product [A B] [B A]ᴴ, so C is read and written once.
#include "partial_sums.h"
#include "product_tiles.h"
#include "vendor_blas.h"

namespace gpu {
namespace {

// A factor as (outer, inner), where outer is a row of C for the left one and a column for the
// right.
template <class T>
struct Factor {
    Matrix<T> matrix;
    bool outer_is_row, conjugate;
};

template <class T>
struct Product {
    Factor<T> left, right;
    Matrix<T> c;
    Real<T> alpha, beta;
    int depth, part_depth; // block z of a split product sums one part into member z of c
    bool lower, twice, split;
};

// Carries a WIDTH × DEPTH piece of a factor through registers, so that the next piece is on its way
// while this one is multiplied.
template <class T, int WIDTH, int DEPTH>
struct Loader {
    static constexpr int COUNT = WIDTH * DEPTH / PRODUCT_THREADS;
    T held[COUNT];
    bool along_outer;

    // Neighbouring threads read neighbouring addresses, at least four in a row.
    EGP_INLINE int outer(int e) const {
        const int t = thread();
        return along_outer ? t % WIDTH
                           : t / 4 % 4 + t / (4 * DEPTH) * 4 + e * (PRODUCT_THREADS / DEPTH);
    }
    EGP_INLINE int inner(int e) const {
        const int t = thread();
        return along_outer ? t / WIDTH + e * (PRODUCT_THREADS / WIDTH)
                           : t % 4 + t / 16 % (DEPTH / 4) * 4;
    }

    EGP_INLINE void fetch(const Factor<T> &factor, int member, int first_outer, int first_inner,
                          int end_inner) {
        const Matrix<T> m = factor.matrix.member(member);
        along_outer = factor.outer_is_row;
        const int i = first_outer + outer(0), k = first_inner + inner(0);
        const int row = along_outer ? i : k, col = along_outer ? k : i;
        const int step = along_outer ? PRODUCT_THREADS / WIDTH : PRODUCT_THREADS / DEPTH;
        const bool row_inside = row < (along_outer ? m.rows : end_inner);
        const int cols_left = row_inside ? (along_outer ? end_inner : m.cols) - col : 0;
        const int64_t offset = row + col * m.ld;
#pragma unroll
        for (int e = 0; e < COUNT; e++) {
            held[e] = e * step < cols_left ? m[offset + e * step * m.ld] : T{};
        }
    }

    template <class Stored>
    EGP_INLINE void store(bool conjugate, Strip<Stored, DEPTH, WIDTH> &strip) const {
#pragma unroll
        for (int e = 0; e < COUNT; e++) {
            strip[inner(e)][outer(e)] = convert<Stored>(conj_if(conjugate, held[e]));
        }
    }
};

template <class T, class Tile>
EGP_INLINE void store_tile(const Product<T> &p, const Tile &tile, int top, int left) {
    const Matrix<T> c = p.c.member(block_z());
    const auto inside = [&](int i, int j) {
        return i < c.rows && j < c.cols && (!p.lower || i >= j);
    };
#pragma unroll
    for (int first = 0; first < Tile::SUMS; first += Tile::SUMS_AT_ONCE) {
        T old[Tile::SUMS_AT_ONCE];
        int i, j;
#pragma unroll
        for (int e = 0; e < Tile::SUMS_AT_ONCE; e++) {
            tile.sum(first + e, i, j);
            old[e] = p.beta != 0 && inside(top + i, left + j) ? c(top + i, left + j) : T{};
        }
#pragma unroll
        for (int e = 0; e < Tile::SUMS_AT_ONCE; e++) {
            const T value = p.alpha * tile.sum(first + e, i, j) + p.beta * old[e];
            if (inside(top + i, left + j)) {
                c(top + i, left + j) = p.lower && top + i == left + j ? drop_imag(value) : value;
            }
        }
    }
}

template <class T, class Tile>
__global__ void __launch_bounds__(PRODUCT_THREADS, Tile::BLOCKS_PER_UNIT)
    product_kernel(Product<T> p) {
    using Stored = typename Tile::Stored;
    constexpr int DEPTH = Tile::DEPTH;
    alignas(16) __shared__ Strip<Stored, DEPTH, Tile::ROWS> left_strip;
    alignas(16) __shared__ Strip<Stored, DEPTH, Tile::COLS> right_strip;
    const int tiles_down = ceil_div(p.c.rows, Tile::ROWS);
    const int top = block_x() % tiles_down * Tile::ROWS;
    const int left = block_x() / tiles_down * Tile::COLS;
    if (p.lower && top + Tile::ROWS <= left) {
        return;
    }
    const int member = p.split ? 0 : block_z();
    const int begin = p.split ? block_z() * p.part_depth : 0;
    const int end = min(begin + p.part_depth, p.depth);
    const int steps = ceil_div(end - begin, DEPTH);
    const int all_steps = p.twice ? 2 * steps : steps;

    Loader<T, Tile::ROWS, DEPTH> left_loader;
    Loader<T, Tile::COLS, DEPTH> right_loader;
    const auto fetch = [&](int step) {
        const bool swapped = step >= steps;
        const int k = begin + (swapped ? step - steps : step) * DEPTH;
        left_loader.fetch(swapped ? p.right : p.left, member, top, k, end);
        right_loader.fetch(swapped ? p.left : p.right, member, left, k, end);
    };

    Tile tile{};
    for (int step = -1; step < all_steps; step++) {
        if (step >= 0) {
            left_loader.template store<Stored>(p.left.conjugate, left_strip);
            right_loader.template store<Stored>(p.right.conjugate, right_strip);
            __syncthreads();
        }
        if (step + 1 < all_steps) {
            fetch(step + 1);
        }
        if (step >= 0) {
            tile.multiply(left_strip, right_strip);
            __syncthreads();
        }
    }
    store_tile(p, tile, top, left);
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
        for (Matrix<T> *m : {&part.left.matrix, &part.right.matrix, &part.c}) {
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
    const int64_t large_tiles = tile_count<Large>(c) * c.batch / (p.lower ? 2 : 1);
    if (large_tiles >= state.units && c.rows > SMALL_ROWS && c.cols > SMALL_COLS) {
        return launch_whole<T, Large>(ctx, p, c);
    }
    const int64_t tiles = tile_count<Small>(c);
    const int64_t parts = split_count(state, tiles, p.depth, tuning::PRODUCT_LEAST_DEPTH);
    if (parts < 2 || p.lower || c.batch > 1 || p.depth <= 2 * tuning::PRODUCT_LEAST_DEPTH) {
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

enum class Shape { General, RankK, Rank2K };

egp_status multiply(egp_context *ctx, Shape shape, egp_trans trans_a, egp_trans trans_b,
                    double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return with_type(ctx, c.type, [&](auto zero) {
        using T = decltype(zero);
        Product<T> p{};
        p.left = {Matrix<T>(a), trans_a == EGP_PLAIN, trans_a == EGP_ADJOINT};
        p.right = {Matrix<T>(b), trans_b == EGP_ADJOINT, trans_b == EGP_ADJOINT};
        p.c = Matrix<T>(c);
        p.alpha = static_cast<Real<T>>(alpha);
        p.beta = static_cast<Real<T>>(beta);
        p.depth = p.part_depth = static_cast<int>(trans_a == EGP_PLAIN ? a.cols : a.rows);
        p.lower = shape != Shape::General;
        p.twice = shape == Shape::Rank2K;

        // A complex sum takes twice the registers, and four times the work.
        constexpr int REAL = IS_COMPLEX<T> ? 1 : 2;
        if constexpr (MAY_HAVE_MATRIX_UNIT) {
            if (state_of(ctx).matrix_unit) {
                return launch_tiles<T, MatrixTile<T, REAL, 4, 16>, MatrixTile<T, 1, 2, 16 * REAL>>(
                    ctx, p, c);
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

egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return syr2k(ctx, alpha, a, egp_none(), beta, c);
}

egp_status syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    if constexpr (vendor::BUILT) {
        if (vendor::rank_update(ctx, alpha, a, b, beta, c)) {
            return egp_call_status(ctx);
        }
    }
    const bool twice = b.batch != 0;
    return multiply(ctx, twice ? Shape::Rank2K : Shape::RankK, EGP_PLAIN, EGP_ADJOINT, alpha, a,
                    twice ? b : a, beta, c);
}

} // namespace gpu
