// Applies the chase's reflectors to eigenvectors, on the matrix unit.
//
// Group g is the eight sweeps 8g − 1 ... 8g + 6. At position k they form one block I − U Vᴴ on the
// 40 rows from 8g + 32k. A block must follow those of later groups and of earlier positions. So a
// pass takes a few positions through the groups, last to first: a team keeps their rows of 16
// vectors in registers, and that window slides up by one tile of 8 rows for each group.
//
// Passes are cut into runs of groups. A run needs only the same run of the pass before, and the
// later run of its own, so each launch takes a whole antidiagonal of (pass, run).
#include "gpu.h"
#include "matrix_unit.h"

namespace gpu {
namespace {

constexpr int B = EGP_BANDWIDTH;
constexpr int TILE = 8;                   // rows of a tile, and sweeps of a group
constexpr int BLOCK_TILES = B / TILE + 1; // that one block of reflectors touches
constexpr int VECTORS = 16;               // for each team
constexpr int RUN = tuning::CHASE_BACK_RUN;
constexpr int PACK_THREADS = 256;
constexpr int THREADS = 128;
constexpr int BLOCK_VECTORS = THREADS / TEAM * VECTORS;

template <class T>
constexpr int POSITIONS = IS_COMPLEX<T> ? 2 : 4; // of a pass: as many as the registers hold

// A lane's N elements, with real and imaginary parts apart as the instruction wants them.
template <class T, int N>
struct alignas(16) Fragment {
    double part[IS_COMPLEX<T> ? 2 : 1][N];

    template <class From>
    EGP_INLINE void set(int i, From x) {
        part[0][i] = real(x);
        if constexpr (IS_COMPLEX<T>) {
            part[1][i] = imag(x);
        }
    }
    EGP_INLINE T get(int i) const { return make<T>(part[0][i], part[IS_COMPLEX<T>][i]); }
};

// c += a b
template <bool NATIVE, class T>
EGP_INLINE void mma(Fragment<T, 4> &c, const Fragment<T, 4> &a, const Fragment<T, 2> &b) {
    real_mma<NATIVE>(c.part[0], a.part[0], b.part[0]);
    if constexpr (IS_COMPLEX<T>) {
        const double negated[2] = {-b.part[1][0], -b.part[1][1]};
        real_mma<NATIVE>(c.part[1], a.part[0], b.part[1]);
        real_mma<NATIVE>(c.part[0], a.part[1], negated);
        real_mma<NATIVE>(c.part[1], a.part[1], b.part[0]);
    }
}

// What one group of a pass needs, in the order in which lanes read it.
template <class T>
struct alignas(16) Packed {
    struct Block {
        Fragment<T, 2> v[BLOCK_TILES][TEAM], minus_u[BLOCK_TILES][TEAM];
    } blocks[POSITIONS<T>];
};

// Task i of a launch is the run first_run + i of the pass first_pass + i.
struct Task {
    int top;         // the pass's first row in group 0
    int first, last; // groups
};

template <class T>
struct Antidiagonal {
    int n, first_pass, first_run;

    __host__ __device__ Task task(int i) const {
        const int top = (first_pass + i) * POSITIONS<T> * B;
        const int first = (first_run + i) * RUN;
        const int groups = top < n ? ceil_div(n - top, TILE) : 0;
        return {top, first, (groups < first + RUN ? groups : first + RUN) - 1};
    }
};

// Within a tile, accumulator column c stands for row c / 2 + 4 (c mod 2): then an accumulator is a
// valid left operand, and a lane's loads from X fill whole sectors.
//
// A team for each block. Lane (j, t) = (lane / 4, lane % 4) holds rows t, t + 4, ... of column j.
template <class T>
__global__ void __launch_bounds__(PACK_THREADS)
    pack_kernel(Antidiagonal<T> tasks, Matrix<T> a, Packed<T> *packed) {
    constexpr int HELD = 2 * BLOCK_TILES;
    const Task task = tasks.task(block_y());
    const int index = (block_x() * PACK_THREADS + thread()) / TEAM;
    const int group = index / POSITIONS<T>, position = index % POSITIONS<T>;
    const int lane = thread() % TEAM, j = lane / 4, t = lane % 4;
    const int sweep = (task.first + group) * TILE - 1 + j;
    const int start = task.top + position * B; // in the sweep's column of a

    Wide<T> v[HELD], u[HELD];
#pragma unroll
    for (int e = 0; e < HELD; e++) {
        const int i = t + 4 * e - j;
        const bool exists = sweep >= 0 && i >= 0 && i < B && sweep + 1 + start + i < a.rows;
        u[e] = v[e] = convert<Wide<T>>(exists ? a(start + i, a.rows - 1 - sweep) : T{});
    }
    // uⱼ = vⱼ − Σ over l < j of uₗ (vₗᴴ vⱼ)
    for (int l = 0; l < TILE - 1; l++) {
        Wide<T> product{};
#pragma unroll
        for (int e = 0; e < HELD; e++) {
            add_product(product, conj(shuffle(v[e], 4 * l + t)), v[e]);
        }
        product = lane_sum<4>(j > l ? -product : Wide<T>{});
#pragma unroll
        for (int e = 0; e < HELD; e++) {
            add_product(u[e], shuffle(u[e], 4 * l + t), product);
        }
    }
    auto &block = packed[block_y() * RUN + group].blocks[position];
#pragma unroll
    for (int e = 0; e < HELD; e++) {
        block.v[e / 2][lane].set(e % 2, conj(v[e]));
        block.minus_u[e / 2][4 * (2 * t + e % 2) + j / 2].set(j % 2, -u[e]);
    }
}

template <class T>
EGP_INLINE Fragment<T, 4> as_left_operand(const Fragment<T, 4> &c) {
    Fragment<T, 4> a;
#pragma unroll
    for (int p = 0; p <= IS_COMPLEX<T>; p++) {
        a.part[p][0] = c.part[p][0];
        a.part[p][1] = c.part[p][2];
        a.part[p][2] = c.part[p][1];
        a.part[p][3] = c.part[p][3];
    }
    return a;
}

// Works on Xᵀ: Wᵀ = Xᵀ conj(V), and Xᵀ −= Wᵀ Uᵀ.
template <class T, bool NATIVE>
__global__ void __launch_bounds__(THREADS, 2)
    apply_kernel(Antidiagonal<T> tasks, const Packed<T> *packed, Matrix<T> x) {
    constexpr int WINDOW = POSITIONS<T> * B / TILE + 1;
    __shared__ Packed<T> staged[2];
    const Task task = tasks.task(block_y());
    const int lane = thread() % TEAM;
    const int vector = (block_x() * THREADS + thread()) / TEAM * VECTORS + lane / 4;
    T *const own = x.data + task.top + lane % 4 + vector * x.ld;
    const int rows_left = x.rows - task.top - lane % 4;

    const auto for_tile = [&](int tile, auto visit) {
#pragma unroll
        for (int e = 0; e < 4; e++) {
            const int i = tile * TILE + e % 2 * 4;
            if (i < rows_left && vector + e / 2 * 8 < x.cols) {
                visit(e, own[i + e / 2 * 8 * x.ld]);
            }
        }
    };
    const auto load = [&](int tile) {
        Fragment<T, 4> fragment{};
        for_tile(tile, [&](int e, const T &entry) { fragment.set(e, entry); });
        return fragment;
    };
    const auto store = [&](int tile, const Fragment<T, 4> &fragment) {
        for_tile(tile, [&](int e, T &entry) { entry = fragment.get(e); });
    };
    const auto stage = [&](int group) {
        constexpr int PIECES = sizeof(Packed<T>) / sizeof(double2);
        const auto *from =
            reinterpret_cast<const double2 *>(&packed[block_y() * RUN + group - task.first]);
        auto *to = reinterpret_cast<double2 *>(&staged[group % 2]);
#pragma unroll
        for (int i = 0; i < PIECES; i += THREADS) {
            if (i + thread() < PIECES && NATIVE) {
                start_lds_copy(to + i + thread(), from + i + thread());
            } else if (i + thread() < PIECES) {
                to[i + thread()] = from[i + thread()];
            }
        }
    };

    stage(task.last);
    Fragment<T, 4> window[WINDOW];
#pragma unroll
    for (int q = 0; q < WINDOW; q++) {
        window[q] = load(task.last + q);
    }
#pragma unroll 1
    for (int group = task.last; group >= task.first; group--) {
        finish_lds_copies();
        __syncthreads();
        Fragment<T, 4> entering{};
        if (group > task.first) {
            stage(group - 1);
            entering = load(group - 1);
        }
#pragma unroll
        for (int position = 0; position < POSITIONS<T>; position++) {
            const auto &block = staged[group % 2].blocks[position];
            Fragment<T, 4> *rows = window + position * B / TILE;
            Fragment<T, 4> w{};
            // The first tile, which the position before has just updated, comes last.
#pragma unroll
            for (int q = BLOCK_TILES - 1; q >= 0; q--) {
                mma<NATIVE>(w, as_left_operand(rows[q]), block.v[q][lane]);
            }
            w = as_left_operand(w);
#pragma unroll
            for (int q = BLOCK_TILES - 1; q >= 0; q--) {
                mma<NATIVE>(rows[q], w, block.minus_u[q][lane]);
            }
        }
        store(group + WINDOW - 1, window[WINDOW - 1]);
#pragma unroll
        for (int q = WINDOW - 1; q > 0; q--) {
            window[q] = window[q - 1];
        }
        window[0] = entering;
    }
#pragma unroll
    for (int q = 1; q < WINDOW; q++) {
        store(task.first + q - 1, window[q]);
    }
}

// Calls visit(antidiagonal, number of its tasks), in order.
template <class T, class Visit>
void for_each_antidiagonal(int n, Visit visit) {
    const int runs = ceil_div(n, RUN * TILE);
    const int passes = ceil_div(n, POSITIONS<T> * B);
    for (int time = 0; time < runs + passes - 1; time++) {
        const int first_pass = std::max(0, time - (runs - 1));
        const Antidiagonal<T> tasks = {n, first_pass, runs - 1 - time + first_pass};
        int count = 0;
        while (tasks.task(count).first <= tasks.task(count).last) {
            count++;
        }
        visit(tasks, count);
    }
}

// Run r of pass p exists if r RUN TILE + p POSITIONS B < n.
template <class T>
int64_t packed_bytes(int64_t n) {
    constexpr int ROWS = RUN * TILE + POSITIONS<T> * B;
    return ceil_div(n, ROWS) * RUN * int64_t{sizeof(Packed<T>)};
}

} // namespace

int64_t chase_back_scratch(egp_type type, int64_t n) {
    return egp_is_complex(type) ? packed_bytes<Complex<double>>(n) : packed_bytes<double>(n);
}

egp_status chase_back(egp_context *ctx, egp_view a, egp_view x) {
    return with_type(ctx, x.type, [&](auto zero) {
        using T = decltype(zero);
        auto *packed = static_cast<Packed<T> *>(
            egp_scratch(ctx, EGP_F64, packed_bytes<T>(a.rows) / sizeof(double), 1).data);
        const auto apply = state_of(ctx).matrix_unit ? apply_kernel<T, MAY_HAVE_MATRIX_UNIT>
                                                     : apply_kernel<T, false>;
        for_each_antidiagonal<T>(static_cast<int>(a.rows), [&](Antidiagonal<T> tasks, int count) {
            launch(ctx, pack_kernel<T>, grid_of(RUN * POSITIONS<T> * TEAM / PACK_THREADS, count),
                   PACK_THREADS, tasks, a, packed);
            launch(ctx, apply, grid_of(ceil_div(x.cols, BLOCK_VECTORS), count), THREADS, tasks,
                   packed, x);
        });
    });
}

} // namespace gpu
