/* K and M, checked and scaled. */
#include "modes.h"

#include "scalar/entries.h"

egp_csr egp_diagonal_csr(egp_context *ctx, egp_pool *pool, egp_view values) {
    const int64_t n = values.rows;
    int32_t *indices = EGP_TAKE(ctx, pool, int32_t, n + 1);
    for (int32_t i = 0; indices && i <= n; i++) {
        indices[i] = i;
    }
    return (egp_csr){n, n, n, indices, indices, values.data, values.type, EGP_HOST};
}

static egp_csr identity(egp_context *ctx, egp_pool *pool, egp_type type, int64_t n) {
    const egp_view ones = egp_take_host_matrix(ctx, pool, type, n, 1);
    for (int64_t i = 0; ones.data && i < n; i++) {
        egp_set_number(ones, i, 0, 1);
    }
    return egp_diagonal_csr(ctx, pool, ones);
}

static egp_csr load_symmetric(egp_context *ctx, egp_sparse *a, const char *name, egp_csr given) {
    egp_load_sparse(ctx, a, name, given);
    egp_refuse_flaw(ctx, a, EGP_FLAW_ASYMMETRIC, EGP_INVALID_ARGUMENT, nullptr);
    if (egp_running(ctx) && a->flaws[EGP_FLAW_UNMIRRORED] >= 0) {
        egp_mirror_pattern(ctx, a);
    }
    return egp_on_host(ctx, a, true);
}

/* The even exponent of the median row's largest entry, or more if the largest row needs that. A
 * few huge rows, as from a penalty, then leave the others in range. */
static int typical_exponent(egp_csr a) {
    enum { LOWEST = DBL_MIN_EXP - DBL_MANT_DIG, HEADROOM = 24 };
    int32_t counts[DBL_MAX_EXP - LOWEST] = {};
    int64_t rows = 0;
    int largest = LOWEST;
    for (int64_t i = 0; i < a.rows; i++) {
        double size = 0;
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            const double entry = fabs(egp_entry_value(&a, k));
            size = entry > size ? entry : size;
        }
        if (size > 0) {
            counts[ilogb(size) - LOWEST]++;
            largest = (int)egp_max(largest, ilogb(size));
            rows++;
        }
    }
    int median = LOWEST;
    for (int64_t seen = counts[0]; 2 * seen < rows; seen += counts[median - LOWEST]) {
        median++;
    }
    const int limit = (a.type == EGP_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    /* Squares are summed in double precision. */
    const int64_t exponent = egp_max(median, largest + HEADROOM - egp_min(limit, DBL_MAX_EXP / 2));
    return rows ? (int)egp_max(-limit, egp_min(exponent, limit)) / 2 * 2 : 0;
}

/* Fills in the diagonal, and returns the length of the longest row. *floats is whether each row
 * sums to zero. */
static double survey_rows(egp_term a, double *diagonal, bool *floats) {
    const egp_csr m = a.matrix;
    const double rounding = 64 * egp_epsilon(m.type);
    double longest = 0;
    bool balanced = true;
#pragma omp parallel for reduction(max : longest)                                                  \
    reduction(& : balanced) if (m.entries >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < m.rows; i++) {
        double sum = 0, squares = 0;
        for (int32_t k = m.starts[i]; k < m.starts[i + 1]; k++) {
            const double entry = a.scale * egp_entry_value(&m, k);
            sum += entry;
            squares += entry * entry;
        }
        diagonal[i] = a.scale * egp_diagonal_entry(&m, i);
        balanced &= fabs(sum) <= rounding * diagonal[i];
        longest = squares > longest ? squares : longest;
    }
    *floats = balanced;
    return sqrt(longest);
}

static void inspect_row(egp_context *ctx, egp_pencil *p, int32_t i) {
    const egp_term *m = &p->terms.second;
    const double stiffness = p->k_diagonal[i], mass = p->m_diagonal[i];
    const double slack = 1 + sqrt(egp_epsilon(p->type));
    for (int32_t k = m->matrix.starts[i]; k < m->matrix.starts[i + 1]; k++) {
        const int32_t j = m->matrix.columns[k];
        const double entry = m->scale * egp_entry_value(&m->matrix, k);
        p->lumped &= j == i || entry == 0;
        if (entry * entry > slack * mass * p->m_diagonal[j]) {
            egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                     "M is not positive semidefinite: its entry in row %d, column %d (counting "
                     "from 0) outweighs the two on the diagonal",
                     i, j);
        }
    }
    if (mass > 0) {
        p->masses++;
        p->least_shift = fmax(p->least_shift, -stiffness / mass);
    } else if (stiffness <= 0) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "row %d (counting from 0) has no mass and no positive stiffness, but K must be "
                 "positive definite where M is zero",
                 i);
    }
}

/* Scales the backend's copy. On the CPU, `host` may be that very one. */
static egp_term scale(egp_context *ctx, egp_sparse *a, egp_csr host, int exponent) {
    const double factor = ldexp(1, -exponent);
    egp_axpby(ctx, factor, egp_values_of(a->csr), 0, egp_values_of(a->csr));
    egp_axpby(ctx, factor, a->diagonal, 0, a->diagonal);
    return (egp_term){host, host.values == a->csr.values ? 1 : factor, .weight = 1};
}

void egp_load_pencil(egp_context *ctx, egp_pencil *p, egp_csr k, const egp_csr *m) {
    p->n = k.rows;
    p->type = k.type;
    const egp_csr host_k = load_symmetric(ctx, &p->k, "K", k);
    const egp_csr host_m =
        load_symmetric(ctx, &p->m, "M", m ? *m : identity(ctx, &p->pool, p->type, p->n));
    egp_refuse_flaw(ctx, &p->m, EGP_FLAW_NEGATIVE_DIAGONAL, EGP_NOT_POSITIVE_DEFINITE,
                    "so it is not positive semidefinite");
    p->k_diagonal = EGP_TAKE(ctx, &p->pool, double, p->n);
    p->m_diagonal = EGP_TAKE(ctx, &p->pool, double, p->n);
    p->a_diagonal = EGP_TAKE(ctx, &p->pool, double, p->n);
    if (!egp_running(ctx)) {
        return;
    }
    p->k_exponent = typical_exponent(host_k);
    p->m_exponent = typical_exponent(host_m);
    p->terms.first = scale(ctx, &p->k, host_k, p->k_exponent);
    p->terms.second = scale(ctx, &p->m, host_m, p->m_exponent);
    if (!egp_running(ctx)) {
        return;
    }
    p->m_norm = survey_rows(p->terms.second, p->m_diagonal, &(bool){});
    p->k_norm = survey_rows(p->terms.first, p->k_diagonal, &p->floats);
    p->lumped = true;
    for (int32_t i = 0; egp_running(ctx) && i < p->n; i++) {
        inspect_row(ctx, p, i);
    }
    egp_build_product(ctx, &p->by_k, &p->k, false);
    if (!p->lumped) {
        egp_build_product(ctx, &p->by_m, &p->m, false);
    }
}

bool egp_set_shift(egp_pencil *p, double shift) {
    p->terms.second.weight = shift;
    p->is_formed = false;
    bool positive = true;
    for (int64_t i = 0; i < p->n; i++) {
        p->a_diagonal[i] = p->k_diagonal[i] + shift * p->m_diagonal[i];
        positive &= p->a_diagonal[i] > 0;
    }
    return positive;
}

egp_sum *egp_form_shifted(egp_context *ctx, egp_pencil *p) {
    if (!p->is_formed) {
        egp_form_sum(ctx, &p->a, p->type, p->terms);
    }
    p->is_formed = true;
    return &p->a;
}

/* SplitMix64's output function. */
static double random_at(uint64_t place) {
    uint64_t bits = (place + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return ((double)((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-51 - 1;
}

void egp_fill_random(egp_context *ctx, const double *sizes, bool divides, int64_t first,
                     egp_view x) {
    egp_pool pool = {};
    const egp_view host =
        x.memory == EGP_HOST ? x : egp_take_host_matrix(ctx, &pool, x.type, x.rows, x.cols);
    const int64_t rows = egp_running(ctx) ? x.rows : 0;
#pragma omp parallel for if (rows * x.cols >= EGP_THREADS_FROM)
    for (int64_t i = 0; i < rows; i++) {
        const double root = sizes && sizes[i] > 0 ? sqrt(sizes[i]) : 1;
        const double weight = divides ? 1 / root : root;
        for (int64_t j = 0; j < x.cols; j++) {
            egp_set_number(host, i, j, weight * random_at((uint64_t)(i + (first + j) * rows)));
        }
    }
    if (x.memory != EGP_HOST) {
        egp_transfer(ctx, host, x);
    }
    egp_drain(ctx, &pool);
}

void egp_free_pencil(egp_context *ctx, egp_pencil *p) {
    egp_free_product(ctx, &p->by_k);
    egp_free_product(ctx, &p->by_m);
    egp_free_sparse(ctx, &p->k);
    egp_free_sparse(ctx, &p->m);
    egp_free_sum(ctx, &p->a);
    egp_drain(ctx, &p->pool);
}
