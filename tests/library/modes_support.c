#include "modes_support.h"

#include <float.h>

double value_at(egp_view a, int64_t i, int64_t j) {
    return creal(get(a, i, j));
}

egp_csr diagonal_csr(egp_type type, int64_t n, double value) {
    return tridiagonal_csr(type, n, 0, value, 0);
}

static egp_csr mass_of(sparse_pencil p) {
    return p.m.rows ? p.m : diagonal_csr(p.k.type, p.k.rows, 1);
}

egp_status find_modes(sparse_pencil p, egp_modes_options options, modes *found) {
    found->w = zeros(p.k.type, p.wanted, 1);
    found->x = zeros(p.k.type, p.k.rows, p.wanted);
    return egp_modes(tested, p.k, p.m.rows ? &p.m : nullptr, found->w, found->x, &options,
                     &found->result);
}

/* ---- Judging ---- */

double modes_tolerance(egp_type type) {
    return is_single(type) ? 1e-5 : 1e-8;
}

egp_view dense_modes(sparse_pencil p) {
    const int64_t n = p.k.rows;
    const egp_view k = dense_of(p.k), m = dense_of(mass_of(p));
    const egp_view a = zeros(EGP_F64, n, n), b = zeros(EGP_F64, n, n), mu = zeros(EGP_F64, n, 1);
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = j; i < n; i++) {
            put(a, i, j, get(m, i, j));
            put(b, i, j, get(k, i, j) + p.shift * get(m, i, j));
        }
    }
    EXPECT_OK(cpu, egp_eig(cpu, a, b, mu, egp_none(), &(egp_eig_options){.accept_singular = true},
                           nullptr));
    const egp_view values = zeros(EGP_F64, p.wanted, 1);
    for (int64_t j = 0; j < p.wanted; j++) {
        put(values, j, 0, 1 / value_at(mu, n - 1 - j, 0) - p.shift);
    }
    return values;
}

/* |x|ᵀ |K| |x|: an eigenvalue moves by ε times this when K's entries are rounded. It is no more
 * than the uncertainty of a dense solve in the same type, and usually far less. */
static double sensitivity(egp_csr k, egp_view x, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < k.rows; i++) {
        for (int64_t at = k.starts[i]; at < k.starts[i + 1]; at++) {
            sum += fabs(value_at(x, i, j) * csr_value(k, at) * value_at(x, k.columns[at], j));
        }
    }
    return sum;
}

void expect_eigenpairs(sparse_pencil p, modes found, double tolerance) {
    const bool finished = found.result.converged == p.wanted;
    const double orthogonality = (finished ? 30 : 1e3) * egp_epsilon(p.k.type);
    const egp_csr m = mass_of(p);
    const double k_norm = csr_norm(p.k), m_norm = csr_norm(m);
    const egp_view mx = product_of(m, found.x), r = zeros(EGP_F64, p.k.rows, 1);
    for (int64_t j = 0; j < p.wanted; j++) {
        const double value = value_at(found.w, j, 0);
        EXPECT(j == 0 || value >= value_at(found.w, j - 1, 0), "value %d is out of order", (int)j);
        for (int64_t i = 0; i < p.k.rows; i++) {
            put(r, i, 0,
                (double)(row_product(p.k, i, found.x, j) - value * row_product(m, i, found.x, j)) /
                    fmax(k_norm + fabs(value) * m_norm, DBL_MIN));
        }
        const double residual = column_norm(r, 0) / column_norm(found.x, j);
        EXPECT(residual <= tolerance, "mode %d has the residual %g", (int)j, residual);
        for (int64_t other = 0; other <= j; other++) {
            long double error = -(other == j);
            for (int64_t i = 0; i < p.k.rows; i++) {
                error += value_at(found.x, i, other) * value_at(mx, i, j);
            }
            EXPECT(fabsl(error) <= orthogonality, "entry (%d, %d) of Xᵀ M X − I is %g", (int)other,
                   (int)j, (double)error);
        }
    }
}

void expect_values(sparse_pencil p, modes found, egp_view expected, double doubt) {
    const egp_type type = p.k.type;
    const double largest = fmax(-value_at(expected, 0, 0), value_at(expected, p.wanted - 1, 0));
    for (int64_t j = 0; j < found.result.converged; j++) {
        const double value = value_at(found.w, j, 0), right = value_at(expected, j, 0);
        const double rounding = 4 * egp_epsilon(type) * (sensitivity(p.k, found.x, j) + largest);
        EXPECT(fabs(value - right) <= fmax(1e-6 * fabs(right), rounding + doubt),
               "eigenvalue %d is %.12g, not %.12g", (int)j, value, right);
    }
}

void expect_modes(sparse_pencil p, egp_modes_options options, egp_view expected, double doubt) {
    modes found;
    EXPECT_OK(tested, find_modes(p, options, &found));
    ck_assert_int_eq(found.result.converged, p.wanted);
    expect_eigenpairs(p, found, modes_tolerance(p.k.type));
    expect_values(p, found, expected, doubt);
}

void expect_dense_modes(sparse_pencil p, egp_preconditioner preconditioner) {
    expect_modes(p, (egp_modes_options){.preconditioner = preconditioner}, dense_modes(p),
                 100 * DBL_EPSILON * fabs(p.shift));
}

/* ---- Pencils that several tests use ---- */

sparse_pencil mesh_pencil(sparse_recipe recipe, int64_t n, int64_t wanted) {
    recipe.edge = llround(cbrt((double)n / unknowns_per_node(recipe.kind)));
    recipe.with_mass = true;
    const sparse_problem problem = case_problem(recipe);
    return (sparse_pencil){problem.a, problem.m, wanted, .shift = recipe.free_body};
}

sparse_pencil laplace_pencil(egp_type type, int64_t n) {
    return mesh_pencil((sparse_recipe){LAPLACE, type, .unstructured = true}, n, 4);
}

egp_csr sparse_masses(egp_type type, int64_t n, int64_t count) {
    entry_list m = {};
    for (int64_t i = 0; i < count; i++) {
        add_entry(&m, i * n / count, i * n / count, 2 + uniform());
    }
    return listed_csr(&m, type, n, n);
}

void add_square(entry_list *list, int64_t first, double weight, const double *stencil, int length) {
    for (int i = 0; i < length; i++) {
        for (int j = 0; j < length; j++) {
            add_entry(list, first + i, first + j, weight * stencil[i] * stencil[j]);
        }
    }
}

sparse_pencil shared_mass_pencil(egp_type type, int64_t n) {
    entry_list m = {};
    for (int64_t i = 0; i < 5; i++) {
        add_square(&m, i * (n / 5), 1, (const double[]){1, 2}, 2);
    }
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), listed_csr(&m, type, n, n), 5,
                           .shift = 0};
}

sparse_pencil penalty_pencil(egp_type type, int64_t n) {
    entry_list k = {};
    add_entry(&k, 0, 0, 1e20);
    for (int64_t i = 0; i + 1 < n; i++) {
        add_square(&k, i, 1, (const double[]){1, -1}, 2);
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 4};
}
