/* The parts of egp_mpi_eig. All ranks call each, also those off the grid, which hold nothing. */
#ifndef EIGENPORT_MPI_PENCIL_H
#define EIGENPORT_MPI_PENCIL_H

#include "team.h"

#include <math.h>

typedef egp_mpi_matrix matrix;

typedef struct egp_job {
    matrix a, b, x;
    egp_view w;
    egp_eig_options options;
    egp_mpi_engine engine;
    egp_eig_result result; /* `first` and `count` are known from the start */
} egp_job;

static inline bool is_present(const matrix *a) {
    return a->local.batch != 0;
}

static inline bool is_on_grid(const matrix *a) {
    return a->rows.place >= 0;
}

static inline bool is_single(egp_type type) {
    return egp_real_type(type) == EGP_F32;
}

/* ELPA is built without single precision by default, and nothing in its interface tells. Its
 * one-stage solver breaks the accuracy rule on nearly tridiagonal matrices. */
static inline bool suits_elpa(const egp_job *job) {
    return EGP_HAS_ELPA && !is_single(job->a.local.type) && job->options.reduction != EGP_ONE_STAGE;
}

/* A complex element is two numbers. */
static inline int parts_of(egp_type type) {
    return egp_is_complex(type) ? 2 : 1;
}

static inline double number(egp_view a, int64_t k, int64_t j) {
    const int64_t at = k + j * a.ld * parts_of(a.type);
    return is_single(a.type) ? ((const float *)a.data)[at] : ((const double *)a.data)[at];
}

static inline void set_number(egp_view a, int64_t k, int64_t j, double value) {
    const int64_t at = k + j * a.ld * parts_of(a.type);
    if (is_single(a.type)) {
        ((float *)a.data)[at] = (float)value;
    } else {
        ((double *)a.data)[at] = value;
    }
}

/* In [−1, 1). */
static inline double next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(int64_t)*state * 0x1p-63;
}

/* ---- arguments.c ---- */

/* Returns whether all ranks found them right. */
bool egp_check_job(egp_mpi_team *team, const egp_job *job);

/* ---- layout.c. A layout is a matrix without data ---- */

/* On as many ranks, up to `most`, as can each have a block of a square matrix with these rows. */
matrix egp_new_layout(egp_mpi_team *team, egp_type type, int rows, int cols, int most);
/* The same grid and blocks, without padding. */
matrix egp_layout_like(const matrix *a, int cols);
/* Whether the engines can work in that layout, at their speed. */
bool egp_suits_engines(egp_mpi_team *team, const matrix *a);
bool egp_same_layout(egp_mpi_team *team, const matrix *a, const matrix *b);
/* Gives zeros to a layout that is present and has no data yet. That stays null after a failure. */
matrix egp_new_matrix(egp_mpi_team *team, matrix layout);
double egp_local_bytes(const matrix *a);
/* Columns from `first` on, to the first of `to`, in any two layouts. */
void egp_copy_columns(egp_mpi_team *team, const matrix *from, int first, int count,
                      const matrix *to);

/* ---- entries.c ---- */

/* The largest number in the triangle of W A W, with W = diag(weights) or I; Inf for a NaN. */
double egp_largest(egp_mpi_team *team, const matrix *a, egp_triangle triangle,
                   const double *weights);
/* Fails with the place of the triangle's first NaN or Inf. */
void egp_fail_not_finite(egp_mpi_team *team, const char *name, const matrix *a,
                         egp_triangle triangle);
/* Scales the triangle by 2^exponent, and clears the rest and the diagonal's imaginary parts. */
void egp_keep_triangle(const matrix *a, egp_triangle triangle, int exponent);
/* Moves each number below the diagonal by up to 2 ε of itself plus `least`, at random but always
 * alike. For double precision. */
void egp_dither(const matrix *a, double least);
/* Fills the other triangle. */
void egp_mirror_triangle(const matrix *a, egp_triangle triangle);
/* Gives every rank the real parts of the diagonal. */
void egp_share_diagonal(egp_mpi_team *team, const matrix *a, double *diagonal);

/* ---- scalapack.c. Only lower triangles are read ---- */

/* Where a submatrix starts. */
typedef struct egp_corner {
    const matrix *of;
    int row, col;
} egp_corner;

/* Whether BLACS sums in a fixed order on a's grid, and not as messages come. Returns how it was. */
bool egp_set_repeatable(const matrix *a, bool repeatable);
void egp_redistribute(egp_corner from, egp_corner to, int rows, int cols, int context);
/* to = fromᴴ, where `to` has these rows and columns. */
void egp_copy_adjoint(egp_corner from, egp_corner to, int rows, int cols);
/* y = B x */
void egp_hermitian_product(const matrix *b, const matrix *x, const matrix *y);
/* x = scale op(L)⁻¹ x, or without the inverse, in so many columns. */
void egp_apply_triangle(const matrix *l, bool inverse, bool adjoint, double scale, egp_corner x,
                        int cols);
/* Returns the order of the first bad minor, or 0. */
int egp_factor_in_place(const matrix *b);

/* Scratch for the next two, counted in elements, real numbers and integers. */
typedef struct egp_work {
    int64_t element_count, real_count, integer_count;
    void *elements, *reals;
    int *integers;
} egp_work;

egp_work egp_work_for(const matrix *a, bool scalapack_vectors);
void egp_reduce_to_standard(egp_problem problem, const matrix *a, const matrix *l,
                            const egp_work *work);
/* All values, and all vectors unless z is absent. Returns ScaLAPACK's info. */
int egp_scalapack_eig(const matrix *c, void *values, const matrix *z, const egp_work *work);

/* ---- elpa.c ---- */

/* All values, and the `lowest` vectors unless z is absent, of a c whose largest entry is
 * near 1. */
void egp_elpa_eig(egp_mpi_team *team, const matrix *c, void *values, const matrix *z, int lowest);

/* ---- definite.c ---- */

/* Factors l, a scaled copy of B, and refuses B where egp_eig would. */
void egp_factor_definite(egp_mpi_team *team, egp_job *job, const matrix *l);

/* ---- distributed.c ---- */

void egp_solve_distributed(egp_mpi_team *team, egp_job *job);

#endif
