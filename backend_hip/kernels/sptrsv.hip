// A whole triangular solve in one kernel, in which each unknown is its own ready flag.
//
// Wavefronts take the slices in turn, load their entries, and then poll the unknowns that they
// need. A slice lies within one level, so no wavefront waits on its own lanes; all are resident, so
// the earliest unfinished slice always has its unknowns. A small system keeps them in LDS.
#include "together.h"

#include "scalar/sums.h"

#include <cstring>

namespace gpu {
namespace {

constexpr int GRID_THREADS = 256;
constexpr int ON_CHIP_THREADS = 512;
constexpr int IN_FLIGHT = 4;

template <class T>
using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// All bits set, a NaN, is "not yet". A result that looks like it is stored as another NaN.
template <class T>
constexpr Word<T> NOT_YET = ~Word<T>{};

// Its upper half is enough to tell.
template <class W>
EGP_INLINE bool is_pending(W word) {
    return static_cast<uint32_t>(word >> (8 * sizeof(W) - 32)) == ~0U;
}

template <class To, class From>
EGP_INLINE To with_bits_of(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T, class Value>
struct Job {
    const egp_slice *slices;
    int count;
    bool backward, divides_b;
    const int *columns, *source, *target;
    const Value *values;
    const T *diagonal;
    Matrix<T> b, x; // x.data is NULL if `unknowns` is x
    Matrix<Word<T>> unknowns;

    EGP_INLINE egp_slice slice(int64_t turn) const {
        return turn < count ? slices[backward ? count - 1 - turn : turn] : egp_slice{};
    }
};

// A lane's next few entries.
template <class T>
struct Entries {
    int columns[IN_FLIGHT];
    T values[IN_FLIGHT];

    template <class Value>
    EGP_INLINE Entries(const Job<T, Value> &job, egp_lane lane, int step) {
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const bool inside = step + i < lane.steps;
            const int entry = inside ? lane.first + (step + i) * lane.stride : 0;
            columns[i] = inside ? load_once(&job.columns[entry]) : 0;
            values[i] = inside ? load_once(&job.values[entry]) : 0;
        }
    }

    // The wavefront leaves together. Lanes that left one by one would each run what follows alone.
    EGP_INLINE T wait_and_sum(const Word<T> *unknowns) const {
        Word<T> seen[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            seen[i] = values[i] == 0 ? 0 : NOT_YET<T>;
        }
        for (;;) {
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                if (is_pending(seen[i])) {
                    seen[i] = load_word(&unknowns[columns[i]]);
                }
            }
            bool waiting = false;
#pragma unroll
            for (const Word<T> word : seen) {
                waiting |= is_pending(word);
            }
            if (!lane_vote(waiting)) {
                break;
            }
            pause_polling();
        }
        T sums[2] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            sums[i % 2] += values[i] * with_bits_of<T>(seen[i]);
        }
        return sums[0] + sums[1];
    }
};

// All that can be is done before waiting: y = (given − sum) · inverse · lift.
template <class T, class Value>
EGP_INLINE void solve_slice(const Job<T, Value> &job, egp_slice slice, int j, Word<T> *unknowns) {
    const egp_lane lane = egp_lane_of(slice, thread() % WAVE);
    const int p = lane.place;
    const int source = job.source ? job.source[p] : p;
    const int target = job.target ? job.target[p] : p;
    const T diagonal = job.diagonal ? job.diagonal[p] : 1;
    Entries<T> entries(job, lane, 0);
    T given = job.b(source, j);
    T lift = fabs(diagonal) < T(0x1p-100) ? T(0x1p+64) : 1; // keeps the inverse finite
    T inverse = 1 / (lift * diagonal);
    if (job.divides_b) {
        given = given * inverse * lift;
        inverse = lift = 1;
    }
    T sum = 0;
    for (int step = IN_FLIGHT; step < slice.steps; step += IN_FLIGHT) {
        const Entries<T> next(job, lane, step);
        sum += entries.wait_and_sum(unknowns);
        entries = next;
    }
    sum = join_lanes(sum + entries.wait_and_sum(unknowns), lane.spread);
    const T y = (given - sum) * inverse * lift;
    const auto word = with_bits_of<Word<T>>(y);
    if (lane.leads) {
        store_word(&unknowns[p], is_pending(word) ? word >> 1 : word);
    }
    if (lane.leads && job.x.data && target >= 0) {
        job.x(target, j) = y;
    }
}

// Neighbouring wavefronts take one slice for several columns.
template <class T, class Value>
__global__ void __launch_bounds__(GRID_THREADS, 4) grid_kernel(const Job<T, Value> job) {
    const int wave = (block_x() * GRID_THREADS + thread()) / WAVE;
    const int waves = static_cast<int>(gridDim.x) * (GRID_THREADS / WAVE);
    const int abreast = min(job.b.cols, waves), stride = waves / abreast;
    for (int j = wave % abreast; wave / abreast < stride && j < job.b.cols; j += abreast) {
        egp_slice next = job.slice(wave / abreast);
        for (int turn = wave / abreast; turn < job.count; turn += stride) {
            const egp_slice slice = next;
            next = job.slice(turn + stride);
            solve_slice(job, slice, j, &job.unknowns(0, j));
        }
    }
}

// A block for each column.
template <class T, class Value>
__global__ void __launch_bounds__(ON_CHIP_THREADS) on_chip_kernel(const Job<T, Value> job) {
    constexpr int WAVES = ON_CHIP_THREADS / WAVE;
    EGP_DYNAMIC_LDS(double, lds)
    auto *unknowns = reinterpret_cast<Word<T> *>(lds);
    egp_slice next = job.slice(thread() / WAVE);
    for (int p = thread(); p < job.unknowns.rows; p += ON_CHIP_THREADS) {
        unknowns[p] = NOT_YET<T>;
    }
    __syncthreads();
    for (int turn = thread() / WAVE; turn < job.count; turn += WAVES) {
        const egp_slice slice = next;
        next = job.slice(turn + WAVES);
        solve_slice(job, slice, block_x(), unknowns);
    }
}

template <class T, class Value>
void solve(egp_context *ctx, const egp_hec &t, egp_view b, egp_view x) {
    const State &state = state_of(ctx);
    const egp_sliced &pattern = t.pattern;
    Job<T, Value> job{static_cast<const egp_slice *>(pattern.slices.data),
                      static_cast<int>(pattern.slices.cols),
                      pattern.backward,
                      t.divides_b,
                      Matrix<int>(pattern.columns).data,
                      Matrix<int>(t.source).data,
                      Matrix<int>(t.target).data,
                      Matrix<Value>(t.values).data,
                      Matrix<T>(t.diagonal).data,
                      Matrix<T>(b),
                      Matrix<T>(x),
                      {}};
    job.unknowns.rows = static_cast<int>(pattern.rows);
    const int64_t levels = pattern.groups.rows - 1;
    const size_t lds_bytes = sizeof(T) * pattern.rows;
    if (lds_bytes <= state.lds_bytes &&
        job.count <= tuning::ON_CHIP_SLICES_PER_LEVEL * (levels + tuning::GRID_START_LEVELS)) {
        allow_lds(ctx, on_chip_kernel<T, Value>, state.lds_bytes);
        launch_with_lds(ctx, on_chip_kernel<T, Value>, grid_of(b.cols), ON_CHIP_THREADS, lds_bytes,
                        job);
        return;
    }
    const bool in_x = !job.target && x.data != b.data;
    const egp_view unknowns = in_x ? x : egp_scratch(ctx, x.type, pattern.rows, x.cols);
    job.unknowns = Matrix<Word<T>>(unknowns);
    job.x.data = in_x ? nullptr : job.x.data;
    if (levels == 1) { // nothing waits
        launch(ctx, grid_kernel<T, Value>, wave_grid(ctx, job.count, GRID_THREADS), GRID_THREADS,
               job);
        return;
    }
    set_bytes(ctx, unknowns, 0xff);
    // More wavefronts than a few levels need would only crowd the memory system with their polls.
    const int64_t waves = ceil_div(tuning::SPTRSV_LEVELS_AHEAD * job.count * b.cols, levels) +
                          tuning::SPTRSV_LEAST_WAVES;
    const int64_t blocks =
        std::min<int64_t>(wave_grid(ctx, waves, GRID_THREADS).x,
                          resident_blocks(ctx, grid_kernel<T, Value>, GRID_THREADS, 0));
    launch_at_most(ctx, grid_kernel<T, Value>, blocks, GRID_THREADS, job);
}

} // namespace

egp_status sptrsv(egp_context *ctx, const egp_hec *t, egp_view b, egp_view x) {
    return with_real_type(ctx, b.type, [&](auto zero) {
        using T = decltype(zero);
        t->values.type == EGP_F32 ? solve<T, float>(ctx, *t, b, x) : solve<T, T>(ctx, *t, b, x);
    });
}

} // namespace gpu
