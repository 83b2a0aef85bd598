// The product of an HDC matrix with vectors, a block for each tile.
//
// The block reads its entries of the CSR rest in one contiguous sweep, whatever the lengths of the
// rows, and leaves their products in LDS. Then each row gets as many lanes as the tile can spare,
// to add those products and the row's diagonals. A tall tile gives each thread several rows.
//
// A Rule says how to sum and what to do with the result:
//     Sum, term(a, x)       the type of a sum, and a term of it
//     prepare(i)            may fetch what finish will need
//     finish(i, j, sum)     writes row i of column j, and returns its share of the squares
//     SQUARES, is_idle()    whether those are wanted, and whether there is nothing to do
#pragma once

#include "columns.h"

namespace gpu {

constexpr int TILE_THREADS = EGP_SHORT_TILE_ROWS;

template <class T, class Rule>
struct TileJob {
    using Sum = typename Rule::Sum;
    const egp_tile *tiles;
    const egp_stripe *stripes;
    const int *starts, *columns;
    const T *diagonal_values;
    Matrix<T> rest_values, x; // with ld = 0, one column serves all
    Matrix<Sum> pieces;       // by tile, for rows that are cut
    Matrix<double> squares;   // by tile
    int *arrivals;
    int groups; // of columns; their blocks are neighbours, and share the tile in cache
    Rule rule;
};

// Rows of even length would all start in the same bank.
__host__ __device__ constexpr int skewed(int k) {
    return k + k / 16;
}

// A thread has ROWS rows of GROUP columns.
template <class T, int ROWS, int GROUP, class Rule>
class TileProduct {
  public:
    using Sum = typename Rule::Sum;

    EGP_INLINE TileProduct(const TileJob<T, Rule> &job, egp_tile tile, int first_column)
        : job(job), tile(tile), first_column(first_column) {
        while (spread < 5 && tile.rows << (spread + 1) <= TILE_THREADS) {
            spread++;
        }
        share = thread() & ((1 << spread) - 1);
        top = tile.first_row + (thread() >> spread);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            if (has_row(r)) {
                job.rule.prepare(row(r));
            }
        }
    }

    EGP_INLINE void add_rest(Sum *products) {
        int begin[ROWS], end[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            begin[r] = has_row(r) ? job.starts[row(r)] : 0;
            end[r] = has_row(r) ? job.starts[row(r) + 1] : 0;
        }
#pragma unroll
        for (int g = 0; g < GROUP; g++) {
            if (g > 0) {
                __syncthreads();
            }
            for (int first = 0; first < tile.entries; first += EACH * TILE_THREADS) {
                multiply_entries(first + thread(), g, products);
            }
            __syncthreads();
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                sums[r][g] = row_sum(products, max(begin[r] - tile.first_entry, 0),
                                     min(end[r] - tile.first_entry, tile.entries));
            }
        }
    }

    EGP_INLINE void add_diagonals() {
        constexpr int IN_FLIGHT = ROWS * GROUP == 1 ? 4 : ROWS * GROUP <= 4 ? 2 : 1;
        for (int first = share; first < tile.diagonals; first += IN_FLIGHT << spread) {
            T values[IN_FLIGHT * ROWS], factors[IN_FLIGHT * ROWS][GROUP];
#pragma unroll
            for (int k = 0; k < IN_FLIGHT * ROWS; k++) {
                const int d = first + (k / ROWS << spread), r = k % ROWS;
                const egp_stripe stripe = stripe_in_turn(min(d, tile.diagonals - 1));
                const int64_t i = top + stripe.offset, entry = top + stripe.base;
                const bool inside = d < tile.diagonals && has_row(r) &&
                                    static_cast<unsigned>(row(r) + stripe.offset) <
                                        static_cast<unsigned>(job.x.rows);
                values[k] =
                    inside ? load_once(&job.diagonal_values[entry + int64_t{r} * TILE_THREADS]) : 0;
#pragma unroll
                for (int g = 0; g < GROUP; g++) {
                    factors[k][g] = inside ? x(i + int64_t{r} * TILE_THREADS, g) : 0;
                }
            }
#pragma unroll
            for (int k = 0; k < IN_FLIGHT * ROWS * GROUP; k++) {
                if (const T value = values[k / GROUP]; value != 0) {
                    sums[k / GROUP % ROWS][k % GROUP] +=
                        Rule::term(value, factors[k / GROUP][k % GROUP]);
                }
            }
        }
    }

    // Returns this thread's share of the squares.
    EGP_INLINE double finish(int tile_index) {
        double squares = 0;
#pragma unroll
        for (int k = 0; k < ROWS * GROUP; k++) {
            const int r = k % ROWS, j = first_column + k / ROWS;
            const Sum sum = join_lanes(sums[r][k / ROWS], r == 0 ? spread : 0);
            if (has_row(r) && share == 0 && j < job.x.cols) {
                if (r == 0 && tile.pieces > 1) {
                    job.pieces(tile_index, j) = sum;
                } else {
                    squares += job.rule.finish(row(r), j, sum);
                }
            }
        }
        return squares;
    }

  private:
    // Entries of the rest that a thread loads at once. A tall tile has few.
    static constexpr int EACH = ROWS == 1 ? EGP_TILE_ENTRIES / TILE_THREADS : 2;

    EGP_INLINE int row(int r) const { return top + r * TILE_THREADS; }
    EGP_INLINE bool has_row(int r) const { return row(r) < tile.first_row + tile.rows; }
    EGP_INLINE T x(int64_t i, int g) const {
        return job.x(i, GROUP == 1 ? first_column : min(first_column + g, job.x.cols - 1));
    }

    // From both ends, so that a symmetric pair is read while its shared values are in the cache.
    EGP_INLINE egp_stripe stripe_in_turn(int turn) const {
        return job.stripes[tile.first_diagonal +
                           (turn & 1 ? tile.diagonals - 1 - (turn >> 1) : turn >> 1)];
    }

    EGP_INLINE void multiply_entries(int first, int g, Sum *products) const {
        const auto fetch = [](const auto *from) { return GROUP == 1 ? load_once(from) : *from; };
        int columns[EACH];
        T values[EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            const int k = first + i * TILE_THREADS, entry = tile.first_entry + k;
            columns[i] = k < tile.entries ? fetch(&job.columns[entry]) : 0;
            values[i] = k < tile.entries ? fetch(&job.rest_values(entry, first_column)) : 0;
        }
        Sum terms[EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            terms[i] = Rule::term(values[i], values[i] == 0 ? 0 : x(columns[i], g));
        }
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            products[skewed(first + i * TILE_THREADS)] = terms[i];
        }
    }

    // This lane's share. A row far longer than the tile's others is summed by its whole wavefront.
    EGP_INLINE Sum row_sum(const Sum *products, int begin, int end) const {
        constexpr int MOST_TERMS = 32;
        const bool is_long = 1 << spread < TEAM && end - begin > MOST_TERMS << spread;
        Sum sum{};
        for (int k = begin + share; !is_long && k < end; k += 1 << spread) {
            sum = sum + products[skewed(k)];
        }
        for (uint64_t owners = lane_vote(is_long && share == 0); owners; owners &= owners - 1) {
            const int owner =
                static_cast<int>(__ffsll(static_cast<unsigned long long>(owners))) - 1;
            const int stop = shuffle(end, owner, WAVE);
            Sum part{};
            for (int k = shuffle(begin, owner, WAVE) + thread() % WAVE; k < stop; k += WAVE) {
                part = part + products[skewed(k)];
            }
            part = lane_sum<WAVE>(part);
            sum = thread() % WAVE == owner ? part : sum;
        }
        return sum;
    }

    const TileJob<T, Rule> &job;
    const egp_tile tile;
    const int first_column;
    int spread = 0, share, top; // a row has 2^spread lanes, and this thread's first is `top`
    Sum sums[ROWS][GROUP] = {};
};

// The first wavefront of each piece of a cut row comes here, and the last to arrive adds them up.
template <class T, class Rule>
EGP_INLINE void join_pieces(const TileJob<T, Rule> &job, egp_tile tile, int first) {
    int before = 0;
    if (thread() == 0) {
        fence_device();
        before = atomicAdd(&job.arrivals[first], 1);
    }
    if (shuffle(before, 0, WAVE) + 1 < tile.pieces * job.groups) {
        return;
    }
    fence_device();
    for (int j = 0; j < job.x.cols; j++) {
        typename Rule::Sum sum{};
        for (int piece = thread(); piece < tile.pieces; piece += WAVE) {
            sum += job.pieces(first + piece, j);
        }
        sum = lane_sum<WAVE>(sum);
        if (thread() == 0) {
            job.arrivals[first] = 0;
            const double squares = job.rule.finish(tile.first_row, j, sum);
            if constexpr (Rule::SQUARES) {
                job.squares(first, j) = squares;
            }
        }
    }
}

constexpr int blocks_per_unit(int sum_bytes) {
    return sum_bytes <= 8 ? 6 : sum_bytes <= 32 ? 4 : 2;
}

template <class T, int ROWS, int GROUP, class Rule>
__global__ void __launch_bounds__(TILE_THREADS,
                                  blocks_per_unit(sizeof(typename Rule::Sum) * ROWS * GROUP))
    tile_kernel(const TileJob<T, Rule> job) {
    EGP_DYNAMIC_LDS(double, lds)
    const int index = job.groups == 1 ? block_x() : block_x() / job.groups;
    const int group = block_x() - index * job.groups;
    const egp_tile tile = job.tiles[index];
    if (job.rule.is_idle()) {
        return;
    }
    TileProduct<T, ROWS, GROUP, Rule> product(job, tile, group * GROUP);
    if (tile.entries > 0) {
        product.add_rest(reinterpret_cast<typename Rule::Sum *>(lds));
    }
    product.add_diagonals();
    const double squares = product.finish(index);
    if constexpr (Rule::SQUARES) {
        __shared__ double partial[TILE_THREADS / TEAM];
        const double total = block_sum<TILE_THREADS>(squares, partial);
        if (thread() == 0) {
            job.squares(index, group) = total;
        }
    }
    if (tile.pieces > 1 && thread() < WAVE) {
        join_pieces(job, tile, index - tile.piece);
    }
}

// Holds the scratch of one or more products with that many columns.
template <class T, class Rule>
class TileLauncher {
  public:
    using Sum = typename Rule::Sum;
    egp_view squares{}; // a row for each tile

    TileLauncher(egp_context *ctx, const egp_hdc &a, const void *rest_values, int64_t values_ld,
                 int64_t cols)
        : ctx(ctx), a(a) {
        constexpr egp_type SAME_SIZE = sizeof(Sum) == 4   ? EGP_F32
                                       : sizeof(Sum) == 8 ? EGP_F64
                                                          : EGP_C64;
        job.tiles = static_cast<const egp_tile *>(a.tiles.data);
        job.stripes = static_cast<const egp_stripe *>(a.diagonals.data);
        job.starts = a.rest.starts;
        job.columns = a.rest.columns;
        job.diagonal_values = static_cast<const T *>(a.values.data);
        job.rest_values = Matrix<T>(egp_device_matrix(a.rest.type, 0, 0, rest_values, values_ld));
        job.arrivals = static_cast<int *>(a.arrivals.data);
        if (a.arrivals.cols > 0) {
            job.pieces = Matrix<Sum>(egp_scratch(ctx, SAME_SIZE, a.tiles.cols, cols));
        }
        if constexpr (Rule::SQUARES) {
            squares = egp_scratch(ctx, EGP_F64, a.tiles.cols, cols);
            job.squares = Matrix<double>(squares);
        }
    }

    template <int GROUP = 1>
    void multiply(egp_view x, Rule rule) {
        job.x = Matrix<T>(x);
        job.groups = ceil_div(job.x.cols, GROUP);
        job.rule = rule;
        const size_t lds_bytes = a.rest.entries > 0 ? sizeof(Sum) * skewed(EGP_TILE_ENTRIES) : 0;
        const auto kernel = a.tile_rows > TILE_THREADS
                                ? tile_kernel<T, EGP_TILE_ROWS / TILE_THREADS, GROUP, Rule>
                                : tile_kernel<T, 1, GROUP, Rule>;
        if (a.tiles.cols > 0) {
            launch_with_lds(ctx, kernel, grid_of(a.tiles.cols * job.groups), TILE_THREADS,
                            lds_bytes, job);
        }
    }

  private:
    egp_context *ctx;
    const egp_hdc &a;
    TileJob<T, Rule> job{};
};

} // namespace gpu
