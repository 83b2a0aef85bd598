// A panel of the one-stage reduction in two launches a column, where composing it takes fourteen.
//
// Column j below its first subdiagonal entry is the "tail" x, and v = head e + scale x. Every
// product with v is linear in x, so the first kernel forms them all from x, before the norm that
// gives `scale` is known. The second combines them into v and w, and updates the next column.
#include "reflector.h"
#include "symv_tile.h"

namespace gpu {
namespace {

constexpr int MOST_COLUMNS = 32;
constexpr int SEGMENTS = 4; // blocks that share an inner product
constexpr int FINISH_THREADS = 512;

template <class T>
struct Panel {
    Matrix<T> a, sub, w;
    Matrix<T> partial;   // of A x
    Matrix<T> quadratic; // xᴴ A x, by tile
    Matrix<T> dots;      // by segment: columns 0..j of A, then those of W before j, each with x
    Matrix<T> corner;    // A(j + 1, j) and A(j + 1, j + 1), which the second kernel overwrites
};

template <class T>
EGP_INLINE void inner_product(const Panel<T> &p, int j, int index, T (&sums)[SYMV_THREADS / TEAM]) {
    const int column = index / SEGMENTS;
    const T *y = column <= j ? &p.a(0, column) : &p.w(0, column - j - 1);
    T sum{};
#pragma unroll 4
    for (int i = j + 2 + index % SEGMENTS * SYMV_THREADS + thread(); i < p.a.rows;
         i += SEGMENTS * SYMV_THREADS) {
        add_product(sum, conj(y[i]), p.a(i, j));
    }
    sum = block_sum<SYMV_THREADS>(sum, sums);
    if (thread() == 0) {
        p.dots[index] = sum;
    }
    if (index == 0 && thread() < 2) {
        p.corner[thread()] = p.a(j + 1, j + thread());
    }
}

template <class T, int TILE>
__global__ void __launch_bounds__(SYMV_THREADS) multiply_kernel(Panel<T> p, int j) {
    __shared__ T sums[SYMV_THREADS / TEAM];
    const int index = block_x() - (2 * j + 1) * SEGMENTS;
    if (index < 0) {
        inner_product(p, j, block_x(), sums);
        return;
    }
    // Sweeping back and forth starts each column on the tiles that are still in cache.
    const int tile = j % 2 ? p.quadratic.rows - 1 - index : index;
    const Real<T> share = symv_tile<TILE>(tile, p.a, &p.a(0, j), j + 2, p.partial);
    const T quadratic = block_sum<SYMV_THREADS>(make<T>(share), sums);
    if (thread() == 0) {
        p.quadratic[tile] = quadratic;
    }
}

// A block takes 31 rows. Its lane 0 repeats row j + 1, whose w every row needs.
template <class T>
__global__ void __launch_bounds__(FINISH_THREADS) finish_kernel(Panel<T> p, int j) {
    constexpr int TEAMS = FINISH_THREADS / TEAM;
    constexpr int PER_TEAM = MOST_COLUMNS / TEAMS;
    __shared__ T products[TEAMS][TEAM], corrections[TEAMS][TEAM], updates[TEAMS][TEAM];
    __shared__ T forms[TEAMS];
    const int lane = thread() % TEAM;
    const int team = thread() / TEAM;
    const int wanted = lane == 0 ? j + 1 : j + 1 + block_x() * (TEAM - 1) + lane;
    const int i = min(wanted, p.a.rows - 1);
    const bool writes = wanted < p.a.rows && (lane > 0 || block_x() == 0);
    const auto dot = [&](int column) { return strided_sum(&p.dots(0, column), 1, 0, 1, SEGMENTS); };

    // Every load is issued before the first result is needed.
    T v_row[PER_TEAM], w_row[PER_TEAM], v_dot[PER_TEAM], w_dot[PER_TEAM];
#pragma unroll
    for (int k = 0; k < PER_TEAM; k++) {
        const int l = team + k * TEAMS;
        v_row[k] = l < j ? p.a(i, l) : T{};
        w_row[k] = l < j ? p.w(i, l) : T{};
        v_dot[k] = l < j ? dot(l) : T{};
        w_dot[k] = l < j ? dot(j + 1 + l) : T{};
    }
    const bool own_row = team == 0 && writes && lane > 0;
    const T x = own_row ? p.a(i, j) : T{};
    const T next = own_row ? p.a(i, j + 1) : drop_imag(p.corner[1]);
    const T x0 = p.corner[0];
    const Real<T> tail2 = real(dot(j));
    const T product = strided_sum(&p.partial[i], p.partial.ld, team, TEAMS, p.partial.cols);
    const T quadratic =
        strided_sum(p.quadratic.data, 1, thread(), FINISH_THREADS, p.quadratic.rows);
    const Reflector<T> h = make_reflector(x0, tail2);

    // correction = (V Wᴴ + W Vᴴ) v, and update = that matrix's column j + 1
    T correction{}, update{};
    T form = h.scale * (h.scale * quadratic);
#pragma unroll
    for (int k = 0; k < PER_TEAM; k++) {
        const T v_top = conj(shuffle(v_row[k], 0));
        const T w_top = conj(shuffle(w_row[k], 0));
        const T vv = h.scale * v_dot[k] + v_top * h.head;
        const T wv = h.scale * w_dot[k] + w_top * h.head;
        correction += v_row[k] * wv + w_row[k] * vv;
        update += v_row[k] * w_top + w_row[k] * v_top;
        form -= make<T>(lane == 0 ? 2 * real(conj(vv) * wv) : 0);
    }
    products[team][lane] = product;
    corrections[team][lane] = correction;
    updates[team][lane] = update;
    form = block_sum<FINISH_THREADS>(form, forms);
    if (thread() >= WAVE) {
        return;
    }

    const auto total = [&](const T(&terms)[TEAMS][TEAM]) {
        return strided_sum(&terms[0][lane], TEAM, 0, 1, TEAMS);
    };
    const T v = lane == 0 ? h.head : h.scale * x;
    const T tail_product = h.scale * total(products);
    // vᴴ (A − V Wᴴ − W Vᴴ) v, with the terms of v's head added
    const Real<T> energy = real(form) + 2 * real(conj(h.head) * shuffle(tail_product, 0)) +
                           abs2(h.head) * real(shuffle(next, 0));
    const T w = tail_product + next * h.head - total(corrections) - energy / 2 * v;
    const T w_top = conj(shuffle(w, 0));
    if (team == 0 && writes) {
        p.a(i, j) = v;
        p.w(i, j) = w;
        if (j + 1 < p.w.cols) {
            const T updated = next - total(updates) - v * w_top - w * conj(h.head);
            p.a(i, j + 1) = lane == 0 ? drop_imag(updated) : updated;
        }
        if (lane == 0) {
            p.sub[j] = h.beta;
        }
    }
}

template <class T, int TILE>
void launch_panel(egp_context *ctx, egp_view a, egp_view sub, egp_view w) {
    const int64_t side = ceil_div(a.rows, TILE);
    const int64_t tiles = triangle_count(side);
    const auto scratch = [&](int64_t rows, int64_t cols) {
        return Matrix<T>(egp_scratch(ctx, a.type, rows, cols));
    };
    const Panel<T> p = {Matrix<T>(a),          Matrix<T>(sub),    Matrix<T>(w),
                        scratch(a.rows, side), scratch(tiles, 1), scratch(SEGMENTS, 2 * w.cols),
                        scratch(2, 1)};
    for (int64_t j = 0; j < w.cols; j++) {
        const int64_t row_blocks = std::max<int64_t>(ceil_div(a.rows - j - 2, TEAM - 1), 1);
        launch(ctx, multiply_kernel<T, TILE>, grid_of((2 * j + 1) * SEGMENTS + tiles), SYMV_THREADS,
               p, j);
        launch(ctx, finish_kernel<T>, grid_of(row_blocks), FINISH_THREADS, p, j);
    }
}

} // namespace

int64_t panel_scratch(int64_t n) {
    return symv_scratch(n) + triangle_count(ceil_div(n, SYMV_SMALL_TILE)) +
           int64_t{SEGMENTS} * 2 * MOST_COLUMNS;
}

egp_status tridiagonal_panel(egp_context *ctx, egp_view a, egp_view sub, egp_view w) {
    if (w.cols > MOST_COLUMNS) {
        return EGP_DECLINED;
    }
    return with_type(ctx, a.type, [&](auto zero) {
        with_symv_tile(state_of(ctx), a.rows, [&](auto tile) {
            launch_panel<decltype(zero), decltype(tile)::value>(ctx, a, sub, w);
        });
    });
}

} // namespace gpu
