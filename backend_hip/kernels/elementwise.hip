// Operators that touch each element once.
#include "gpu.h"

namespace gpu {
namespace {

constexpr int THREADS = 256;
constexpr int TILE = TEAM;
constexpr int TEAMS = THREADS / TEAM;

// Tiles are numbered along one grid dimension, the only one that is long enough for any shape.
dim3 tile_grid(egp_view a) {
    return grid_of(ceil_div(a.rows, TILE) * ceil_div(a.cols, TILE));
}

struct Tile {
    int row, col;

    EGP_INLINE static Tile of_block(int rows) {
        const int down = ceil_div(rows, TILE);
        return {block_x() % down * TILE, block_x() / down * TILE};
    }

    // Calls visit(i, j, step) on this thread's elements, those of the tile within rows × cols.
    template <class Visit>
    EGP_INLINE void for_each(int rows, int cols, Visit visit) const {
        const int i = row + thread() % TEAM;
#pragma unroll
        for (int step = 0; step < TILE / TEAMS; step++) {
            const int j = col + thread() / TEAM + step * TEAMS;
            if (i < rows && j < cols) {
                visit(i, j, step);
            }
        }
    }
};

// All loads come before the first store, which the compiler must assume to overlap them.
template <class T, class Entry>
EGP_INLINE void assign(Matrix<T> out, Entry entry) {
    const Tile tile = Tile::of_block(out.rows);
    T values[TILE / TEAMS] = {};
    tile.for_each(out.rows, out.cols, [&](int i, int j, int step) { values[step] = entry(i, j); });
    tile.for_each(out.rows, out.cols, [&](int i, int j, int step) { out(i, j) = values[step]; });
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    axpby_kernel(Real<T> alpha, Matrix<T> a, Real<T> beta, Matrix<T> b) {
    assign(b, [&](int i, int j) { return blend(alpha, a(i, j), beta, b(i, j)); });
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    apply_phase_kernel(Matrix<T> phase, Matrix<Real<T>> z, Matrix<T> x) {
    assign(x, [&](int i, int j) { return z(i, j) * phase[i]; });
}

template <class T>
__global__ void __launch_bounds__(THREADS) clear_upper_kernel(double diagonal, Matrix<T> a) {
    Tile::of_block(a.rows).for_each(a.rows, a.cols, [&](int i, int j, int) {
        if (j >= i) {
            a(i, j) = make<T>(j == i ? diagonal : 0);
        }
    });
}

template <class T>
__global__ void __launch_bounds__(THREADS) adjoint_kernel(Matrix<T> a, Matrix<T> b) {
    __shared__ T held[TILE][TILE + 1];
    const Tile tile = Tile::of_block(a.rows);
    tile.for_each(a.rows, a.cols, [&](int i, int j, int) { held[j % TILE][i % TILE] = a(i, j); });
    __syncthreads();
    Tile{tile.col, tile.row}.for_each(
        b.rows, b.cols, [&](int i, int j, int) { b(i, j) = conj(held[i % TILE][j % TILE]); });
}

EGP_INLINE bool in_triangle(egp_triangle triangle, int i, int j) {
    return triangle == EGP_LOWER ? i >= j : i <= j;
}

// A block reads one tile of the stored triangle, and writes it and its mirror image.
template <class T>
__global__ void __launch_bounds__(THREADS)
    mirror_kernel(egp_triangle triangle, Real<T> alpha, Matrix<T> a, Matrix<T> c) {
    __shared__ T held[TILE][TILE + 1];
    const int n = a.rows;
    const Tile tile = Tile::of_block(n);
    if (!in_triangle(triangle, tile.row, tile.col)) {
        return;
    }
    tile.for_each(n, n, [&](int i, int j, int) {
        if (in_triangle(triangle, i, j)) {
            held[j % TILE][i % TILE] = alpha * (i == j ? drop_imag(a(i, j)) : a(i, j));
        }
    });
    __syncthreads();
    tile.for_each(n, n, [&](int i, int j, int) {
        if (in_triangle(triangle, i, j)) {
            c(i, j) = held[j % TILE][i % TILE];
        }
    });
    Tile{tile.col, tile.row}.for_each(n, n, [&](int i, int j, int) {
        if (!in_triangle(triangle, i, j)) {
            c(i, j) = conj(held[i % TILE][j % TILE]);
        }
    });
}

template <class R>
EGP_INLINE R magnitude(R x) {
    return fabs(x) <= static_cast<R>(INFINITY) ? fabs(x) : static_cast<R>(INFINITY);
}

// A wavefront for each column.
template <class T>
__global__ void __launch_bounds__(THREADS)
    column_max_kernel(egp_triangle triangle, Matrix<T> a, Matrix<double> max) {
    const int j = block_x() * (THREADS / WAVE) + thread() / WAVE;
    if (j >= a.cols) {
        return;
    }
    const int begin = triangle == EGP_LOWER ? j : 0;
    const int end = triangle == EGP_LOWER ? a.rows : j + 1;
    const auto larger = [](Real<T> x, Real<T> y) { return x > y ? x : y; };
    Real<T> largest = 0;
#pragma unroll 8
    for (int i = begin + thread() % WAVE; i < end; i += WAVE) {
        const T x = i == j ? drop_imag(a(i, j)) : a(i, j);
        largest = larger(largest, larger(magnitude(real(x)), magnitude(imag(x))));
    }
    largest = lane_reduce<WAVE>(largest, larger);
    if (thread() % WAVE == 0) {
        max[j] = largest;
    }
}

} // namespace

egp_status axpby(egp_context *ctx, double alpha, egp_view a, double beta, egp_view b) {
    return with_type(ctx, a.type, [&](auto zero) {
        launch(ctx, axpby_kernel<decltype(zero)>, tile_grid(b), THREADS, alpha, a, beta, b);
    });
}

egp_status apply_phase(egp_context *ctx, egp_view phase, egp_view z, egp_view x) {
    return with_type(ctx, x.type, [&](auto zero) {
        launch(ctx, apply_phase_kernel<decltype(zero)>, tile_grid(x), THREADS, phase, z, x);
    });
}

egp_status clear_upper(egp_context *ctx, double diagonal, egp_view a) {
    const auto launcher = [&](auto zero) {
        launch(ctx, clear_upper_kernel<decltype(zero)>, tile_grid(a), THREADS, diagonal, a);
    };
    if (a.type != EGP_I32) {
        return with_type(ctx, a.type, launcher);
    }
    launcher(int32_t{});
    return egp_call_status(ctx);
}

egp_status adjoint(egp_context *ctx, egp_view a, egp_view b) {
    return with_type(ctx, a.type, [&](auto zero) {
        launch(ctx, adjoint_kernel<decltype(zero)>, tile_grid(a), THREADS, a, b);
    });
}

egp_status mirror(egp_context *ctx, egp_triangle triangle, double alpha, egp_view a, egp_view c) {
    return with_type(ctx, a.type, [&](auto zero) {
        launch(ctx, mirror_kernel<decltype(zero)>, tile_grid(a), THREADS, triangle, alpha, a, c);
    });
}

egp_status column_max(egp_context *ctx, egp_triangle triangle, egp_view a, egp_view max) {
    return with_type(ctx, a.type, [&](auto zero) {
        launch(ctx, column_max_kernel<decltype(zero)>, wave_grid(ctx, a.cols, THREADS), THREADS,
               triangle, a, max);
    });
}

} // namespace gpu
