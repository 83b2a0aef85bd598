// Householder QR of a tall panel, held in registers, in one launch with one exchange a column.
//
// The inner products of column j's tail with every column give all that a step needs: the norm,
// vᴴ P for the columns to come, and Vᴴ v for those that are done, from which U follows at the end.
#include "mailbox.h"
#include "partial_sums.h"
#include "reflector.h"

namespace gpu {
namespace {

constexpr int B = EGP_BANDWIDTH;
constexpr int THREADS = 256; // and rows, for each block
constexpr int TEAMS = THREADS / TEAM;
// A team's lanes form an 8 × 4 grid over its 32 rows, and own every 8th row and 4th column.
constexpr int DOWN = 8, ACROSS = 4;
constexpr int ROWS = TEAM / DOWN, COLS = B / ACROSS;
static_assert(B == TEAM && COLS == DOWN);

template <class T>
struct PanelJob {
    Matrix<T> p, r, u;
    Mailbox<T> mailbox; // for even and odd steps: row j of P, then each block's inner products
};

template <class T>
class Factorization {
  public:
    EGP_INLINE explicit Factorization(const PanelJob<T> &job) : job(job) {}

    EGP_INLINE void run() {
        __shared__ T gram[B][B + 1]; // [j][l] = vₗᴴ vⱼ for l < j, else 0
        for_each([&](int i, int j, T &entry) { entry = i < job.p.rows ? job.p(i, j) : T{}; });
#pragma unroll
        for (int slot = 0; slot < COLS; slot++) {
#pragma unroll 1
            for (int j = slot * ACROSS; j < (slot + 1) * ACROSS; j++) {
                reflect(slot, j, gram[j]);
            }
        }
        for_each([&](int i, int j, T &entry) {
            if (i < j && i < job.p.rows) {
                job.r(i, j) = entry;
                entry = T{};
            }
            if (i < job.p.rows) {
                job.p(i, j) = entry;
            }
        });

        // uⱼ = vⱼ − Σ over l < j of uₗ (vₗᴴ vⱼ)
        __syncthreads();
#pragma unroll
        for (int slot = 0; slot < COLS; slot++) {
#pragma unroll 1
            for (int l = slot * ACROSS; l < (slot + 1) * ACROSS; l++) {
                T u[ROWS];
                read_column(slot, l, u);
                subtract(slot, u, [&](int j) { return gram[j][l]; });
            }
        }
        for_each([&](int i, int j, T &entry) {
            if (i < job.p.rows) {
                job.u(i, j) = entry;
            }
        });
    }

  private:
    EGP_INLINE static int lane() { return thread() % TEAM; }
    EGP_INLINE static int row(int r) {
        return block_x() * THREADS + thread() / TEAM * TEAM + lane() % DOWN + r * DOWN;
    }
    EGP_INLINE static int col(int c) { return lane() / DOWN + c * ACROSS; }

    template <class Visit>
    EGP_INLINE void for_each(Visit visit) {
#pragma unroll
        for (int k = 0; k < ROWS * COLS; k++) {
            visit(row(k % ROWS), col(k / ROWS), held[k / ROWS][k % ROWS]);
        }
    }

    // This thread's rows of column j, which is in `slot` of another lane.
    EGP_INLINE void read_column(int slot, int j, T (&x)[ROWS]) const {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            x[r] = shuffle(held[slot][r], j % ACROSS * DOWN + lane() % DOWN);
        }
    }

    // Column j −= x factor(j), from `slot` on.
    template <class Factor>
    EGP_INLINE void subtract(int slot, const T (&x)[ROWS], Factor factor) {
#pragma unroll
        for (int c = slot; c < COLS; c++) {
            const T negated = -factor(col(c));
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                add_product(held[c][r], x[r], negated);
            }
        }
    }

    // xᴴ P over the team's rows, for column col(lane % DOWN). Each exchange halves a lane's share.
    EGP_INLINE T team_products(const T (&x)[ROWS]) const {
        T sums[COLS] = {};
#pragma unroll
        for (int k = 0; k < ROWS * COLS; k++) {
            add_product(sums[k % COLS], conj(x[k / COLS]), held[k % COLS][k / COLS]);
        }
#pragma unroll
        for (int half = COLS / 2; half > 0; half /= 2) {
            const bool upper = lane() & half;
#pragma unroll
            for (int c = 0; c < COLS / 2; c++) {
                if (c < half) {
                    const T low = sums[c], high = sums[c + half];
                    sums[c] = (upper ? high : low) + shuffle_xor(upper ? low : high, half);
                }
            }
        }
        return sums[0];
    }

    // Completes `sums` and `pivot_row` across blocks, and returns where the sums now are.
    EGP_INLINE const T *exchange(int j, const T *sums, T *pivot_row) const {
        constexpr int AT_ONCE = 4;
        __shared__ T gathered[TEAMS][B];
        const int blocks = static_cast<int>(gridDim.x);
        const int team = thread() / TEAM;
        const int first_slot = j % 2 * (blocks + 1) * B + lane();
        if (team == 0) {
            job.mailbox.send(first_slot + (block_x() + 1) * B,
                             strided_sum(sums + lane(), B, 0, 1, TEAMS), j + 1);
        } else if (team == 1 && block_x() == 0) {
            job.mailbox.send(first_slot, pivot_row[lane()], j + 1);
        }
        // Block 0 has the row already. Elsewhere the last team waits for it beside its sums.
        const bool needs_row = team == TEAMS - 1 && block_x() > 0;
        T sum{};
        for (int first = 0; first < blocks; first += AT_ONCE * TEAMS) {
            T mail[AT_ONCE + 1];
            job.mailbox.receive(mail, j + 1, [&](int k) {
                const int sender = first + k * TEAMS + team;
                return k == AT_ONCE      ? (needs_row && first == 0 ? first_slot : -1)
                       : sender < blocks ? first_slot + (sender + 1) * B
                                         : -1;
            });
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) {
                sum += mail[k];
            }
            if (needs_row && first == 0) {
                pivot_row[lane()] = mail[AT_ONCE];
            }
        }
        gathered[team][lane()] = sum;
        __syncthreads();
        return gathered[0];
    }

    EGP_INLINE void reflect(int slot, int j, T *gram_row) {
        __shared__ T team_sums[2][TEAMS][B], pivot_rows[2][B];
        T *pivot_row = pivot_rows[j % 2];
        T x[ROWS];
        read_column(slot, j, x);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            x[r] = row(r) > j ? x[r] : T{};
        }
        team_sums[j % 2][thread() / TEAM][col(lane() % DOWN)] = team_products(x);
        const int pivot = slot * ACROSS / DOWN; // row j is this one of some thread's
        if (row(pivot) == j) {
#pragma unroll
            for (int c = 0; c < COLS; c++) {
                pivot_row[col(c)] = held[c][pivot];
            }
        }
        __syncthreads();
        const T *sums = team_sums[j % 2][0];
        if (gridDim.x > 1) {
            sums = exchange(j, sums, pivot_row);
        }

        // Lane l has vᴴ P(:, l).
        const T tail_product = strided_sum(sums + lane(), B, 0, 1, TEAMS);
        const Reflector<T> h = make_reflector(pivot_row[j], shuffle(real(tail_product), j));
        const T product = h.scale * tail_product + conj(h.head) * pivot_row[lane()];
        if (thread() < TEAM) {
            gram_row[lane()] = lane() < j ? conj(product) : T{};
            if (lane() == j && block_x() == 0 && j < job.p.rows) {
                job.r(j, j) = h.beta;
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            x[r] = row(r) == j ? h.head : h.scale * x[r];
            if (col(slot) == j && row(r) >= j) {
                held[slot][r] = x[r];
            }
        }
        const T ahead = lane() > j ? product : T{};
        subtract(slot, x, [&](int l) { return shuffle(ahead, l); });
    }

    const PanelJob<T> &job;
    T held[COLS][ROWS];
};

template <class T>
__global__ void __launch_bounds__(THREADS) band_panel_kernel(PanelJob<T> job) {
    Factorization<T>(job).run();
}

int64_t mailbox_slots(int64_t rows) {
    return 2 * (ceil_div(rows, THREADS) + 1) * B;
}

} // namespace

int64_t band_panel_scratch(egp_type type, int64_t n) {
    return mailbox_bytes(type, mailbox_slots(n));
}

egp_status band_panel(egp_context *ctx, egp_view p, egp_view r, egp_view u) {
    return with_type_or_decline(ctx, p.type, [&](auto zero) {
        using T = decltype(zero);
        const int64_t blocks = ceil_div(p.rows, THREADS);
        if (blocks > resident_blocks(ctx, band_panel_kernel<T>, THREADS, 0)) {
            return false;
        }
        const PanelJob<T> job = {Matrix<T>(p), Matrix<T>(r), Matrix<T>(u),
                                 blocks == 1 ? Mailbox<T>{}
                                             : Mailbox<T>(ctx, mailbox_slots(p.rows))};
        return launch_together(ctx, band_panel_kernel<T>, blocks, THREADS, 0, job);
    });
}

} // namespace gpu
