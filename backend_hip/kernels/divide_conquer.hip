// Parallel loops around the shared arithmetic in core/scalar. Each launch serves a whole level.
#include "gpu.h"

#include "scalar/leaf.h"
#include "scalar/secular.h"

namespace gpu {
namespace {

constexpr int THREADS = 256;
constexpr int DEFLATE_THREADS = 1024; // at most

EGP_INLINE egp_merge pair_at(Matrix<double> merge, int width, int row) {
    return egp_merge_at(merge.data, merge.ld, merge.rows, width, row);
}

// Every thread repeats its leaf's scalar recurrence and rotates its own row, so none waits.
template <class R>
__global__ void __launch_bounds__(EGP_MAX_LEAF_WIDTH)
    leaves_kernel(Matrix<double> d, Matrix<double> e, Matrix<R> q, Matrix<int32_t> info) {
    pick_member(d, e, q, info);
    const int start = block_x() * q.rows;
    // In LDS for its short latency. An odd number of doubles for each thread spreads the banks.
    __shared__ egp_leaf leaves[EGP_MAX_LEAF_WIDTH];
    __shared__ double rows[EGP_MAX_LEAF_WIDTH][EGP_MAX_LEAF_WIDTH + 1];
    egp_leaf &leaf = leaves[thread()];
    double *row = rows[thread()];
    egp_leaf_load(&leaf, d.data, e.data, d.rows, start, q.rows);
    __syncthreads();
    for (int j = 0; j < leaf.size; j++) {
        row[j] = j == thread();
    }
    if (!egp_leaf_solve(&leaf, row, 1)) {
        info[0] = 1;
    }

    __shared__ int ranks[EGP_MAX_LEAF_WIDTH];
    if (thread() < leaf.size) {
        ranks[thread()] = egp_leaf_rank(&leaf, thread());
        d[start + ranks[thread()]] = leaf.d[thread()];
    }
    __syncthreads();
    for (int j = 0; j < leaf.size && thread() < q.rows; j++) {
        q(thread(), start + ranks[j]) = static_cast<R>(row[j]);
    }
}

// A block for each pair. Threads count the groups in their stretch of the sorted rows, and then,
// knowing how many come before, store them.
template <class R>
__global__ void __launch_bounds__(DEFLATE_THREADS)
    deflate_kernel(int width, double epsilon, Matrix<double> d, Matrix<double> e, Matrix<R> top,
                   Matrix<R> bottom, Matrix<double> merge, Matrix<int32_t> info) {
    __shared__ int team_counts[DEFLATE_THREADS / TEAM];
    pick_member(d, e, top, bottom, merge, info);
    const egp_merge m = pair_at(merge, width, block_x() * 2 * width);
    const int size = static_cast<int>(m.size);
    const int threads = static_cast<int>(blockDim.x);
    const double coupling = egp_merge_coupling(&m, e.data);
    for (int row = thread(); row < size; row += threads) {
        const double edge = (row < m.cut ? bottom : top)(0, m.start + row);
        if (!egp_merge_sort_row(&m, d.data, coupling, row, edge)) {
            info[0] = 1;
        }
    }
    __syncthreads();

    const int begin = thread() * ceil_div(size, threads);
    const int end = min(begin + ceil_div(size, threads), size);
    const int count = static_cast<int>(
        egp_merge_deflate(&m, d.data, fabs(coupling), epsilon, begin, end, 0, false));
    const int lane = thread() % TEAM;
    int through = count;
    for (int distance = 1; distance < TEAM; distance *= 2) {
        const int earlier = shuffle(through, max(lane - distance, 0));
        through += lane >= distance ? earlier : 0;
    }
    if (lane == TEAM - 1) {
        team_counts[thread() / TEAM] = through;
    }
    __syncthreads();
    for (int team = 0; team < thread() / TEAM; team++) {
        through += team_counts[team];
    }
    egp_merge_deflate(&m, d.data, fabs(coupling), epsilon, begin, end, through - count, true);
    if (thread() == threads - 1) {
        *m.groups = through;
        *m.rho = fabs(coupling);
    }
}

template <int LANES>
EGP_INLINE egp_pole_sums sum_poles(const egp_merge &m, const egp_root &root, int64_t begin,
                                   int64_t end) {
    egp_pole_sums sums{};
#pragma unroll 2
    for (int i = static_cast<int>(begin) + thread() % LANES; i < end; i += LANES) {
        const double inverse = 1 / ((m.pole[i] - root.origin) - root.offset);
        const double term = m.weight[i] * inverse;
        sums.value += term;
        sums.slope += term * inverse;
    }
    return {lane_sum<LANES>(sums.value), lane_sum<LANES>(sums.slope)};
}

// The three phases of `secular` give each root, or row, LANES lanes: a wavefront, or one where a
// batch has rows enough to fill the device.
struct Secular {
    int width;
    Matrix<double> merge, d;
    Matrix<int32_t> info;
};

template <int LANES>
EGP_INLINE void find_root(const Secular &s, const egp_merge &m, int j) {
    const int64_t groups = *m.groups;
    if (j >= groups) {
        return;
    }
    egp_root root = egp_root_start(&m, j);
    while (!root.done) {
        const egp_pole_sums below = sum_poles<LANES>(m, root, 0, root.pair);
        egp_root_step(&root, below, sum_poles<LANES>(m, root, root.pair + 2, groups));
    }
    if (thread() % LANES == 0) {
        m.origin[j] = root.origin;
        m.offset[j] = root.offset;
        if (root.failed) {
            s.info[0] = 1;
        }
    }
}

template <int LANES>
EGP_INLINE void finish_row(const Secular & /*s*/, const egp_merge &m, int row) {
    const int64_t group = m.group[row];
    const int factors = group < 0 ? 0 : static_cast<int>(*m.groups);
    double product = 1;
#pragma unroll 2
    for (int j = thread() % LANES; j < factors; j += LANES) {
        product *= egp_loewner_factor(&m, group, j);
    }
    product = lane_reduce<LANES>(product, [](double a, double b) { return a * b; });
    if (thread() % LANES == 0) {
        egp_merge_finish_row(&m, row, product);
    }
}

template <int LANES>
EGP_INLINE void rank_row(const Secular &s, const egp_merge &m, int row) {
    const double value = m.value[row];
    int rank = 0;
#pragma unroll 4
    for (int i = thread() % LANES; i < m.size; i += LANES) {
        rank += m.value[i] < value || (m.value[i] == value && i < row);
    }
    rank = lane_sum<LANES>(rank);
    if (thread() % LANES == 0) {
        m.order[rank] = row;
        s.d[m.start + rank] = value;
    }
}

template <int PHASE, bool SHARED>
__global__ void __launch_bounds__(THREADS) secular_kernel(Secular s) {
    constexpr int LANES = SHARED ? WAVE : 1;
    pick_member(s.merge, s.d, s.info);
    const int row = block_x() * static_cast<int>(blockDim.x / LANES) + thread() / LANES;
    if (row < s.d.rows) {
        const egp_merge m = pair_at(s.merge, s.width, row);
        const int index = row - static_cast<int>(m.start);
        PHASE == 0   ? find_root<LANES>(s, m, index)
        : PHASE == 1 ? finish_row<LANES>(s, m, index)
                     : rank_row<LANES>(s, m, index);
    }
}

template <bool SHARED>
void launch_secular(egp_context *ctx, const Secular &s, dim3 grid, int threads) {
    for (const auto kernel :
         {secular_kernel<0, SHARED>, secular_kernel<1, SHARED>, secular_kernel<2, SHARED>}) {
        launch(ctx, kernel, grid, threads, s);
    }
}

// A wavefront for each column.
template <class R>
__global__ void __launch_bounds__(THREADS)
    merge_vectors_kernel(int width, Matrix<double> merge, int first, Matrix<R> u) {
    pick_member(merge, u);
    const int j = block_x() * (THREADS / WAVE) + thread() / WAVE;
    if (j >= u.cols) {
        return;
    }
    const egp_merge m = pair_at(merge, width, first + j);
    const int size = static_cast<int>(m.size);
    const int64_t owner = m.order[first + j - m.start];
    if (!egp_merge_owns_root(&m, owner)) {
        for (int row = thread() % WAVE; row < size; row += WAVE) {
            u(row, j) = static_cast<R>(egp_deflated_vector_entry(&m, owner, row));
        }
        return;
    }
    const double origin = m.origin[m.group[owner]];
    const double offset = m.offset[m.group[owner]];
    double length2 = 0;
#pragma unroll 4
    for (int row = thread() % WAVE; row < size; row += WAVE) {
        length2 += abs2(egp_root_vector_entry(&m, origin, offset, row));
    }
    const double scale = rsqrt(lane_sum<WAVE>(length2));
#pragma unroll 4
    for (int row = thread() % WAVE; row < size; row += WAVE) {
        u(row, j) = static_cast<R>(scale * egp_root_vector_entry(&m, origin, offset, row));
    }
}

} // namespace

egp_status solve_leaves(egp_context *ctx, egp_view d, egp_view e, egp_view q, egp_view info) {
    return with_real_type(ctx, q.type, [&](auto zero) {
        launch(ctx, leaves_kernel<decltype(zero)>, grid_of(ceil_div(d.rows, q.rows), 1, d.batch),
               EGP_MAX_LEAF_WIDTH, d, e, q, info);
    });
}

egp_status deflate(egp_context *ctx, int64_t width, egp_view d, egp_view e, egp_view top,
                   egp_view bottom, egp_view merge, egp_view info) {
    return with_real_type(ctx, top.type, [&](auto zero) {
        const auto threads =
            static_cast<int>(std::min<int64_t>(ceil_div(2 * width, 64) * 64, DEFLATE_THREADS));
        launch(ctx, deflate_kernel<decltype(zero)>,
               grid_of(ceil_div(d.rows, 2 * width), 1, d.batch), threads, width,
               egp_epsilon(top.type), d, e, top, bottom, merge, info);
    });
}

egp_status secular(egp_context *ctx, int64_t width, egp_view merge, egp_view d, egp_view info) {
    const Secular s = {static_cast<int>(width), Matrix<double>(merge), Matrix<double>(d),
                       Matrix<int32_t>(info)};
    constexpr int FEW = 64;
    egp_in_batch(ctx)
        ? launch_secular<false>(ctx, s, grid_of(ceil_div(d.rows, FEW), 1, d.batch), FEW)
        : launch_secular<true>(ctx, s, wave_grid(ctx, d.rows, THREADS, d.batch), THREADS);
    return egp_call_status(ctx);
}

egp_status merge_vectors(egp_context *ctx, int64_t width, egp_view merge, int64_t first,
                         egp_view u) {
    return with_real_type(ctx, u.type, [&](auto zero) {
        launch(ctx, merge_vectors_kernel<decltype(zero)>, wave_grid(ctx, u.cols, THREADS, u.batch),
               THREADS, width, merge, first, u);
    });
}

} // namespace gpu
