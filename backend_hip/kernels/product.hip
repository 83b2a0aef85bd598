// Chooses the tiles of a product, and launches it.
#include "partial_sums.h"
#include "product_kernel.h"
#include "vendor_blas.h"

#include <climits>

namespace gpu {
namespace {

// A complex sum takes twice the registers, and four times the work.
template <class T>
constexpr int REAL = IS_COMPLEX<T> ? 1 : 2;

// Large tiles serve a C that fills the device with them, and narrow ones serve symm.
template <class T>
struct ScalarTiles {
    using Large = ScalarTile<T, 4 * REAL<T>, 4 * REAL<T>, 8>;
    using Small = ScalarTile<T, 4, 2, 16>;
    using Narrow = Small;
};

template <class T>
struct MatrixTiles {
    using Large = MatrixTile<T, 2, 4, 8 * REAL<T>, 2>;
    using Small = MatrixTile<T, 2 / REAL<T>, 2, 16 * REAL<T>, 1 + REAL<T>>;
    using Narrow = MatrixTile<T, 4 / REAL<T>, 2, 8 * REAL<T>, 2>;
};

constexpr int MOST_SPLIT_SUMS = 2 * 128 * 32; // for each compute unit

template <class Tile, Shape SHAPE, class T>
int64_t tile_count(const Product<T> &p) {
    return TileGrid<Tile>(p.c.rows, p.c.cols, SHAPE == Shape::Lower).blocks();
}

template <class Tile, Shape SHAPE, class T>
void launch_members(egp_context *ctx, const Product<T> &p, int64_t members) {
    launch(ctx, product_kernel<T, Tile, SHAPE>, grid_of(tile_count<Tile, SHAPE>(p), 1, members),
           PRODUCT_THREADS, p);
}

// Splits the inner dimension if the tiles alone leave the device idle.
template <class Tile, Shape SHAPE, class T>
void launch_split(egp_context *ctx, const Product<T> &p, egp_view c) {
    static_assert(Tile::BLOCKS_PER_UNIT * Tile::ROWS * Tile::COLS <= MOST_SPLIT_SUMS);
    const int64_t parts = split_count(ctx, Tile::BLOCKS_PER_UNIT, tile_count<Tile, SHAPE>(p),
                                      p.depth, tuning::PRODUCT_LEAST_DEPTH);
    if (SHAPE == Shape::Lower || parts < 2 || c.batch > 1 || egp_in_batch(ctx) ||
        p.depth <= tuning::PRODUCT_UNSPLIT_DEPTH) {
        return launch_members<Tile, SHAPE>(ctx, p, c.batch);
    }
    Product<T> part = p;
    part.split = true;
    part.alpha = 1;
    part.beta = 0;
    const int length =
        SHAPE == Shape::Symmetric ? ceil_div(p.depth, Tile::ROWS) * Tile::ROWS : p.depth;
    part.part_depth = ceil_div(length, static_cast<int>(parts) * Tile::DEPTH) * Tile::DEPTH;
    const egp_view partial =
        egp_scratch(ctx, c.type, c.rows * c.cols, ceil_div(length, part.part_depth));
    part.c.data = static_cast<T *>(partial.data);
    part.c.ld = c.rows;
    part.c.stride = partial.ld;
    launch_members<Tile, SHAPE>(ctx, part, partial.cols);
    add_partial_sums<T>(ctx, p.alpha, partial, p.beta, c);
}

template <class Tiles, Shape SHAPE, class T>
void launch_tiles(egp_context *ctx, const Product<T> &p, egp_view c) {
    using Large = typename Tiles::Large;
    using Small = typename Tiles::Small;
    const int64_t blocks = tile_count<Large, SHAPE>(p);
    const bool fills_device = egp_in_batch(ctx) || blocks * c.batch >= state_of(ctx).units;
    if constexpr (SHAPE == Shape::Symmetric) {
        launch_split<typename Tiles::Narrow, SHAPE>(ctx, p, c);
    } else if (fills_device && c.rows > Small::ROWS && c.cols > Small::COLS) {
        launch_members<Large, SHAPE>(ctx, p, c.batch);
    } else {
        launch_split<Small, SHAPE>(ctx, p, c);
    }
}

template <Shape SHAPE>
egp_status multiply(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha,
                    egp_view a, egp_view b, double beta, egp_view c, bool twice = false) {
    return with_type(ctx, c.type, [&](auto zero) {
        using T = decltype(zero);
        Product<T> p{};
        p.left = {Matrix<T>(a), trans_a == EGP_PLAIN, trans_a == EGP_ADJOINT};
        p.right = {Matrix<T>(b), trans_b == EGP_ADJOINT, trans_b == EGP_ADJOINT};
        p.c = Matrix<T>(c);
        p.alpha = static_cast<Real<T>>(alpha);
        p.beta = static_cast<Real<T>>(beta);
        p.depth = static_cast<int>(trans_a == EGP_PLAIN ? a.cols : a.rows);
        p.part_depth = INT_MAX;
        p.twice = twice;
        if constexpr (MAY_HAVE_MATRIX_UNIT) {
            if (state_of(ctx).matrix_unit) {
                return launch_tiles<MatrixTiles<T>, SHAPE>(ctx, p, c);
            }
        }
        launch_tiles<ScalarTiles<T>, SHAPE>(ctx, p, c);
    });
}

// C = alpha (A Bᴴ, plus B Aᴴ if `twice`) + beta C. The vendor's gemm is faster than our kernel, so
// it gets the block below the diagonal for as long as that is large.
egp_status update_triangle(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                           egp_view c, bool twice) {
    const int64_t h = c.cols / 2 / tuning::VENDOR_TRIANGLE_UNIT * tuning::VENDOR_TRIANGLE_UNIT;
    if (h < tuning::VENDOR_TRIANGLE_HALF || a.cols < tuning::VENDOR_TRIANGLE_RANK ||
        state_of(ctx).portable || !vendor::BUILT) {
        return multiply<Shape::Lower>(ctx, EGP_PLAIN, EGP_ADJOINT, alpha, a, b, beta, c, twice);
    }
    const int64_t rest = c.rows - h;
    const egp_view a1 = egp_block(a, 0, 0, h, a.cols), a2 = egp_block(a, h, 0, rest, a.cols);
    const egp_view b1 = egp_block(b, 0, 0, h, b.cols), b2 = egp_block(b, h, 0, rest, b.cols);
    const egp_view c21 = egp_block(c, h, 0, rest, h);
    update_triangle(ctx, alpha, a1, b1, beta, egp_block(c, 0, 0, h, h), twice);
    gemm(ctx, EGP_PLAIN, EGP_ADJOINT, alpha, a2, b1, beta, c21);
    if (twice) {
        gemm(ctx, EGP_PLAIN, EGP_ADJOINT, alpha, b2, a1, 1, c21);
    }
    return update_triangle(ctx, alpha, a2, b2, beta, egp_block(c, h, h, rest, c.cols - h), twice);
}

} // namespace

int64_t partial_sums_scratch(const State &state, int64_t n) {
    const int64_t parts = n / tuning::PRODUCT_LEAST_DEPTH;
    return std::min(int64_t{MOST_SPLIT_SUMS} * state.units,
                    std::min<int64_t>(n * n, INT_MAX) * parts);
}

egp_status gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a,
                egp_view b, double beta, egp_view c) {
    if constexpr (vendor::BUILT) {
        if (vendor::gemm(ctx, trans_a, trans_b, alpha, a, b, beta, c)) {
            return egp_call_status(ctx);
        }
    }
    return multiply<Shape::General>(ctx, trans_a, trans_b, alpha, a, b, beta, c);
}

egp_status symm(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return multiply<Shape::Symmetric>(ctx, EGP_PLAIN, EGP_PLAIN, alpha, a, b, beta, c);
}

egp_status syrk(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return update_triangle(ctx, alpha, a, a, beta, c, false);
}

egp_status syr2k(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta, egp_view c) {
    return update_triangle(ctx, alpha, a, b, beta, c, true);
}

} // namespace gpu
