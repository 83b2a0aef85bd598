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
    int stretches;         // see Feeder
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
    int64_t blocks() const { return int64_t{height()} * (lower ? ceil_div(across, 2) : across); }

    // False for the few blocks that are left over.
    EGP_INLINE bool locate(int &top, int &left) const {
        int column = block_x() / height();
        int row = block_x() % height() + (lower ? skipped(column) : 0);
        if (row >= down && 2 * column + 1 < across) {
            column = across - 1 - column;
            row += skipped(column) - down;
        }
        top = row * Tile::ROWS;
        left = column * Tile::COLS;
        return row < down;
    }
};

// Feeds a tile's strips in order. The inner index runs once round a circle, in two arcs, and each
// arc has a stretch for either term. symm's tile row I starts at −I, so that the blocks which read
// a tile of A and its mirror image do so at about the same time, and one finds it in the cache.
template <class T, class Tile>
class Feeder {
  public:
    struct Stage {
        Strip<T, Tile::DEPTH, Tile::ROWS> left;
        Strip<T, Tile::DEPTH, Tile::COLS> right;
    };

    EGP_INLINE Feeder(const Product<T> &p, int top, int left) : p(p), top(top), left(left) {}

    // Starts the next strip, if there is one, and counts it.
    EGP_INLINE void start(Stage &stage) {
        while (steps_left == 0 && stretch < p.stretches) {
            open(stretch++);
        }
        if (steps_left > 0) {
            steps_left--;
            left_loader.start(stage.left);
            right_loader.start(stage.right);
            second_terms |= (stretch % 2 == 0) << in_flight++;
        }
        end_lds_copy_group();
    }

    EGP_INLINE bool has_strip() const { return in_flight > 0; }

    // Completes the oldest strip for this thread, and returns whether its left factor is
    // conjugated.
    EGP_INLINE bool finish([[maybe_unused]] Stage &stage) {
        if constexpr (Tile::COPIES_DIRECTLY) {
            finish_lds_copies<Tile::STAGES - 2>();
        } else {
            left_loader.finish(stage.left);
            right_loader.finish(stage.right);
        }
        const bool conjugate = second_terms & 1 ? p.second.left.conjugate : p.first.left.conjugate;
        second_terms >>= 1;
        in_flight--;
        return conjugate;
    }

  private:
    EGP_INLINE void open(int index) {
        const bool symmetric = p.shape == Shape::Symmetric;
        const bool second = index % 2 == 1;
        const int circle = ceil_div(p.depth, Tile::ROWS) * Tile::ROWS;
        const int part = p.split ? block_z() * p.part_depth : 0;
        const int from = part + (symmetric ? circle - top : 0) - index / 2 * circle;
        int begin = max(from, 0);
        int end = min(from + min(p.part_depth, circle - part), p.depth);
        if (symmetric) {
            begin = second ? max(begin, top) : begin;
            end = second ? end : min(end, top + Tile::ROWS);
        }
        if (begin < end) {
            const Term<T> &term = second ? p.second : p.first;
            const int member = p.split ? 0 : block_z();
            left_loader.open(term.left, member, top, begin, end);
            right_loader.open(term.right, member, left, begin, end);
            steps_left = ceil_div(end - begin, Tile::DEPTH);
        }
    }

    const Product<T> &p;
    const int top, left;
    Loader<T, Tile::ROWS, Tile::DEPTH, Tile::COPIES_DIRECTLY> left_loader;
    Loader<T, Tile::COLS, Tile::DEPTH, Tile::COPIES_DIRECTLY> right_loader;
    int stretch = 0, steps_left = 0, in_flight = 0;
    unsigned second_terms = 0; // a bit for each strip in flight
};

template <class T, class Tile>
__global__ void __launch_bounds__(PRODUCT_THREADS, Tile::BLOCKS_PER_UNIT)
    product_kernel(Product<T> p) {
    constexpr int ROWS = Tile::ROWS, COLS = Tile::COLS, STAGES = Tile::STAGES;
    EGP_DYNAMIC_LDS(double2, lds)
    auto *stages = reinterpret_cast<typename Feeder<T, Tile>::Stage *>(lds);
    int top, left;
    if (!TileGrid<Tile>(p.c.rows, p.c.cols, p.lower()).locate(top, left)) {
        return;
    }

    Feeder<T, Tile> feeder(p, top, left);
    Tile tile{};
#pragma unroll 1
    for (int step = 1 - STAGES; step < 0 || feeder.has_strip(); step++) {
        auto &stage = stages[static_cast<unsigned>(step) % STAGES];
        bool conj_left = false;
        if (step >= 0) {
            conj_left = feeder.finish(stage);
            __syncthreads();
        }
        feeder.start(stages[static_cast<unsigned>(step + STAGES - 1) % STAGES]);
        if (step >= 0) {
            tile.multiply(stage.left, conj_left, stage.right, p.first.right.conjugate);
        } else if (XP && step == -1 && p.beta != 0) {
            prefetch_tile<Tile>(p.c.member(block_z()), top, left);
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
void launch_grid(egp_context *ctx, const Product<T> &p, int64_t members) {
    constexpr size_t LDS_BYTES = Tile::STAGES * sizeof(typename Feeder<T, Tile>::Stage);
    allow_lds(ctx, product_kernel<T, Tile>, LDS_BYTES);
    launch_with_lds(ctx, product_kernel<T, Tile>,
                    grid_of(TileGrid<Tile>(p.c.rows, p.c.cols, p.lower()).blocks(), 1, members),
                    PRODUCT_THREADS, LDS_BYTES, p);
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
        launch_grid<T, Tile>(ctx, part, std::min(c.batch - done, MOST_MEMBERS));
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
    const int64_t parts =
        split_count(state, Small::BLOCKS_PER_UNIT, tiles, p.depth, tuning::PRODUCT_LEAST_DEPTH);
    if (parts < 2 || p.lower() || c.batch > 1 || p.depth <= 2 * tuning::PRODUCT_LEAST_DEPTH) {
        return launch_whole<T, Small>(ctx, p, c);
    }
    Product<T> part = p;
    part.split = true;
    part.part_depth = ceil_div(p.depth, static_cast<int>(parts) * SMALL_ROWS) * SMALL_ROWS;
    part.alpha = 1;
    part.beta = 0;
    const egp_view partial =
        egp_scratch(ctx, c.type, c.rows * c.cols, ceil_div(p.depth, part.part_depth));
    part.c.data = static_cast<T *>(partial.data);
    part.c.ld = c.rows;
    part.c.stride = partial.ld;
    launch_grid<T, Small>(ctx, part, partial.cols);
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
        p.stretches = shape == Shape::Symmetric ? 4 : shape == Shape::Rank2K ? 2 : 1;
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
        p.depth = static_cast<int>(trans_a == EGP_PLAIN ? a.cols : a.rows);
        p.part_depth = INT_MAX;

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
