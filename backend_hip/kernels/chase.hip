// Bulge chasing with the tiles standing still and the reflectors moving.
//
// In sweep s, position k holds the diagonal tile D on rows s + 1 + k b ..., and the tile E below
// it. It takes a reflector from the position above, applies it, and sends down the one that clears
// E's first column. Then its window moves down one row: the first column leaves for the position
// above, and one arrives from below. Row i lives at index (i − 1) mod b, so nothing else moves.
#include "mailbox.h"
#include "reflector.h"

namespace gpu {
namespace {

constexpr int B = EGP_BANDWIDTH;
constexpr int SHARERS = 4; // threads for each row
constexpr int THREADS = B * SHARERS;
constexpr int SLOTS =
    2 * B + 1; // a position's mail: the reflector for it, and its column and corner
static_assert(B == TEAM);

template <class T>
struct Tiles {
    T d[B][B + SHARERS], e[B][B + SHARERS]; // [row][column]
};

template <class T>
struct Chase {
    Matrix<T> a, r, sub;
    Mailbox<T> mailbox;
    Tiles<T> *parked; // every position's tiles, when blocks serve several
};

template <class T>
EGP_INLINE T band_entry(const Chase<T> &job, int i, int j) {
    const int low = max(i, j), high = min(i, j);
    if (low >= job.a.rows || low - high > B) {
        return T{};
    }
    const int below_block = low - (high / B + 1) * B;
    const T entry = below_block < 0 ? job.a(low, high) : job.r(below_block, high);
    return i == j ? drop_imag(entry) : conj_if(i < j, entry);
}

// A team turns x, whose first entry is in lane `head`, into its reflector.
template <class T>
EGP_INLINE T reflect_lanes(T &x, int head) {
    const bool is_head = thread() % TEAM == head;
    const T x0 = shuffle(x, head);
    const Reflector<T> h = make_reflector(x0, lane_sum<TEAM>(is_head ? 0 : abs2(x)));
    x = is_head ? h.head : h.scale * x;
    return h.beta;
}

// Position k in sweep s. The first and second half of the block have different roles, and are whole
// wavefronts at either width.
template <class T>
class Step {
  public:
    EGP_INLINE Step(const Chase<T> &job, Tiles<T> &tiles, int s, int k)
        : job(job), d(tiles.d), e(tiles.e), s(s), k(k), head(s % B), top(s + 1 + k * B) {}

    EGP_INLINE void run() {
        __shared__ T v[B], ev[B], dv[B], z[B], w[B], z_ev;
        if (s == 0) {
            for (int j = share(); j < B; j += SHARERS) {
                d[row()][j] = band_entry(job, top + row(), top + j);
                e[row()][j] = band_entry(job, top + B + row(), top + j);
            }
        }
        if (thread() < THREADS / 2) {
            const T entry = take_reflector();
            if (thread() < B) {
                v[lane()] = entry;
            }
        } else if (s > 0) {
            move_window();
        }
        __syncthreads();

        T e_sum{}, d_sum{};
#pragma unroll
        for (int q = 0; q < B / SHARERS; q++) {
            const int j = share() + q * SHARERS;
            add_product(e_sum, e[row()][j], v[j]);
            add_product(d_sum, d[row()][j], v[j]);
        }
        e_sum = lane_sum<SHARERS>(e_sum);
        d_sum = lane_sum<SHARERS>(d_sum);
        if (share() == 0) {
            ev[row()] = e_sum;
            dv[row()] = d_sum;
        }
        __syncthreads();

        // What the neighbours wait for goes out before the tiles are updated.
        if (thread() < THREADS / 2) {
            send_reflector(v, ev, z, z_ev);
        } else {
            send_column(v, dv, w);
        }
        __syncthreads();

        // E = (I − z zᴴ)(E − E v vᴴ) by columns, and D −= v wᴴ + w vᴴ by rows
        T column[B / SHARERS], z_e{};
#pragma unroll
        for (int q = 0; q < B / SHARERS; q++) {
            column[q] = e[share() + q * SHARERS][row()];
            add_product(z_e, conj(z[share() + q * SHARERS]), column[q]);
        }
        const T v_row = v[row()], w_row = w[row()];
        z_e = lane_sum<SHARERS>(z_e) - z_ev * conj(v_row);
#pragma unroll
        for (int q = 0; q < B / SHARERS; q++) {
            const int i = share() + q * SHARERS;
            e[i][row()] = column[q] - ev[i] * conj(v_row) - z[i] * z_e;
            d[row()][i] -= v_row * conj(w[i]) + w_row * conj(v[i]);
        }
        __syncthreads();
    }

  private:
    EGP_INLINE static int lane() { return thread() % TEAM; }
    EGP_INLINE static int row() { return thread() / SHARERS; }
    EGP_INLINE static int share() { return thread() % SHARERS; }
    EGP_INLINE static bool leads() { return thread() / TEAM % 2 == 0; } // in its half
    EGP_INLINE static int reflector_slot(int position) { return position * SLOTS + lane(); }
    EGP_INLINE static int column_slot(int position, int i) { return position * SLOTS + B + i; }

    // The first position makes its own, from the column that left it in the last sweep.
    EGP_INLINE T take_reflector() const {
        if (k > 0) {
            return job.mailbox.receive(leads() ? reflector_slot(k) : -1, s + 1);
        }
        T x = s > 0 ? job.mailbox.receive(leads() ? column_slot(0, lane()) : -1, s)
                    : band_entry(job, 1 + lane(), 0);
        const T beta = reflect_lanes(x, head);
        if (thread() == 0) {
            job.sub[s] = beta;
        }
        return x;
    }

    // E's first row becomes D's last, and the position below supplies the new column and corner.
    EGP_INLINE void move_window() const {
        const int freed = (s + B - 1) % B;
        const bool had_neighbour = top - 1 + B < job.a.rows;
        if (leads() && lane() != freed) {
            const T moved = e[freed][lane()];
            d[freed][lane()] = moved;
            d[lane()][freed] = conj(moved);
            e[freed][lane()] = T{};
        }
        if (leads() || lane() == 0) {
            const int slot = column_slot(k + 1, leads() ? lane() : B);
            (leads() ? e[lane()][freed] : d[freed][freed]) =
                job.mailbox.receive(had_neighbour ? slot : -1, s);
        }
    }

    EGP_INLINE void send_reflector(const T *v, const T *ev, T *z, T &z_ev) const {
        T x = e[lane()][head] - ev[lane()] * conj(v[head]);
        const T beta = reflect_lanes(x, head);
        if (leads() && top + B < job.a.rows) {
            job.mailbox.send(reflector_slot(k + 1), x, s + 1);
        }
        if (thread() == TEAM) {
            job.mailbox.send(column_slot(k, head), beta, s + 1);
        }
        const T product = lane_sum<TEAM>(conj(x) * ev[lane()]);
        if (leads()) {
            z[lane()] = x;
        }
        if (thread() == 0) {
            z_ev = product;
        }
    }

    EGP_INLINE void send_column(const T *v, const T *dv, T *w) const {
        const int i = lane();
        const Real<T> half = lane_sum<TEAM>(real(conj(v[i]) * dv[i])) / 2;
        const T w_i = dv[i] - half * v[i];
        const T entry = d[i][head] - v[i] * conj(dv[head] - half * v[head]) - w_i * conj(v[head]);
        const int offset = (i + B - head) % B;
        if (!leads()) {
            if (top + offset < job.a.rows) {
                job.a(k * B + offset, job.a.rows - 1 - s) = v[i];
            }
            return;
        }
        job.mailbox.send(column_slot(k, i == head ? B : i), i == head ? drop_imag(entry) : entry,
                         s + 1);
        w[i] = w_i;
        if (k == 0 && i == head) {
            job.a(top, top) = drop_imag(entry);
        }
    }

    const Chase<T> &job;
    T (&d)[B][B + SHARERS];
    T (&e)[B][B + SHARERS];
    const int s, k, head, top;
};

// Step (s, k) waits only for (s, k − 1) and (s − 1, k + 1). Every block takes its steps in the
// order of (s, k), so any number of blocks makes progress.
template <class T, bool PARKED>
__global__ void __launch_bounds__(THREADS) chase_kernel(Chase<T> job) {
    const int n = job.a.rows;
    if (block_x() == 0 && thread() == 0) {
        job.a(0, 0) = drop_imag(job.a(0, 0));
    }
    for (int s = 0; s + 1 + block_x() * B < n; s++) {
        if constexpr (PARKED) {
            for (int k = block_x(); s + 1 + k * B < n; k += static_cast<int>(gridDim.x)) {
                Step<T>(job, job.parked[k], s, k).run();
            }
        } else {
            __shared__ Tiles<T> tiles;
            Step<T>(job, tiles, s, block_x()).run();
        }
    }
}

int64_t position_count(int64_t n) {
    return std::max<int64_t>(ceil_div(n - 1, B), 1);
}

constexpr int64_t TILE_ELEMENTS = sizeof(Tiles<float>) / sizeof(float);

} // namespace

int64_t chase_scratch(egp_type type, int64_t n) {
    return position_count(n) * (mailbox_bytes(type, SLOTS) + TILE_ELEMENTS * egp_type_size(type));
}

egp_status chase(egp_context *ctx, egp_view a, egp_view r, egp_view sub) {
    return with_type(ctx, a.type, [&](auto zero) {
        using T = decltype(zero);
        const int64_t positions = position_count(a.rows);
        Chase<T> job = {Matrix<T>(a), Matrix<T>(r), Matrix<T>(sub),
                        Mailbox<T>(ctx, positions * SLOTS), nullptr};
        if (positions <= resident_blocks(ctx, chase_kernel<T, false>, THREADS, 0) &&
            launch_together(ctx, chase_kernel<T, false>, positions, THREADS, 0, job)) {
            return;
        }
        job.parked =
            static_cast<Tiles<T> *>(egp_scratch(ctx, a.type, TILE_ELEMENTS, positions).data);
        const auto kernel = chase_kernel<T, true>;
        launch_at_most(ctx, kernel, std::min(positions, resident_blocks(ctx, kernel, THREADS, 0)),
                       THREADS, job);
    });
}

} // namespace gpu
