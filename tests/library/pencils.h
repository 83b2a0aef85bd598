/* Test pencils with a chosen spectrum, structure or rank. They are made in double precision, on the
 * host, and then rounded. */
#ifndef EIGENPORT_TESTS_PENCILS_H
#define EIGENPORT_TESTS_PENCILS_H

#include "check/solving.h"

/* op(A) B */
egp_view product(egp_trans trans, egp_view a, egp_view b);
/* Uᴴ A U, from A's lower triangle. */
egp_view congruent(egp_view a, egp_view u);
problem transformed(problem p, egp_view u);
problem rounded(problem p, egp_type type);

egp_view random_unitary(egp_type type, int64_t n);
/* A unitary matrix that mixes all but the first `apart` coordinates, and then shuffles all. */
egp_view mixing(egp_type type, int64_t n, int64_t apart);
/* From 1 down to `least`, in equal ratios. */
egp_view falling_diagonal(egp_type type, int64_t n, double least);
/* A = D A D, where D falls from 1 to `least`, or rises to 1 from there. */
void grade(egp_view a, double least, bool rising);

/* The kinds of A. Those before RANDOM prescribe its spectrum, and the others its entries. */
typedef enum matrix_kind {
    CLUSTERED,
    GRADED,
    REPEATED,
    LOW_RANK,
    PAIRED,
    ONE_CLUSTER,
    EVENLY_SPACED,
    RANDOM,
    FALLING, /* D S D, with D from 1 to 1e-150, or to 1e-18 in single precision */
    RISING,
    GRAM,
    ONES,
    ZERO,
    IDENTITY,
    FEW_NONZEROS,
    TRIDIAGONAL,
    BANDED,
    ARROW,
    CONSTANT,
    LAPLACIAN,
    GLUED_WILKINSON,
    NEARLY_DIAGONAL,
    BLOCK_DIAGONAL,
    MATRIX_KINDS
} matrix_kind;
extern const char *const matrix_names[MATRIX_KINDS];

/* In double precision, but hard for the precision of `type`. */
egp_view hard_matrix(matrix_kind kind, egp_type type, int64_t n);
/* A = Qᴴ A Q, for a product of some random reflectors. A is held whole. */
void rotate(egp_view a);
/* Changes A, so that the pencil has the eigenvalues that A had. */
void keep_spectrum(problem *p);

/* The pencil in the last coordinates of n, with zero in the others. */
problem padded(problem inner, int64_t n);
/* A padded A as [D 0; 0 A₁] under [I E; 0 I], which leaves B alone and A₁ as the Schur complement.
 */
problem with_massless_part(problem p, bool indefinite);
/* B += Nᴴ N, where the rows of N span B's null space. B A x stays as it is for x in B's range, and
 * Xᴴ B⁻¹ X gets a meaning. */
void make_invertible(egp_view b, egp_view null_rows);

/* The eigenvalues, from a reduction to standard form in long double. LAPACK's in double precision
 * are off by about ε times B's condition. */
egp_view precise_spectrum(const problem *p);

#endif
