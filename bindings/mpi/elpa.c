/* The standard problem on ELPA. Its own generalized driver knows only A x = λ B x, and does not say
 * where B fails. */
#include "pencil.h"

#include <elpa/elpa.h>

static int configure(elpa_t solver, MPI_Comm grid, const matrix *c, int lowest) {
    const egp_argument settings[] = {
        {"na", c->rows.size},           {"nev", lowest},
        {"nblk", c->rows.block},        {"local_nrows", c->local.rows},
        {"local_ncols", c->local.cols}, {"process_row", c->rows.place},
        {"process_col", c->cols.place}, {"mpi_comm_parent", MPI_Comm_c2f(grid)}};
    int error = ELPA_OK;
    for (int i = 0; i < COUNT_OF(settings) && error == ELPA_OK; i++) {
        elpa_set_integer(solver, settings[i].name, (int)settings[i].value, &error);
    }
    return error == ELPA_OK ? elpa_setup(solver) : error;
}

static int solve(elpa_t solver, const matrix *c, void *values, const matrix *z) {
    int error = ELPA_OK;
#define SOLVE(element)                                                                             \
    is_present(z)                                                                                  \
        ? elpa_eigenvectors(solver, (element *)c->local.data, values, z->local.data, &error)       \
        : elpa_eigenvalues(solver, (element *)c->local.data, values, &error)
    if (egp_is_complex(c->local.type)) {
        SOLVE(double complex);
    } else {
        SOLVE(double);
    }
    return error;
}

/* ELPA is not shut down afterwards, since the caller may be using it too. */
void egp_elpa_eig(egp_mpi_team *team, const matrix *c, void *values, const matrix *z, int lowest) {
    /* ELPA's reflectors square their entries unscaled. Where a column dwindles to 1e-154, as in a
     * graded matrix or one of all ones, it reports success with NaNs or with vectors far from
     * orthogonal. Noise the size of rounding keeps every column well above that. */
    egp_dither(c, egp_largest(team, c, EGP_LOWER, nullptr) > 0 ? 0x1p-200 : 0);
    egp_mirror_triangle(c, EGP_LOWER);
    MPI_Comm grid;
    MPI_Comm_split(team->ranks, is_on_grid(c) ? 0 : MPI_UNDEFINED,
                   c->rows.place * c->cols.processes + c->cols.place, &grid);
    if (!is_on_grid(c)) {
        return;
    }
    int error = elpa_init(ELPA_API_VERSION);
    elpa_t solver = error == ELPA_OK ? elpa_allocate(&error) : nullptr;
    if (error == ELPA_OK) {
        error = configure(solver, grid, c, is_present(z) ? lowest : c->rows.size);
    }
    if (error == ELPA_OK) {
        elpa_set_integer(solver, "solver", ELPA_SOLVER_2STAGE, &error);
    }
    const egp_status status = error == ELPA_OK ? EGP_NO_CONVERGENCE : EGP_NO_BACKEND;
    error = error == ELPA_OK ? solve(solver, c, values, z) : error;
    if (error != ELPA_OK) {
        egp_team_fail(team, status, "ELPA failed: %s", elpa_strerr(error));
    }
    if (solver) {
        elpa_deallocate(solver, &error);
    }
    MPI_Comm_free(&grid);
}
