/* What the tests of egp_modes share: judging by the dense solver, and a few pencils. */
#ifndef EIGENPORT_TESTS_MODES_SUPPORT_H
#define EIGENPORT_TESTS_MODES_SUPPORT_H

#include "harness.h"

#include "check/sparse_support.h"

enum { SMALL = 64 };

#define NAMED(function) {function, #function}

typedef struct sparse_pencil {
    egp_csr k, m; /* m is zeroed for the identity */
    int64_t wanted;
    double shift; /* that makes K + shift M positive definite */
    double top;   /* of the spectrum, where its rounding reaches the lowest eigenvalues */
} sparse_pencil;

typedef struct pencil_case {
    sparse_pencil (*make)(egp_type type, int64_t n);
    egp_type type;
    int64_t n;
    egp_preconditioner preconditioner;
} pencil_case;

typedef struct modes {
    egp_view w, x;
    egp_modes_result result;
} modes;

double value_at(egp_view a, int64_t i, int64_t j);
egp_csr diagonal_csr(egp_type type, int64_t n, double value);
egp_status find_modes(sparse_pencil p, egp_modes_options options, modes *found);

double modes_tolerance(egp_type type);
/* From M x = μ (K + σ M) x in double precision, which holds for a singular M, and gives the lowest
 * eigenvalues of a stiff pencil more digits than the direct form does. */
egp_view dense_modes(sparse_pencil p);
void expect_eigenpairs(sparse_pencil p, modes found, double tolerance);
/* Of the converged modes. `doubt` is the error that the reference itself may have. */
void expect_values(sparse_pencil p, modes found, egp_view expected, double doubt);
void expect_modes(sparse_pencil p, egp_modes_options options, egp_view expected, double doubt);
void expect_dense_modes(sparse_pencil p, egp_preconditioner preconditioner);

sparse_pencil mesh_pencil(sparse_recipe recipe, int64_t n, int64_t wanted);
sparse_pencil laplace_pencil(egp_type type, int64_t n);
egp_csr sparse_masses(egp_type type, int64_t n, int64_t count);
/* Adds weight · v vᵀ, where v is the stencil at the rows from `first`. */
void add_square(entry_list *list, int64_t first, double weight, const double *stencil, int length);
/* Each mass is shared by two rows, so that M has twice as many nonzero rows as its rank. */
sparse_pencil shared_mass_pencil(egp_type type, int64_t n);
/* One huge spring holds a chain. Nearly any vector that is zero there has a tiny residual. */
sparse_pencil penalty_pencil(egp_type type, int64_t n);

#endif
