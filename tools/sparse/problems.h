/* Seeded sparse test problems. The pattern depends on the kind and the edge alone, so that seeds
 * give many systems on one pattern, and nothing depends on the thread count. Columns are sorted,
 * and what is symmetric is so to the last bit. */
#ifndef EIGENPORT_TOOLS_PROBLEMS_H
#define EIGENPORT_TOOLS_PROBLEMS_H

#include "sparse/csr.h"

/* Each has edge³ rows, but for elasticity, and is positive definite unless noted. */
typedef enum sparse_kind {
    STENCIL_7,      /* diffusion on a grid; Jacobi iteration converges */
    STENCIL_27,     /* likewise */
    CONVECTION,     /* 7 points, upwinded: not symmetric */
    QUASI_DIAGONAL, /* 9 diagonals, and 3% of the entries scattered; diagonally dominant */
    POWER_LAW,      /* a few rows hold much of it; not symmetric, diagonally dominant */
    /* Finite elements on the unit cube, with zero on its faces. */
    LAPLACE,   /* K of −∇·(c ∇u), with a unit source */
    POTENTIAL, /* ∇²φ = 4πρ for Plummer's sphere, with its exact potential on the faces */
    HEAT,      /* M + Δt K, one implicit step from a smooth temperature */
    ELASTICITY /* 3 edge³ rows, clamped at z = 0 only, under its own weight */
} sparse_kind;

/* In the order of sparse_kind, for parse_choice. */
#define SPARSE_KINDS                                                                               \
    "stencil7|stencil27|convection|quasi-diagonal|power-law|laplace|potential|heat|elasticity"

typedef struct sparse_recipe {
    sparse_kind kind;
    egp_type type; /* EGP_F32 or EGP_F64 */
    int64_t edge;  /* nodes with unknowns along each edge of the cube */
    uint64_t seed;
    bool constant;    /* coefficients of 1 */
    bool unsymmetric; /* QUASI_DIAGONAL */
    /* Finite elements only. */
    bool unstructured; /* irregular tetrahedra in place of trilinear bricks */
    bool free_body;    /* LAPLACE and ELASTICITY: nothing is held, so K has 1 or 6 zero modes */
    bool with_mass, lumped;
} sparse_recipe;

static inline bool is_finite_element(sparse_kind kind) {
    return kind >= LAPLACE;
}

static inline bool is_symmetric(sparse_recipe recipe) {
    return recipe.kind != CONVECTION && recipe.kind != POWER_LAW && !recipe.unsymmetric;
}

static inline int unknowns_per_node(sparse_kind kind) {
    return kind == ELASTICITY ? 3 : 1;
}

typedef struct sparse_problem {
    egp_csr a;
    egp_csr m;  /* with_mass: diagonal if lumped; else zeroed */
    egp_view b; /* the load of a finite-element problem that is held; else absent */
} sparse_problem;

sparse_problem generate_problem(sparse_recipe recipe);
void free_problem(sparse_problem problem);

#endif
