/* Left-looking Cholesky by panels, and its triangular solves. Both keep EGP_LANES dense columns
 * side by side in f->work, so that an entry of L is read once and multiplies a whole vector. */
#include "factor.h"

#include "scalar/entries.h"

#include <string.h>

/* On x86 the loader picks a copy for the widest vectors. All give the same bits, as ISO C lets GCC
 * contract nothing. With a sanitizer's checks, so many copies would take half a minute to compile.
 */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define KERNEL static
#define UNROLLED
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define KERNEL [[gnu::flatten, gnu::target_clones("avx512f", "avx2", "default")]] static
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define KERNEL [[gnu::flatten]] static
#define UNROLLED _Pragma("GCC unroll 8")
#endif

/* Calls a function with the width as a constant, so that its loops unroll into registers. */
#define WITH_WIDTH(width, function, ...)                                                           \
    ((width) == 8   ? function(8, __VA_ARGS__)                                                     \
     : (width) == 1 ? function(1, __VA_ARGS__)                                                     \
     : (width) == 2 ? function(2, __VA_ARGS__)                                                     \
     : (width) == 3 ? function(3, __VA_ARGS__)                                                     \
     : (width) == 4 ? function(4, __VA_ARGS__)                                                     \
     : (width) == 5 ? function(5, __VA_ARGS__)                                                     \
     : (width) == 6 ? function(6, __VA_ARGS__)                                                     \
                    : function(7, __VA_ARGS__))

/* Not a vector type, which GCC moves through memory wherever it is wider than a register. */
typedef double lanes[EGP_LANES];
#define EACH_LANE(c) _Pragma("omp simd") for (int c = 0; c < EGP_LANES; c++)

/* Units of rounding in its diagonal entry, within which a pivot counts as zero. */
enum { PIVOT_NOISE = 64 };

static double *row_below(int64_t width, const egp_panel *panel, int32_t r) {
    return panel->values + (width + r) * width;
}

/* Y(rows) −= L(rows, panel) X, for the panel's rows from `top` on. */
static void subtract(int64_t width, const egp_panel *panel, int32_t top, const lanes *restrict x,
                     lanes *restrict y) {
    const double *restrict l = row_below(width, panel, top);
    for (int32_t r = top; r < panel->height; r++, l += width) {
        double *row = y[panel->rows[r]];
        EACH_LANE(c) {
            double sum = row[c];
            UNROLLED for (int k = 0; k < width; k++) {
                sum -= l[k] * x[k][c];
            }
            row[c] = sum;
        }
    }
}

/* ---- The factorization ---- */

static void scatter(const egp_sparse_factor *f, const egp_panel *panel, const egp_term *term) {
    lanes *work = f->work;
    const egp_csr a = term->matrix;
    for (int32_t c = 0; c < panel->width && term->weight != 0; c++) {
        const int32_t column = panel->first + c, given = f->elimination.order[column];
        for (int32_t k = a.starts[given]; k < a.starts[given + 1]; k++) {
            const int32_t row = f->elimination.place[a.columns[k]];
            if (row >= column) {
                work[row][c] += term->weight * (term->scale * egp_entry_value(&a, k));
            }
        }
    }
}

/* Takes an earlier panel's share from the target. Its rows from *top on start with the target's
 * columns, and *top moves past those. */
static void update(int64_t width, const egp_panel *source, int32_t *top, const egp_panel *target,
                   lanes *work) {
    lanes x[EGP_LANES];
    UNROLLED for (int k = 0; k < width; k++) {
        EACH_LANE(c) {
            x[k][c] = 0;
        }
    }
    const int32_t first = *top, end = target->first + target->width;
    int32_t r = first;
    for (; r < source->height && source->rows[r] < end; r++) {
        UNROLLED for (int k = 0; k < width; k++) {
            x[k][source->rows[r] - target->first] = row_below(width, source, r)[k];
        }
    }
    *top = r;
    subtract(width, source, first, x, work);
}

/* Solves l Dᵀ = a for the first `count` entries of a row, where D is the diagonal block. */
static void solve_row(int64_t width, int64_t count, const double *restrict d,
                      const double *restrict a, double *restrict l) {
    UNROLLED for (int j = 0; j < count; j++) {
        double sum = a[j];
        UNROLLED for (int k = 0; k < j; k++) {
            sum -= l[k] * d[j * width + k];
        }
        l[j] = sum * d[j * width + j];
    }
}

/* Turns the updated columns into the panel, and leaves zeros. Each pivot must pass its `least`. */
static bool finish(int64_t width, const egp_panel *panel, const double *least, lanes *work) {
    double *d = panel->values;
    for (int64_t i = 0; i < width; i++) {
        double *a = work[panel->first + i], *l = d + i * width;
        double pivot = a[i];
        solve_row(width, i, d, a, l);
        for (int k = 0; k < i; k++) {
            pivot -= l[k] * l[k];
        }
        if (!(pivot > least[i])) {
            return false;
        }
        l[i] = 1 / sqrt(pivot);
    }
    for (int32_t r = 0; r < panel->height; r++) {
        solve_row(width, width, d, work[panel->rows[r]], row_below(width, panel, r));
        memset(work[panel->rows[r]], 0, sizeof(lanes));
    }
    return true;
}

/* Each finished panel waits in the list of the next one that it updates. */
typedef struct waiting {
    int32_t head, next; /* of this panel's list, and in the list that it is in; −1 is the end */
    int32_t top;        /* its first row that is still needed */
} waiting;

static void enlist(const egp_sparse_factor *f, waiting *lists, int32_t p) {
    if (lists[p].top < f->panels[p].height) {
        waiting *target = &lists[f->panel_of[f->panels[p].rows[lists[p].top]]];
        lists[p].next = target->head;
        target->head = p;
    }
}

KERNEL bool factor_panels(const egp_sparse_factor *f, const egp_terms *terms, waiting *lists) {
    lanes *work = f->work;
    memset(work, 0, (size_t)f->n * sizeof *work);
    for (int32_t p = 0; p < f->panel_count; p++) {
        lists[p] = (waiting){.head = -1};
    }
    for (int32_t p = 0; p < f->panel_count; p++) {
        const egp_panel *panel = &f->panels[p];
        scatter(f, panel, &terms->first);
        scatter(f, panel, &terms->second);
        double least[EGP_LANES] = {};
        for (int32_t c = 0; c < panel->width; c++) {
            least[c] = PIVOT_NOISE * DBL_EPSILON * fabs(work[panel->first + c][c]);
        }
        for (int32_t s = lists[p].head, next = 0; s >= 0; s = next) {
            next = lists[s].next;
            WITH_WIDTH(f->panels[s].width, update, &f->panels[s], &lists[s].top, panel, work);
            enlist(f, lists, s);
        }
        if (!WITH_WIDTH(panel->width, finish, panel, least, work)) {
            return false;
        }
        enlist(f, lists, p);
    }
    return true;
}

bool egp_factor_sum(egp_context *ctx, const egp_sparse_factor *f, egp_terms terms) {
    egp_pool pool = {};
    waiting *lists = EGP_TAKE(ctx, &pool, waiting, f->panel_count);
    const bool definite = egp_running(ctx) && factor_panels(f, &terms, lists);
    egp_drain(ctx, &pool);
    return definite;
}

/* ---- The solves ---- */

static void forward(int64_t width, const egp_panel *panel, lanes *work) {
    const double *d = panel->values;
    lanes x[EGP_LANES];
    UNROLLED for (int i = 0; i < width; i++) {
        double *row = work[panel->first + i];
        EACH_LANE(c) {
            double sum = row[c];
            UNROLLED for (int k = 0; k < i; k++) {
                sum -= d[i * width + k] * x[k][c];
            }
            row[c] = x[i][c] = sum * d[i * width + i];
        }
    }
    subtract(width, panel, 0, x, work);
}

/* Half of the lanes at a time, since GCC keeps sums in memory if they outgrow a register. */
static void backward(int64_t width, const egp_panel *panel, lanes *work) {
    typedef double half __attribute__((vector_size(sizeof(lanes) / 2), may_alias));
    const double *d = panel->values;
    for (int h = 0; h < 2; h++) {
        half(*rows)[2] = (half(*)[2])work, x[EGP_LANES];
        UNROLLED for (int k = 0; k < width; k++) {
            x[k] = rows[panel->first + k][h];
        }
        for (int32_t r = panel->height - 1; r >= 0; r--) {
            UNROLLED for (int k = 0; k < width; k++) {
                x[k] -= row_below(width, panel, r)[k] * rows[panel->rows[r]][h];
            }
        }
        UNROLLED for (int64_t i = width - 1; i >= 0; i--) {
            rows[panel->first + i][h] = x[i] *= d[i * width + i];
            UNROLLED for (int k = 0; k < i; k++) {
                x[k] -= d[i * width + k] * x[i];
            }
        }
    }
}

static void sweep_forward(const egp_sparse_factor *f, lanes *work) {
    for (int32_t p = 0; p < f->panel_count; p++) {
        WITH_WIDTH(f->panels[p].width, forward, &f->panels[p], work);
    }
}

static void sweep_backward(const egp_sparse_factor *f, lanes *work) {
    for (int32_t p = f->panel_count - 1; p >= 0; p--) {
        WITH_WIDTH(f->panels[p].width, backward, &f->panels[p], work);
    }
}

/* Y = P M Pᵀ X */
static void multiply(const egp_sparse_factor *f, const egp_term *m, const lanes *restrict x,
                     lanes *restrict y) {
    const egp_csr a = m->matrix;
    const int32_t *place = f->elimination.place;
    for (int32_t i = 0; i < f->n; i++) {
        lanes sum = {};
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            const double entry = m->scale * egp_number(a.values, a.type, k);
            const double *row = x[place[a.columns[k]]];
            EACH_LANE(c) {
                sum[c] += entry * row[c];
            }
        }
        memcpy(y[place[i]], sum, sizeof sum);
    }
}

/* Lanes past B's last column repeat it. `place` may be null, for the identity. */
static void to_lanes(egp_view b, const int32_t *place, lanes *work) {
    int64_t starts[EGP_LANES];
    for (int c = 0; c < EGP_LANES; c++) {
        starts[c] = egp_min(c, b.cols - 1) * b.ld;
    }
    for (int64_t i = 0; i < b.rows; i++) {
        double *row = work[place ? place[i] : i];
        UNROLLED for (int c = 0; c < EGP_LANES; c++) {
            row[c] = egp_number(b.data, b.type, starts[c] + i);
        }
    }
}

static void from_lanes(lanes *work, const int32_t *place, egp_view x) {
    for (int64_t i = 0; i < x.rows; i++) {
        const double *row = work[place ? place[i] : i];
        UNROLLED for (int c = 0; c < EGP_LANES; c++) {
            egp_set_number(x, i, egp_min(c, x.cols - 1), row[c]);
        }
    }
}

/* For at most EGP_LANES columns on the host. */
KERNEL void solve(const egp_sparse_factor *f, egp_sweeps sweeps, const egp_term *m, egp_view b,
                  egp_view x) {
    lanes *work = f->work;
    const bool enters = sweeps == EGP_FORWARD || sweeps == EGP_INVERSE;
    const bool leaves = sweeps == EGP_BACKWARD || sweeps == EGP_INVERSE;
    to_lanes(b, enters ? f->elimination.place : nullptr, work);
    if (enters) {
        sweep_forward(f, work);
    }
    if (sweeps != EGP_FORWARD) {
        sweep_backward(f, work);
    }
    if (sweeps == EGP_STANDARD_FORM) {
        multiply(f, m, work, work + f->n);
        work += f->n;
        sweep_forward(f, work);
    }
    from_lanes(work, leaves ? f->elimination.place : nullptr, x);
}

void egp_solve_with_factor(egp_context *ctx, const egp_sparse_factor *f, egp_sweeps sweeps,
                           const egp_term *m, egp_view b, egp_view x) {
    for (int64_t first = 0; first < b.cols && egp_running(ctx); first += EGP_LANES) {
        const int64_t count = egp_min(EGP_LANES, b.cols - first);
        const egp_view from = egp_columns(b, first, count), to = egp_columns(x, first, count);
        if (b.memory == EGP_HOST) {
            solve(f, sweeps, m, from, to);
            continue;
        }
        const egp_mark mark = egp_mark_scratch(ctx);
        const egp_view copy = egp_host_matrix(b.type, f->n, count, egp_download(ctx, from), f->n);
        if (copy.data) {
            solve(f, sweeps, m, copy, copy);
        }
        egp_transfer(ctx, copy, to);
        egp_release(ctx, mark);
    }
}
