// One tile of a symmetric product A x, read once and used for both its row and column sums.
//
// Row sums are added in registers and then in LDS; column sums in registers and then across lanes.
// Tile (I, J) leaves its row sums in column J of `partial`, and its column sums in column I, so
// each row of `partial` adds up to an entry of A x.
#pragma once

#include "partial_sums.h"

namespace gpu {

constexpr int SYMV_THREADS = 256;
constexpr int SYMV_SMALL_TILE = 64;
constexpr int SYMV_LARGE_TILE = 128;

inline int64_t triangle_count(int64_t side) {
    return side * (side + 1) / 2;
}

// Calls launcher(std::integral_constant<int, tile>) with the tile for order n.
template <class Launcher>
void with_symv_tile(const State &state, int64_t n, Launcher launcher) {
    if (triangle_count(n / SYMV_LARGE_TILE) >=
        int64_t{tuning::SYMV_LARGE_TILES_PER_UNIT} * state.units) {
        launcher(std::integral_constant<int, SYMV_LARGE_TILE>{});
    } else {
        launcher(std::integral_constant<int, SYMV_SMALL_TILE>{});
    }
}

// Tile `index` of the triangle, counted down the columns from the last column back.
EGP_INLINE void locate_tile(int index, int side, int &tile_row, int &tile_col) {
    int back = static_cast<int>((sqrtf(8.0F * static_cast<float>(index) + 1) - 1) / 2);
    back += (back + 1) * (back + 2) / 2 <= index;
    back -= back * (back + 1) / 2 > index;
    tile_col = side - 1 - back;
    tile_row = tile_col + index - back * (back + 1) / 2;
}

// x counts as zero before row `first`. Returns this thread's share of xᴴ A x.
template <int TILE, class T>
EGP_INLINE Real<T> symv_tile(int index, Matrix<T> a, const T *x, int first, Matrix<T> partial) {
    constexpr int TEAMS = SYMV_THREADS / TEAM;
    constexpr int ROWS = TILE / TEAM;                          // for each lane
    constexpr int COLS = TILE / TEAMS;                         // for each team
    constexpr int AT_ONCE = (sizeof(T) == 16 ? 8 : 16) / ROWS; // columns in flight
    __shared__ T row_sums[TEAMS][TILE];
    __shared__ T column_sums[TILE];

    const int n = a.rows;
    const int lane = thread() % TEAM;
    const int team = thread() / TEAM;
    int tile_row, tile_col;
    locate_tile(index, ceil_div(n, TILE), tile_row, tile_col);
    const int top = tile_row * TILE + lane;
    const bool diagonal = tile_row == tile_col;
    const auto x_at = [&](int i) { return i >= first && i < n ? x[i] : T{}; };

    T x_rows[ROWS], sums[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        x_rows[r] = x_at(top + r * TEAM);
    }
#pragma unroll 1
    for (int done = 0; done < COLS; done += AT_ONCE) {
        const int left = tile_col * TILE + team * COLS + done;
        T entries[AT_ONCE][ROWS], x_cols[AT_ONCE];
#pragma unroll
        for (int c = 0; c < AT_ONCE; c++) {
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                const int i = top + r * TEAM;
                entries[c][r] = i < n && i >= left + c ? a(i, left + c) : T{};
            }
            x_cols[c] = x_at(left + c);
        }
#pragma unroll
        for (int c = 0; c < AT_ONCE; c++) {
            T column_sum{};
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                // A diagonal entry gives half of its product to each sum.
                const bool on_diagonal = top + r * TEAM == left + c;
                const T entry =
                    on_diagonal ? Real<T>(0.5) * drop_imag(entries[c][r]) : entries[c][r];
                add_product(sums[r], entry, x_cols[c]);
                add_product(column_sum, conj(entry), x_rows[r]);
            }
            column_sum = lane_sum<TEAM>(column_sum);
            if (lane == 0) {
                column_sums[team * COLS + done + c] = column_sum;
            }
        }
    }

    Real<T> quadratic = 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        row_sums[team][lane + r * TEAM] = sums[r];
        quadratic += 2 * real(conj(x_rows[r]) * sums[r]);
    }
    __syncthreads();
    const int t = thread() % TILE;
    if (thread() < TILE && tile_row * TILE + t < n) {
        const T sum = strided_sum(&row_sums[0][t], TILE, 0, 1, TEAMS);
        partial(tile_row * TILE + t, tile_col) = diagonal ? sum + column_sums[t] : sum;
    } else if (thread() / TILE == 1 && !diagonal) {
        partial(tile_col * TILE + t, tile_row) = column_sums[t];
    }
    return quadratic;
}

} // namespace gpu
