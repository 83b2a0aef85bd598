// The one-stage reduction of a matrix that fits on chip, in one launch with one exchange a column.
//
// Blocks own whole columns, in LDS, so their entries of p = A v need no sum across blocks. They
// trade p and the next column, and each then derives w and the next reflector for itself.
#include "mailbox.h"
#include "reflector.h"

namespace gpu {
namespace {

constexpr int THREADS = 512;
constexpr int WAVES_AT_MOST = THREADS / TEAM;
constexpr int ROWS = 4;    // for each thread
constexpr int VECTORS = 3; // beside the columns in LDS: w, and the last and next reflector
constexpr size_t STATIC_LDS = 1024;

template <class T>
struct Reduction {
    Matrix<T> a, sub;
    Mailbox<T> mailbox; // p and the column, for even and for odd steps
};

template <class T>
class Reducer {
  public:
    EGP_INLINE Reducer(const Reduction<T> &job, T *lds)
        : job(job), n(job.a.rows), blocks(static_cast<int>(gridDim.x)),
          owned(ceil_div(n - block_x(), blocks)), ws(lds), reflectors(lds + n),
          columns(lds + VECTORS * n), local_mail(columns + owned * n) {}

    EGP_INLINE void run() {
        // A block leaves once it has sent its last column; the one with the last of all reports.
        const int last = block_x() + (owned - 1) * blocks;
        const int steps = last == n - 1 ? n : last;
        load();
        for (int k = 0; k < steps; k++) {
            derive_vectors(k, last == n - 1);
            update_columns(k);
        }
    }

  private:
    EGP_INLINE void send(int step, int j, T product, T entry) const {
        if (blocks == 1) {
            local_mail[j] = product;
            local_mail[n + j] = entry;
        } else {
            job.mailbox.send(step % 2 * 2 * n + j, product, step + 1);
            job.mailbox.send((step % 2 * 2 + 1) * n + j, entry, step + 1);
        }
    }

    // mail[2 r] is p, and mail[2 r + 1] the column, in this thread's row r.
    EGP_INLINE void receive(int step, T (&mail)[2 * ROWS]) const {
        const auto slot = [&](int index) {
            const int i = thread() + index / 2 * THREADS;
            return i >= step && i < n ? index % 2 * n + i : -1;
        };
        if (blocks > 1) {
            job.mailbox.receive(mail, step + 1, [&](int index) {
                return slot(index) < 0 ? -1 : slot(index) + step % 2 * 2 * n;
            });
            return;
        }
        __syncthreads();
#pragma unroll
        for (int index = 0; index < 2 * ROWS; index++) {
            mail[index] = slot(index) < 0 ? T{} : local_mail[slot(index)];
        }
    }

    EGP_INLINE void load() {
        for (int c = thread() / WAVE; c < owned; c += THREADS / WAVE) {
            const int j = block_x() + c * blocks;
#pragma unroll 4
            for (int i = thread() % WAVE; i < n; i += WAVE) {
                const T entry = i >= j ? job.a(i, j) : conj(job.a(j, i));
                columns[c * n + i] = i == j ? drop_imag(entry) : entry;
            }
        }
        // Once every block has sent, a may be overwritten.
        __syncthreads();
        for (int c = thread(); c < owned; c += THREADS) {
            send(0, block_x() + c * blocks, T{}, conj(columns[c * n]));
        }
    }

    // Finishes the last reflector's w, applies both to column k, and makes that the next reflector.
    EGP_INLINE void derive_vectors(int k, bool reports) {
        __shared__ Real<T> energies[WAVES_AT_MOST], norms[WAVES_AT_MOST];
        __shared__ T p_top, v_top, x0;
        T mail[2 * ROWS];
        receive(k, mail);
        Real<T> energy = 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            energy += real(conj(v[r]) * mail[2 * r]);
            if (thread() + r * THREADS == k) {
                p_top = mail[2 * r];
                v_top = v[r];
            }
        }
        const Real<T> half = block_sum<THREADS>(energy, energies) / 2;

        const T w_top = conj(p_top - half * v_top);
        Real<T> tail2 = 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = thread() + r * THREADS;
            if (i >= k && i < n) {
                const T w = ws[i] = mail[2 * r] - half * v[r];
                v[r] = mail[2 * r + 1] - v[r] * w_top - w * conj(v_top);
                tail2 += i > k + 1 ? abs2(v[r]) : 0;
                if (i == k && reports) {
                    job.a(k, k) = drop_imag(v[r]);
                }
                if (i == min(k + 1, n - 1)) {
                    x0 = v[r];
                }
            }
        }
        tail2 = block_sum<THREADS>(tail2, norms);

        const Reflector<T> h = make_reflector(x0, tail2);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int i = thread() + r * THREADS;
            v[r] = i <= k ? T{} : i == k + 1 ? h.head : h.scale * v[r];
            if (i > k && i < n) {
                reflectors[k % 2 * n + i] = v[r];
                if (k == 0) {
                    reflectors[n + i] = T{};
                }
                if (reports) {
                    job.a(i, k) = v[r];
                }
            }
        }
        if (reports && thread() == 0) {
            job.sub[k] = h.beta;
        }
        __syncthreads();
    }

    // A −= v wᴴ + w vᴴ for the last reflector, and p = A v for the next, in one pass.
    EGP_INLINE void update_columns(int k) const {
        const T *last = reflectors + (k + 1) % 2 * n;
        const T *next = reflectors + k % 2 * n;
        const int first = (k + blocks - block_x()) / blocks;
        for (int c = first + thread() / WAVE; c < owned; c += THREADS / WAVE) {
            const int j = block_x() + c * blocks;
            const T w_j = -conj(ws[j]), v_j = -conj(last[j]);
            T *column = columns + c * n;
            T product{};
            for (int top = k + 1 + thread() % WAVE; top < n; top += AT_ONCE * WAVE) {
                T entries[AT_ONCE];
#pragma unroll
                for (int u = 0; u < AT_ONCE; u++) {
                    if (const int i = top + u * WAVE; i < n) {
                        entries[u] = column[i];
                        add_product(entries[u], last[i], w_j);
                        add_product(entries[u], ws[i], v_j);
                        add_product(product, conj(entries[u]), next[i]);
                    }
                }
#pragma unroll
                for (int u = 0; u < AT_ONCE; u++) {
                    if (const int i = top + u * WAVE; i < n) {
                        column[i] = entries[u];
                    }
                }
            }
            product = lane_sum<WAVE>(product);
            if (thread() % WAVE == 0) {
                send(k + 1, j, product, conj(column[k + 1]));
            }
        }
    }

    static constexpr int AT_ONCE = 4;
    const Reduction<T> &job;
    const int n, blocks, owned; // this block's columns are block_x() + c blocks, for c < owned
    T *const ws, *const reflectors, *const columns, *const local_mail;
    T v[ROWS] = {};
};

template <class T>
__global__ void __launch_bounds__(THREADS) tridiagonalize_kernel(Reduction<T> job) {
    EGP_DYNAMIC_LDS(double2, lds)
    Reducer<T>(job, reinterpret_cast<T *>(lds)).run();
}

template <class T>
bool reduce_on_chip(egp_context *ctx, egp_view a, egp_view sub) {
    const State &state = state_of(ctx);
    const int64_t n = a.rows;
    const size_t capacity = state.lds_bytes - STATIC_LDS;
    const auto lds_bytes = [&](int64_t blocks) {
        const int64_t mail = blocks == 1 ? 2 : 0;
        return sizeof(T) * static_cast<size_t>(n * (ceil_div(n, blocks) + VECTORS + mail));
    };
    const bool alone = n <= tuning::ONE_BLOCK_ORDER && lds_bytes(1) <= capacity;
    const int64_t most =
        std::min<int64_t>(ceil_div(n, tuning::LEAST_RESIDENT_COLUMNS), state.units);
    const int64_t blocks = alone ? 1 : ceil_div(n, ceil_div(n, most));
    if (n > int64_t{ROWS} * THREADS || lds_bytes(blocks) > capacity) {
        return false;
    }
    const auto kernel = tridiagonalize_kernel<T>;
    check(ctx,
          hipFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                              hipFuncAttributeMaxDynamicSharedMemorySize,
                              static_cast<int>(capacity)),
          "sizing a launch");
    if (blocks > resident_blocks(ctx, kernel, THREADS, lds_bytes(blocks))) {
        return false;
    }
    const Reduction<T> job = {Matrix<T>(a), Matrix<T>(sub),
                              blocks == 1 ? Mailbox<T>{} : Mailbox<T>(ctx, 4 * n)};
    return launch_together(ctx, kernel, blocks, THREADS, lds_bytes(blocks), job);
}

} // namespace

int64_t tridiagonalize_scratch(egp_type type, int64_t n) {
    return mailbox_bytes(type, 4 * n);
}

egp_status tridiagonalize(egp_context *ctx, egp_view a, egp_view sub) {
    return with_type_or_decline(
        ctx, a.type, [&](auto zero) { return reduce_on_chip<decltype(zero)>(ctx, a, sub); });
}

} // namespace gpu
