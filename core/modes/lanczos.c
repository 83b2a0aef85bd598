/* Block Lanczos with thick restarts (Wu and Simon, 2000) on C = L⁻¹ P M Pᵀ L⁻ᵀ, whose largest
 * eigenvalues are the wanted μ = 1 / (λ + σ). A step costs one solve and one product with M, a
 * small part of what LOBPCG's does. Rounding errors scale with the largest μ, so it leaves a
 * spectrum that is too wide to LOBPCG. */
#include "modes.h"

#include "scalar/entries.h"

#include <string.h>

enum { WIDTH = EGP_LANES, MOST_PASSES = 8, MOST_RESTARTS = 8 };

/* Values of μ within this share of each other may be copies. */
constexpr double cluster_width = 1e-2;
/* Whatever the tolerance, η must be far below that, to show that no wider cluster hides one. */
constexpr double largest_eta = 1e-5;

typedef double square[WIDTH][WIDTH];

/* C V = V H + W B Eᵀ, where [V, W] is orthonormal, and E picks V's last block. */
typedef struct krylov {
    egp_search *s;
    int64_t order, restarted; /* the columns of V, now and after the last restart */
    int64_t kept;             /* the Ritz pairs that are computed */
    int64_t seeds, steps;     /* the random vectors so far, and the steps since the last */
    egp_view h;               /* on the host, in its upper triangle */
    square b;
    egp_view mu, z;      /* the `kept` largest eigenpairs of H, ascending, on the host */
    egp_view host, sums; /* for small matrices of the pencil's type, there and in the backend */
} krylov;

static double *at(egp_view a, int64_t i, int64_t j) {
    return (double *)a.data + i + j * a.ld;
}

static double number(egp_view a, int64_t i, int64_t j) {
    return egp_number(a.data, a.type, i + j * a.ld);
}

/* ---- A step ---- */

/* Rᵀ R = Wᵀ W − Dᵀ D + slack diag(Wᵀ W), from dots = [Dᵀ, Wᵀ W]. Returns false unless each column
 * keeps more than that share of its squared length. */
static bool factor_gram(egp_view dots, double slack, double share, square r) {
    const int64_t count = dots.cols - WIDTH;
    memset(r, 0, sizeof(square));
    for (int j = 0; j < WIDTH; j++) {
        for (int i = 0; i <= j; i++) {
            double sum = (i == j ? 1 + slack : 1) * number(dots, j, count + i);
            for (int64_t k = 0; k < count; k++) {
                sum -= number(dots, i, k) * number(dots, j, k);
            }
            for (int k = 0; k < i; k++) {
                sum -= r[k][i] * r[k][j];
            }
            if (i == j && !(sum > share * number(dots, j, count + j))) {
                return false;
            }
            r[i][j] = i < j ? sum / r[i][i] : sqrt(sum);
        }
    }
    return true;
}

/* W = (W − V D) R⁻¹ for V's columns from `first` on, with H and B changed to match. */
static void remove_parts(krylov *k, int64_t first, egp_view dots, square r) {
    const int64_t count = k->order - first;
    for (int j = 0; j < WIDTH; j++) {
        /* Seeds are no product with C, and have no column in H. */
        for (int i = 0; i < WIDTH && k->steps > 0; i++) {
            for (int64_t row = 0; row < count; row++) {
                *at(k->h, first + row, k->order - WIDTH + j) += number(dots, i, row) * k->b[i][j];
            }
        }
        for (int i = 0; i < WIDTH; i++) {
            double sum = 0;
            for (int m = i; m < WIDTH; m++) {
                sum += r[i][m] * k->b[m][j];
            }
            k->b[i][j] = sum;
            egp_set_number(dots, j, count + i, r[i][j]);
        }
    }
    egp_context *ctx = k->s->ctx;
    const egp_view w = egp_columns(k->s->room, k->order, WIDTH);
    const egp_view sums = egp_reshape(k->sums, WIDTH, dots.cols);
    egp_transfer(ctx, dots, sums);
    egp_gemm(ctx, EGP_PLAIN, EGP_ADJOINT, -1, egp_columns(k->s->room, first, count),
             egp_columns(sums, 0, count), 1, w);
    egp_trsm(ctx, EGP_RIGHT, EGP_ADJOINT, egp_columns(sums, count, WIDTH), w);
}

/* Block Gram–Schmidt with Cholesky QR, until a pass over all of V has little left to do. The first
 * pass starts at `first`. If W is dependent, a slack lets its rounding errors grow into new
 * directions (Fukaya and others, 2020). */
static bool orthonormalize(krylov *k, int64_t first) {
    egp_context *ctx = k->s->ctx;
    const egp_view room = k->s->room, w = egp_columns(room, k->order, WIDTH);
    for (int i = 0; i < WIDTH * WIDTH; i++) {
        k->b[i / WIDTH][i % WIDTH] = i / WIDTH == i % WIDTH;
    }
    for (int pass = 0; pass < MOST_PASSES; pass++, first = 0) {
        const egp_view both = egp_columns(room, first, k->order + WIDTH - first);
        const egp_view sums = egp_reshape(k->sums, WIDTH, both.cols);
        const egp_view dots = egp_reshape(k->host, WIDTH, both.cols);
        egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, w, both, 0, sums);
        square r;
        if (egp_transfer(ctx, sums, dots) != EGP_OK) {
            return false;
        }
        const bool clean = factor_gram(dots, 0, 0.25, r);
        if (!clean && !factor_gram(dots, 1e3 * egp_epsilon(w.type), 0, r)) {
            return false;
        }
        remove_parts(k, first, dots, r);
        if (clean && first == 0) {
            return true;
        }
    }
    return false;
}

/* W joins V, and C W gives the next. In exact arithmetic that has parts in the last two blocks
 * alone, or in all that a restart left. */
static bool extend(krylov *k) {
    const egp_search *s = k->s;
    egp_solve_with_factor(s->ctx, &s->t.factor, EGP_STANDARD_FORM, &s->p->terms.second,
                          egp_columns(s->room, k->order, WIDTH),
                          egp_columns(s->room, k->order + WIDTH, WIDTH));
    const int64_t first = k->order == k->restarted ? 0 : k->order - WIDTH;
    memset(at(k->h, 0, k->order), 0, egp_bytes(EGP_F64, k->h.ld, WIDTH));
    k->order += WIDTH;
    k->steps++;
    return orthonormalize(k, first);
}

/* ---- Ritz pairs, counted from the largest μ ---- */

static double mu(const krylov *k, int64_t j) {
    return *at(k->mu, k->kept - 1 - j, 0);
}

/* Entry i of the Ritz vector in the basis V, or past its end, of the residual over μ in W. */
static double coefficient(const krylov *k, int64_t i, int64_t j) {
    const double *z = at(k->z, 0, k->kept - 1 - j);
    if (i < k->order) {
        return z[i];
    }
    double sum = 0;
    for (int m = 0; m < WIDTH; m++) {
        sum += k->b[i - k->order][m] * z[k->order - WIDTH + m];
    }
    return sum / mu(k, j);
}

static double eta(const krylov *k, int64_t j) {
    double squares = 0;
    for (int64_t i = k->order; i < k->order + WIDTH; i++) {
        squares += coefficient(k, i, j) * coefficient(k, i, j);
    }
    return sqrt(squares);
}

/* Returns false if the block's least μ drowns in the rounding errors of its largest. */
static bool rayleigh_ritz(const krylov *k) {
    egp_search *s = k->s;
    const egp_eig_options largest = {.triangle = EGP_UPPER,
                                     .range = EGP_INDEX,
                                     .first = k->order - k->kept,
                                     .last = k->order - 1};
    if (egp_eig(s->ctx, egp_block(k->h, 0, 0, k->order, k->order), egp_none(), k->mu,
                egp_rows(k->z, 0, k->order), &largest, nullptr) != EGP_OK ||
        !(mu(k, s->block - 1) > 1e3 * egp_epsilon(s->p->type) * mu(k, 0))) {
        return false;
    }
    egp_begin_stage(s->ctx, EGP_STAGE_ITERATE);
    for (int64_t j = 0; j < s->block; j++) {
        s->ritz.values[j] = 1 / mu(k, j) - egp_shift_of(s->p);
    }
    return true;
}

/* Whether the `count` values from j on lie within that share of each other. */
static bool is_cluster(const krylov *k, int64_t j, int64_t count, double width) {
    return mu(k, j + count - 1) > (1 - width) * mu(k, j);
}

/* A cluster that is no wider than η shows only as one blend of its modes for each seed. */
static bool is_crowded(const krylov *k, int64_t j) {
    bool crowded = false;
    for (int64_t first = egp_max(j + 1 - WIDTH, 0); first <= j; first++) {
        crowded |= is_cluster(k, first, WIDTH, 100 * largest_eta);
    }
    return crowded;
}

/* What `extract` is expected to give, if K's diagonal is about 1. */
static egp_estimate expected(const krylov *k, int64_t j) {
    const egp_pencil *p = k->s->p;
    egp_estimate mode = {1 / mu(k, j), eta(k, j), .rounding = egp_epsilon(p->type),
                         .crowded = is_crowded(k, j)};
    const double norm = p->k_norm + fabs(k->s->ritz.values[j]) * p->m_norm;
    mode.residual = mode.eta * fmin(mode.shifted * p->m_norm / norm, 1);
    return mode;
}

static void predict(const krylov *k) {
    egp_search *s = k->s;
    s->excess = s->result.residual = 0;
    for (int64_t j = 0; j < s->wanted; j++) {
        const egp_estimate mode = expected(k, j);
        s->excess = fmax(s->excess, fmax(egp_excess(s, mode), mode.eta / largest_eta));
        s->result.residual = fmax(s->result.residual, mode.residual);
    }
}

/* A Krylov space has at most one copy of an eigenvalue for each seed. */
static bool may_lack_a_copy(const krylov *k) {
    bool may = false;
    for (int64_t j = 0; j + k->seeds < k->s->wanted; j++) {
        may |= is_cluster(k, j, k->seeds, cluster_width);
    }
    return may;
}

/* The first `count` Ritz vectors, from that many columns of [V, W], in s->images. */
static egp_view ritz_vectors(const krylov *k, int64_t columns, int64_t count) {
    const egp_search *s = k->s;
    const egp_view host = egp_reshape(k->host, columns, count);
    const egp_view z = egp_reshape(k->sums, columns, count), y = egp_columns(s->images, 0, count);
    for (int64_t j = 0; j < count; j++) {
        for (int64_t i = 0; i < columns; i++) {
            egp_set_number(host, i, j, coefficient(k, i, j));
        }
    }
    egp_transfer(s->ctx, host, z);
    egp_gemm(s->ctx, EGP_PLAIN, EGP_PLAIN, 1, egp_columns(s->room, 0, columns), z, 0, y);
    return y;
}

/* X = Pᵀ L⁻ᵀ C Y / μ. The product with C comes free, and rids Y of its stiff errors. */
static void extract(const krylov *k) {
    egp_search *s = k->s;
    egp_solve_with_factor(s->ctx, &s->t.factor, EGP_BACKWARD, nullptr,
                          ritz_vectors(k, k->order + WIDTH, s->block),
                          egp_columns(s->basis, 0, s->block));
    egp_measure_wanted(s);
}

/* V = the first `count` Ritz vectors. */
static void restart(krylov *k, int64_t count) {
    const egp_search *s = k->s;
    egp_axpby(s->ctx, 1, ritz_vectors(k, k->order, count), 0, egp_columns(s->room, 0, count));
    egp_axpby(s->ctx, 1, egp_columns(s->room, k->order, WIDTH), 0,
              egp_columns(s->room, count, WIDTH));
    memset(k->h.data, 0, egp_bytes(EGP_F64, k->h.ld, count));
    for (int64_t j = 0; j < count; j++) {
        *at(k->h, j, j) = mu(k, j);
    }
    k->order = k->restarted = count;
}

/* W = new random vectors. V must have converged. */
static bool sow(krylov *k) {
    egp_fill_random(k->s->ctx, nullptr, false, k->seeds, egp_columns(k->s->room, k->order, WIDTH));
    k->seeds += WIDTH;
    k->steps = 0;
    return orthonormalize(k, 0);
}

/* ---- The iteration ---- */

static bool is_full(const krylov *k) {
    return k->order + WIDTH > k->h.rows;
}

/* Takes that many steps, or one at least, or as many as there is room for. */
static bool advance(krylov *k, int64_t steps) {
    bool sound = extend(k);
    while (sound && --steps > 0 && !is_full(k)) {
        sound = extend(k);
    }
    return sound && rayleigh_ritz(k);
}

/* A step gains a factor of 3 to 10. Where Rayleigh–Ritz costs more than a step, too many do less
 * harm than too few. */
static int64_t steps_to_go(const krylov *k) {
    const double gain = k->order * k->order > 2 * k->s->p->n ? 4 : 12;
    return (int64_t)(log(fmin(fmax(k->s->excess, 1), 1e9)) / log(gain) + 0.5);
}

static bool iterate(krylov *k) {
    egp_search *s = k->s;
    k->order = k->restarted = k->seeds = 0;
    int64_t steps = egp_ceil_div(2 * k->kept + s->wanted - 1, WIDTH);
    int64_t needed = 0; /* new seeds get as many steps as the first ones took */
    bool sound = sow(k);
    for (int restarts = 0; sound && restarts <= MOST_RESTARTS && advance(k, steps);) {
        predict(k);
        const bool converged = s->excess <= 1 && k->steps >= needed;
        const bool complete = converged && !may_lack_a_copy(k);
        if (complete || s->result.iterations >= s->options.max_iterations) {
            extract(k);
            s->result.converged *= complete;
            return true;
        }
        egp_report(s);
        s->result.iterations++;
        if (converged) {
            needed = needed ? needed : k->steps;
            restart(k, s->wanted);
            sound = sow(k);
        } else if (is_full(k) && s->excess > 1e3 && egp_lower_shift(s, expected(k, 0))) {
            return iterate(k);
        } else if (is_full(k)) {
            restart(k, k->kept);
            restarts++;
        }
        steps = egp_max(steps_to_go(k), needed - k->steps);
    }
    return false;
}

bool egp_lanczos(egp_search *s) {
    egp_context *ctx = s->ctx;
    const int64_t columns = egp_min(s->room.cols, s->p->n), longest = columns - WIDTH;
    egp_pool pool = {};
    krylov k = {.s = s, .kept = s->block + WIDTH};
    k.h = egp_take_host_matrix(ctx, &pool, EGP_F64, longest, longest);
    k.z = egp_take_host_matrix(ctx, &pool, EGP_F64, longest, k.kept);
    k.mu = egp_take_host_matrix(ctx, &pool, EGP_F64, k.kept, 1);
    k.host = egp_take_host_matrix(ctx, &pool, s->p->type, columns, k.kept);
    k.sums = egp_take(ctx, &pool, s->p->type, columns, k.kept);
    const bool found = egp_running(ctx) && iterate(&k);
    egp_drain(ctx, &pool);
    return found;
}
