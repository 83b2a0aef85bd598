// One small pencil, whole, in one block: the solver's steps would each take longer to launch.
#include "jacobi.h"

namespace gpu {
namespace {

constexpr int MOST = LARGEST;
constexpr int TEAMS = VISITORS<MOST> / TEAM;
constexpr int HELD = MOST / TEAMS; // columns for each team, whose lanes are the rows
static_assert(MOST == TEAM);

template <class T>
using Lds = Square<T, MOST>;

// Written whatever happens.
struct Report {
    double condition;
    int first, count;
    int solved;
};

template <class T>
struct Job {
    Matrix<T> a, b, l, x; // an absent one has no rows
    Matrix<Real<T>> w;
    egp_eig_options options;
    double most_condition;
    Report *report;
};

// M(i, j) = entry(i, j), which may read all of M.
template <class T, class Entry>
EGP_INLINE void assign(Lds<T> &m, Entry entry) {
    T held[HELD] = {};
    for_each_entry<MOST>([&](int i, int j) { held[j / TEAMS] = entry(i, j); });
    __syncthreads();
    for_each_entry<MOST>([&](int i, int j) { m[j][i] = held[j / TEAMS]; });
    __syncthreads();
}

// Σ λ² / Σ λ of a definite matrix, which is below its largest λ by less than √n.
template <class T>
EGP_INLINE double nearly_largest(const Lds<T> &m) {
    return sum_of_entries<MOST>([&](int i, int j) { return abs2(convert<Wide<T>>(m[j][i])); }) /
           sum_of_entries<MOST>([&](int i, int j) { return i == j ? real(m[j][j]) : 0; });
}

template <class T>
class Solver {
  public:
    EGP_INLINE Solver(const Job<T> &job, Lds<T> *squares)
        : job(job), n(max(job.a.rows, job.b.rows)), c(squares[0]), l(squares[1]), v(squares[2]) {}

    EGP_INLINE bool run(Report &report) {
        if (job.b.rows > 0) {
            report.condition = factor();
        } else if (job.l.rows > 0) {
            assign(l, [&](int i, int j) { return j <= i && i < n ? job.l(i, j) : T{}; });
        }
        if (!(report.condition <= job.most_condition)) {
            return false;
        }
        if (job.a.rows > 0) {
            return find_pairs(report);
        }
        for_each_entry<MOST>([&](int i, int j) {
            if (j <= i && i < n) {
                job.l(i, j) = l[j][i];
            }
        });
        return true;
    }

  private:
    // M = op(L)⁻¹ M or op(L) M
    EGP_INLINE void apply(bool solve, egp_trans trans, Lds<T> &m) const {
        const int i = thread() % TEAM, team = thread() / TEAM;
        if (team < TEAMS) {
            const Real<T> scale = solve && i < n ? 1 / real(l[i][i]) : 1;
            T x[HELD], products[HELD] = {};
#pragma unroll
            for (int h = 0; h < HELD; h++) {
                x[h] = m[team + h * TEAMS][i];
            }
            for (int step = 0; step < n; step++) {
                const int k = trans == EGP_PLAIN ? step : n - 1 - step;
                const T entry = trans == EGP_PLAIN ? l[k][i] : conj(l[i][k]);
#pragma unroll
                for (int h = 0; h < HELD; h++) {
                    const T known = shuffle(scale * x[h], k);
                    if (!solve) {
                        add_product(products[h], entry, known);
                    } else if (i != k) {
                        add_product(x[h], -entry, known);
                    }
                }
            }
#pragma unroll
            for (int h = 0; h < HELD; h++) {
                m[team + h * TEAMS][i] = solve ? scale * x[h] : products[h];
            }
        }
        __syncthreads();
    }

    // B = L Lᴴ. Returns an estimate of its condition, which is not finite if B is indefinite or
    // needs scaling.
    EGP_INLINE double factor() const {
        constexpr double MODERATE = sizeof(Real<T>) == 4 ? 0x1p+30 : 0x1p+250;
        load<T, MOST>(job.options.triangle, job.b, l);
        const double largest = nearly_largest(l);
        // Columns stay unscaled until the end.
        for (int k = 0; k + 1 < n; k++) {
            const Real<T> inverse = 1 / real(l[k][k]);
            for_each_entry<MOST>([&](int i, int j) {
                if (k < j && j <= i) {
                    add_product(l[j][i], l[k][i], -inverse * conj(l[k][j]));
                }
            });
            __syncthreads();
        }
        assign(l, [&](int i, int j) {
            const Real<T> root = sqrt(real(l[j][j]));
            return j > i || i >= n ? T{} : i == j ? make<T>(root) : 1 / root * l[j][i];
        });
        assign(c, [&](int i, int j) { return make<T>(i == j && i < n); });
        apply(true, EGP_PLAIN, c);
        apply(true, EGP_ADJOINT, c);
        const double condition = largest * nearly_largest(c);
        return 1 / MODERATE < largest && largest < MODERATE ? condition : INFINITY;
    }

    // As in core/dense/standard_form.c: two triangular operations, and then the symmetric part.
    EGP_INLINE void to_standard_form() const {
        const bool solve = job.options.problem == EGP_AX_LBX;
        apply(solve, solve ? EGP_PLAIN : EGP_ADJOINT, c);
        assign(c, [&](int i, int j) { return conj(c[i][j]); });
        apply(solve, solve ? EGP_PLAIN : EGP_ADJOINT, c);
        assign(c, [&](int i, int j) { return Real<T>{0.5} * (c[j][i] + conj(c[i][j])); });
    }

    template <class Test>
    EGP_INLINE int count_values(Test test) const {
        return lane_sum<TEAM>(int{thread() % TEAM < n && test(thread() % TEAM)});
    }

    EGP_INLINE bool find_pairs(Report &report) const {
        __shared__ int ranks[MOST];
        const egp_eig_options &options = job.options;
        const bool generalized = job.b.rows > 0 || job.l.rows > 0;
        load<T, MOST>(options.triangle, job.a, c);
        int exponent = normalize<T, MOST>(c);
        if (generalized) {
            to_standard_form();
            exponent += normalize<T, MOST>(c);
        }
        if (!diagonalize<T, MOST>(n, c, v, ranks)) {
            return false;
        }

        const auto value = [&](int j) {
            return static_cast<Real<T>>(ldexp(double{real(c[j][j])}, exponent));
        };
        int first = 0, end = n;
        if (options.range == EGP_INDEX) {
            first = static_cast<int>(options.first);
            end = static_cast<int>(options.last) + 1;
        } else if (options.range == EGP_INTERVAL) {
            first = count_values([&](int j) { return value(j) <= options.low; });
            end = count_values([&](int j) { return value(j) <= options.high; });
        }
        report.first = first;
        report.count = end - first;
        if (count_values([&](int j) { return fabs(double{value(j)}) <= DBL_MAX; }) < n ||
            end - first > (job.x.rows > 0 ? min(job.w.rows, job.x.cols) : job.w.rows)) {
            return false;
        }

        if (generalized && job.x.rows > 0) {
            const bool solve = options.problem != EGP_BAX_LX;
            apply(solve, solve ? EGP_ADJOINT : EGP_PLAIN, v);
        }
        for_each_entry<MOST>([&](int i, int j) {
            const bool wanted = j < n && first <= ranks[j] && ranks[j] < end;
            if (wanted && i < job.x.rows) {
                job.x(i, ranks[j] - first) = v[j][i];
            }
            if (wanted && i == 0) {
                job.w[ranks[j] - first] = value(j);
            }
        });
        return true;
    }

    const Job<T> &job;
    const int n;
    Lds<T> &c, &l, &v;
};

template <class T>
__global__ void __launch_bounds__(THREADS<MOST>) small_pencil_kernel(const Job<T> job) {
    EGP_DYNAMIC_LDS(double2, lds)
    Report report{1, 0, 0, 0};
    report.solved = Solver<T>(job, reinterpret_cast<Lds<T> *>(lds)).run(report);
    if (thread() == 0) {
        *job.report = report;
    }
}

} // namespace

void solve_small(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results) {
    const egp_view leading = job->a.batch ? job->a : job->b;
    if (leading.rows > MOST) {
        return;
    }
    Report report{};
    const egp_view there = egp_scratch(ctx, EGP_F64, sizeof report / sizeof(double), 1);
    with_type(ctx, leading.type, [&](auto zero) {
        using T = decltype(zero);
        constexpr size_t LDS_BYTES = 3 * sizeof(Lds<T>);
        allow_lds(ctx, small_pencil_kernel<T>, LDS_BYTES);
        launch_with_lds(ctx, small_pencil_kernel<T>, grid_of(1), THREADS<MOST>, LDS_BYTES,
                        Job<T>{Matrix<T>(job->a), Matrix<T>(job->b), Matrix<T>(job->l),
                               Matrix<T>(job->x), Matrix<Real<T>>(job->w), *job->options,
                               job->most_condition, static_cast<Report *>(there.data)});
    });
    transfer(ctx, there, egp_host_matrix(EGP_F64, there.rows, 1, &report, there.rows), true);
    if (egp_call_status(ctx) == EGP_OK && report.solved) {
        results->status = EGP_OK;
        results->first = report.first;
        results->count = report.count;
        results->rank = leading.rows;
        results->condition = std::max(report.condition, 1.0);
    }
}

} // namespace gpu
