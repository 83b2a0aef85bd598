/* egp_modes on random pencils, against the dense solver. */
#include "modes_support.h"

#include <float.h>

/* Of any inertia, with a mass that is singular half of the time. */
static sparse_pencil random_pencil(egp_type type, int64_t most) {
    const int64_t n = 1 + pick(most), masses = pick(2) ? n : 1 + pick(n);
    const egp_csr m = masses < n ? sparse_masses(type, n, masses) : dominant_csr(type, n, 2, true);
    const egp_csr a = dominant_csr(type, n, 1 + pick(4), true);
    const double shift = 3 * uniform();
    entry_list k = {};
    for (int64_t i = 0; i < n; i++) {
        for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
            add_entry(&k, i, a.columns[at], csr_value(a, at));
        }
        for (int64_t at = m.starts[i]; at < m.starts[i + 1]; at++) {
            add_entry(&k, i, m.columns[at], -shift * csr_value(m, at));
        }
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), m, 1 + pick(smaller(masses, 12)),
                           .shift = shift};
}

/* ---- Pencils with a chosen spectrum ---- */

/* Ascending from 0, in runs that are repeated, or nearly so, or spread out. */
static void draw_spectrum(int64_t n, double decades, egp_view values) {
    const int64_t longest_run = pick(3) ? 1 + pick(20) : 1;
    double value = 0;
    for (int64_t i = 0; i < n;) {
        const double width = pick(2) ? 0 : pow(10, -(double)(1 + pick(12)));
        for (int64_t end = smaller(n, i + 1 + pick(longest_run)); i < end; i++) {
            put(values, i, 0, value);
            value *= 1 + width * fabs(uniform());
        }
        value += pow(10, decades * fmin((double)i / 50, 1)) * (1.01 + uniform());
    }
}

/* A = Gᵀ A G, where G mixes rows i and j. */
static void mix(egp_view a, int64_t i, int64_t j, double angle) {
    for (int side = 0; side < 2; side++) {
        for (int64_t k = 0; k < a.rows; k++) {
            double *x = (double *)a.data + (side ? i + k * a.ld : k + i * a.ld);
            double *y = (double *)a.data + (side ? j + k * a.ld : k + j * a.ld);
            const double before = *x;
            *x = cos(angle) * before + sin(angle) * *y;
            *y = cos(angle) * *y - sin(angle) * before;
        }
    }
}

static egp_csr scaled_csr(egp_type type, egp_view a, egp_view scales) {
    entry_list list = {};
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t j = 0; j < a.rows; j++) {
            const double entry = value_at(a, i > j ? i : j, smaller(i, j));
            if (entry != 0) {
                add_entry(&list, i, j, entry * (value_at(scales, i, 0) * value_at(scales, j, 0)));
            }
        }
    }
    return listed_csr(&list, type, a.rows, a.rows);
}

/* Diagonal matrices under a few rotations for each row, and with rows in unlike units. The lowest
 * eigenvalue is zero, negative or positive, and M may lack mass in many directions. */
static sparse_pencil chosen_spectrum(egp_type type, int64_t most) {
    const int64_t n = most / 4 + pick(most - most / 4), masses = pick(3) ? n : 1 + pick(n);
    const int64_t wanted = 1 + pick(smaller(masses, pick(4) ? n / 8 + 1 : n));
    const egp_view values = zeros(EGP_F64, n, 1), scales = zeros(EGP_F64, n, 1);
    const egp_view k = zeros(EGP_F64, n, n), m = zeros(EGP_F64, n, n);
    draw_spectrum(n, (double)pick(is_single(type) ? 2 : 6), values);
    const double lowest = pick(2) ? 0 : pow(10, (double)(pick(6) - 3)) * uniform();
    const double decades = pick(2) ? 0 : 3, massless = 1000;
    for (int64_t i = 0; i < n; i++) {
        put(m, i, i, i < masses ? 1.5 + uniform() : 0);
        put(k, i, i, i < masses ? (lowest + value_at(values, i, 0)) * value_at(m, i, i) : massless);
        put(scales, i, 0, pow(10, decades * uniform()));
    }
    for (int64_t left = n * pick(5) / 2; left > 0; left--) {
        const int64_t i = pick(n), j = (i + 1 + pick(n - 1)) % n;
        const double angle = uniform();
        mix(k, i, j, angle);
        mix(m, i, j, angle);
    }
    return (sparse_pencil){scaled_csr(type, k, scales), scaled_csr(type, m, scales), wanted,
                           1 + value_at(values, wanted - 1, 0) - lowest,
                           fmax(value_at(values, masses - 1, 0), masses < n ? massless : 0)};
}

/* ---- The cases ---- */

static void solve_random(const void *parameters) {
    const pencil_case *c = parameters;
    const sparse_pencil p = c->make(c->type, c->n);
    /* A dense solve can be trusted no further, in the reference's type or in the pencil's. */
    const double doubt = (1000 * DBL_EPSILON + 16 * egp_epsilon(c->type)) * fabs(p.shift) +
                         egp_epsilon(c->type) * p.top;
    modes found;
    const egp_status status =
        find_modes(p, (egp_modes_options){.preconditioner = c->preconditioner}, &found);
    expect_values(p, found, dense_modes(p), doubt);
    /* Single precision, or a polynomial that is forced on it, may fail to resolve a cluster that
     * outgrows the block. But it must say so. */
    const bool may_fail =
        is_single(c->type) || c->preconditioner == EGP_DIAGONAL || c->preconditioner == EGP_IC;
    if (!may_fail || status != EGP_NO_CONVERGENCE) {
        EXPECT_OK(tested, status);
        ck_assert_int_eq(found.result.converged, p.wanted);
        expect_eigenpairs(p, found, modes_tolerance(c->type));
    }
}

void add_modes_property_cases(void) {
    const egp_preconditioner kinds[] = {EGP_ANY_PRECONDITIONER, EGP_DIAGONAL, EGP_CHOLESKY, EGP_IC,
                                        EGP_CHOLESKY};
    for (int t = 0; t < COUNT(real_types); t++) {
        for (int i = 0; i < (is_long_run() ? 2000 : 80); i++) {
            /* A polynomial can take seconds on a chosen spectrum, which only a long run has. */
            const bool chosen = i % 4 && (is_long_run() || i % COUNT(kinds) % 2 == 0);
            const pencil_case c = {chosen ? chosen_spectrum : random_pencil, real_types[t],
                                   i % 3 ? 200 : SMALL, kinds[i % COUNT(kinds)]};
            ADD_CASE(solve_random, c, c.n, "modes random %c %d", type_letter(c.type), i);
        }
    }
}
