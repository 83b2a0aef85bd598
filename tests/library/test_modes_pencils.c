/* egp_modes on pencils that are each hard in one way, and on the reference pencils. */
#include "modes_support.h"

#include <float.h>
#include <stdio.h>

/* ---- Pencils of about n rows ---- */

/* The second to fourth eigenvalues are equal. */
static sparse_pencil cut_triple(egp_type type, int64_t n) {
    return mesh_pencil((sparse_recipe){LAPLACE, type, .constant = true, .lumped = true}, n, 3);
}

static sparse_pencil free_body(egp_type type, int64_t n) {
    return mesh_pencil((sparse_recipe){ELASTICITY, type, .free_body = true}, n, 8);
}

static sparse_pencil only_rigid(egp_type type, int64_t n) {
    return mesh_pencil((sparse_recipe){ELASTICITY, type, .free_body = true}, n, 2);
}

static sparse_pencil hundredth(egp_type type, int64_t n) {
    return (sparse_pencil){diagonal_csr(type, n, 0.01), .wanted = 5};
}

static sparse_pencil zero(egp_type type, int64_t n) {
    return (sparse_pencil){diagonal_csr(type, n, 0), .wanted = 3, .shift = 1};
}

static sparse_pencil indefinite(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, 1, 0, 1), dominant_csr(type, n, 2, true), 4,
                           .shift = 8};
}

static sparse_pencil far_from_zero(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, -1e4, -1), .wanted = 4, .shift = 1e4 + 3};
}

/* The shift must pass one eigenvalue that lies far below the rest. */
static sparse_pencil outlier(egp_type type, int64_t n) {
    const egp_csr k = generated_csr(STENCIL_7, type, llround(cbrt((double)n)));
    put(csr_values(k), find_entry(k, 7, 7), 0, -1e4);
    return (sparse_pencil){k, .wanted = 4, .shift = 2e4};
}

static sparse_pencil nearly_all(egp_type type, int64_t n) {
    n /= 4;
    return (sparse_pencil){dominant_csr(type, n, 3, true), dominant_csr(type, n, 1, true), n - 1,
                           .shift = 0};
}

/* Chains of 4 masses that do not touch: the lowest eigenvalue fills more than the block. */
static sparse_pencil many_copies(egp_type type, int64_t n) {
    entry_list k = {};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&k, i, i, 2);
        if (i % 4 > 0) {
            add_entry(&k, i, i - 1, -1);
            add_entry(&k, i - 1, i, -1);
        }
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

/* Half of the spectrum lies within 1e-4 of the lowest eigenvalue, which every vector there seems to
 * approximate. */
static sparse_pencil cluster(egp_type type, int64_t n) {
    entry_list k = {};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&k, i, i, 2 * i < n ? 1 + 1e-4 * (double)i / (double)n : 3 + uniform());
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

static sparse_pencil massless_rows(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), sparse_masses(type, n, n / 3), 4,
                           .shift = 0};
}

/* The guard columns have next to no mass, and eigenvalues to match. */
static sparse_pencil faint_masses(egp_type type, int64_t n) {
    const egp_csr m = sparse_masses(type, n, 12);
    for (int64_t i = 0; i < 4; i++) {
        put(csr_values(m), 3 * i, 0, is_single(type) ? 1e-9 : 1e-18);
    }
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), m, .wanted = 7};
}

static sparse_pencil every_finite(egp_type type, int64_t n) {
    return (sparse_pencil){tridiagonal_csr(type, n, -1, 2, -1), sparse_masses(type, n, 5), 5,
                           .shift = 0};
}

/* A cantilever, whose eigenvalues span n⁴. */
static sparse_pencil beam(egp_type type, int64_t n) {
    entry_list k = {};
    add_entry(&k, 0, 0, 1);
    add_entry(&k, 1, 1, 1);
    for (int64_t i = 0; i + 2 < n; i++) {
        add_square(&k, i, 1, (const double[]){1, -2, 1}, 3);
    }
    return (sparse_pencil){listed_csr(&k, type, n, n), .wanted = 3};
}

static sparse_pencil small_penalty(egp_type type, int64_t n) {
    sparse_pencil p = penalty_pencil(type, n / 8);
    p.wanted = p.k.rows - 2;
    return p;
}

static sparse_pencil scaled(sparse_pencil p, double of_k, double of_m) {
    scale_matrix(csr_values(p.k), of_k);
    scale_matrix(csr_values(p.m), of_m);
    return p;
}

static sparse_pencil huge(egp_type type, int64_t n) {
    const double factor = is_single(type) ? 1e15 : 1e150;
    return scaled(laplace_pencil(type, n), factor, 1 / factor);
}

static sparse_pencil tiny(egp_type type, int64_t n) {
    const double factor = is_single(type) ? 1e-30 : 1e-300;
    return scaled(laplace_pencil(type, n), factor, factor);
}

static void solve_pencil(const void *parameters) {
    const pencil_case *c = parameters;
    expect_dense_modes(c->make(c->type, c->n), c->preconditioner);
}

/* Large enough for its factors to take a nested-dissection order. Its eigenvalues are the sums of
 * three of a chain's, and so come in threes. */
enum { EDGE = 36, CUBE = EDGE * EDGE * EDGE };

static void solve_cube(const void *parameters) {
    const egp_type type = *(const egp_type *)parameters;
    entry_list k = {};
    for (int64_t i = 0; i < CUBE; i++) {
        add_entry(&k, i, i, 6);
        for (int64_t stride = 1; stride < CUBE; stride *= EDGE) {
            if (i / stride % EDGE > 0) {
                add_entry(&k, i, i - stride, -1);
                add_entry(&k, i - stride, i, -1);
            }
        }
    }
    const double first = 2 - 2 * cos(M_PI / (EDGE + 1)),
                 second = 2 - 2 * cos(2 * M_PI / (EDGE + 1));
    const egp_view expected = zeros(EGP_F64, 5, 1);
    for (int j = 0; j < 5; j++) {
        put(expected, j, 0, 3 * first + (j == 0 ? 0 : j < 4 ? 1 : 2) * (second - first));
    }
    expect_modes((sparse_pencil){listed_csr(&k, type, CUBE, CUBE), .wanted = 5},
                 (egp_modes_options){.preconditioner = EGP_CHOLESKY}, expected, 0);
}

/* A cluster of more modes than Lanczos has seeds, which is a hundred tolerances wide. */
static void solve_near_copies(const void *parameters) {
    const int64_t n = *(const int64_t *)parameters;
    const double step = 1e-7;
    entry_list k = {};
    for (int64_t i = 0; i < n; i++) {
        add_entry(&k, i, i, i < 12 ? 1 + step * (double)i : (double)(i * i) / 32);
    }
    const sparse_pencil p = {listed_csr(&k, EGP_F64, n, n), .wanted = 8};
    modes found;
    EXPECT_OK(tested, find_modes(p, (egp_modes_options){.preconditioner = EGP_CHOLESKY}, &found));
    for (int j = 0; j < p.wanted; j++) {
        ck_assert_double_eq_tol(value_at(found.w, j, 0), 1 + step * j, modes_tolerance(EGP_F64));
    }
}

/* ---- The reference pencils ---- */

typedef struct file_case {
    const char *name;
    int64_t n;
    egp_type type;
} file_case;

static void solve_file(const void *parameters) {
    const file_case *c = parameters;
    char stem[64], a[72], b[72];
    snprintf(stem, sizeof stem, "pencils/%s", c->name);
    snprintf(a, sizeof a, "%s_A", stem);
    snprintf(b, sizeof b, "%s_B", stem);
    const sparse_pencil p = {data_csr(a, c->type), data_csr(b, c->type), .wanted = 10};
    if (strcmp(c->name, "bcsst13") == 0) {
        expect_dense_modes(p, EGP_ANY_PRECONDITIONER);
        return;
    }
    const egp_view spectrum = data_spectrum(stem, c->n);
    const double norm = fmax(-value_at(spectrum, 0, 0), value_at(spectrum, c->n - 1, 0));
    expect_modes(p, (egp_modes_options){}, spectrum, 100 * DBL_EPSILON * norm);
}

/* ---- The cases ---- */

static void add_pencil_cases(egp_type type) {
    static const struct {
        sparse_pencil (*make)(egp_type type, int64_t n);
        const char *name;
    } pencils[] = {NAMED(laplace_pencil), NAMED(cut_triple),     NAMED(free_body),
                   NAMED(only_rigid),     NAMED(hundredth),      NAMED(zero),
                   NAMED(indefinite),     NAMED(far_from_zero),  NAMED(outlier),
                   NAMED(nearly_all),     NAMED(many_copies),    NAMED(massless_rows),
                   NAMED(faint_masses),   NAMED(every_finite),   NAMED(shared_mass_pencil),
                   NAMED(beam),           NAMED(penalty_pencil), NAMED(small_penalty),
                   NAMED(cluster),        NAMED(huge),           NAMED(tiny)};
    static const struct {
        egp_preconditioner kind;
        const char *name;
    } preconditioners[] = {{EGP_ANY_PRECONDITIONER, "auto"},
                           {EGP_DIAGONAL, "jacobi"},
                           {EGP_IC, "ic"},
                           {EGP_CHOLESKY, "cholesky"}};
    for (int i = 0; i < COUNT(pencils); i++) {
        for (int j = 0; j < COUNT(preconditioners); j++) {
            for (int64_t n = SMALL; n <= 4 * (int64_t)SMALL; n *= 4) {
                const pencil_case c = {pencils[i].make, type, n, preconditioners[j].kind};
                ADD_CASE(solve_pencil, c, n, "modes %s %c n=%d %s", pencils[i].name,
                         type_letter(type), (int)n, preconditioners[j].name);
            }
        }
    }
}

static void add_file_cases(egp_type type) {
    const file_case files[] = {{"bcsst07", 420, type},           {"bcsst08", 1074, type},
                               {"bcsst13", 2003, type},          {"bcsst19", 817, type},
                               {"bcsst22", 138, type},           {"elses_bnz30", 30, type},
                               {"elsi_real", 288, type},         {"feast_system1", 1671, type},
                               {"abacus_si64_gamma", 832, type}, {"evsl_nm1", 3657, type}};
    skip_added_cases(missing_data());
    for (int i = 0; i < COUNT(files); i++) {
        ADD_CASE(solve_file, files[i], files[i].n, "modes file %s %c", files[i].name,
                 type_letter(type));
    }
    skip_added_cases(nullptr);
}

void add_modes_pencil_cases(void) {
    for (int t = 0; t < COUNT(real_types); t++) {
        add_pencil_cases(real_types[t]);
        add_file_cases(real_types[t]);
    }
    const egp_type type = EGP_F64;
    ADD_CASE(solve_cube, type, 1000, "modes cube %c", type_letter(type));
    const int64_t n = 100;
    ADD_CASE(solve_near_copies, n, n, "modes near_copies %c", type_letter(type));
}
