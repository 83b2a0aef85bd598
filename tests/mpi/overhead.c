/* Times the binding beside the same engine called directly, and finds the largest rank's peak
 * memory, on a random real pencil. Both sides may overwrite their inputs, and keep their best time.
 *
 * Usage: mpirun mpi-overhead ELPA|ScaLAPACK|batch N REPEATS */
#include "../../bindings/mpi/scalapack.h"
#include "accuracy.h"
#include "cli.h"
#include "generate.h"

#include <eigenport/mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#if EGP_HAS_ELPA
#include <elpa/elpa.h>
#endif

#define WHOLE(a) (a).local.data, &(int){1}, &(int){1}, (a).descriptor

enum { BATCH = 0, ELPA = EGP_MPI_ELPA, SCALAPACK = EGP_MPI_SCALAPACK };
enum { PENCILS_PER_RANK = 64 };

static egp_mpi_team *team;
static egp_mpi_matrix a, b, x;
static egp_view w, stacks[3];
static int n, kind;

static void insist(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed. %s\n", what, egp_mpi_message(team));
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

static void deal(const egp_mpi_matrix *m, recipe r) {
    for (int64_t j = 0; j < m->local.cols; j++) {
        for (int64_t i = 0; i < m->local.rows; i++) {
            set_element(m->local, i, j,
                        recipe_element(&r, egp_mpi_index(m->rows, i), egp_mpi_index(m->cols, j)));
        }
    }
}

static void elpa_directly(void) {
#if EGP_HAS_ELPA
    int error = elpa_init(ELPA_API_VERSION);
    elpa_t solver = elpa_allocate(&error);
    elpa_set(solver, "na", n, &error);
    elpa_set(solver, "nev", n, &error);
    elpa_set(solver, "nblk", a.rows.block, &error);
    elpa_set(solver, "local_nrows", (int)a.local.rows, &error);
    elpa_set(solver, "local_ncols", (int)a.local.cols, &error);
    elpa_set(solver, "process_row", a.rows.place, &error);
    elpa_set(solver, "process_col", a.cols.place, &error);
    elpa_set(solver, "mpi_comm_parent", (int)MPI_Comm_c2f(MPI_COMM_WORLD), &error);
    elpa_set(solver, "blacs_context", a.descriptor[CTXT_], &error);
    insist(elpa_setup(solver) == ELPA_OK, "elpa_setup");
    elpa_set(solver, "solver", ELPA_SOLVER_2STAGE, &error);
    elpa_generalized_eigenvectors_d(solver, a.local.data, b.local.data, w.data, x.local.data, 0,
                                    &error);
    insist(error == ELPA_OK, "ELPA");
    elpa_deallocate(solver, &error);
#endif
}

static void scalapack_directly(void) {
    int size = (int)(2 * a.local.rows * a.local.cols) + 200 * n, integer_count = 15 * n, info;
    double *work = new_array(size, sizeof *work), scale;
    int *integers = new_array(integer_count, sizeof *integers);
    pdpotrf_("L", &n, WHOLE(b), &info, 1);
    pdsyngst_(&(int){1}, "L", &n, WHOLE(a), WHOLE(b), &scale, work, &size, &info, 1);
    pdsyevd_("V", "L", &n, WHOLE(a), w.data, WHOLE(x), work, &size, integers, &integer_count, &info,
             1, 1);
    pdtrsm_("L", "L", "T", "N", &n, &n, &(double){1}, WHOLE(b), WHOLE(x));
    insist(info == 0, "ScaLAPACK");
    free(work);
    free(integers);
}

static double seconds_of(bool direct) {
    if (kind != BATCH) {
        deal(&a, pencil_a(EGP_F64, n, n, DEFAULT_SEED));
        deal(&b, pencil_b(EGP_F64, n, n, DEFAULT_SEED));
    }
    const egp_view *s = stacks;
    const egp_eig_options options = {.overwrite = kind != BATCH};
    egp_status status = EGP_OK;
    memset(w.data, 0, n * sizeof(double));
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    if (kind == BATCH) {
        status = direct
                     ? egp_eig_batch(egp_mpi_context(team), s[0], s[1], w, s[2], nullptr, nullptr)
                     : egp_mpi_eig_batch(team, s[0], s[1], w, s[2], nullptr, nullptr);
    } else if (direct) {
        (kind == ELPA ? elpa_directly : scalapack_directly)();
    } else {
        status = egp_mpi_eig(team, a, b, w, x, &options, &(egp_mpi_engine){kind}, nullptr);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    insist(status == EGP_OK, "The solve");
    return MPI_Wtime() - start;
}

static void allocate(void) {
    const int count = kind == BATCH ? PENCILS_PER_RANK : 1;
    w = egp_batch(egp_block(new_matrix(EGP_F64, n, count), 0, 0, n, 1), count, n);
    if (kind == BATCH) {
        stacks[0] = egp_batch(generate(pencil_a(EGP_F64, n, n, DEFAULT_SEED)), count, 0);
        stacks[1] = generate(pencil_b(EGP_F64, n, n, DEFAULT_SEED));
        const egp_view wide = new_matrix(EGP_F64, n, (int64_t)n * count);
        stacks[2] = egp_batch(egp_block(wide, 0, 0, n, n), count, (int64_t)n * n);
        return;
    }
    insist(!egp_mpi_allocate(team, EGP_F64, n, n, &a) &&
               !egp_mpi_allocate(team, EGP_F64, n, n, &b) &&
               !egp_mpi_allocate(team, EGP_F64, n, n, &x),
           "Allocation");
}

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024e-6;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    insist(argc == 4, "Reading the arguments");
    kind = parse_choice("the first argument", argv[1], "batch|ELPA|ScaLAPACK");
    n = (int)parse_integer("N", argv[2], 1, 30000);
    const int64_t repeats = parse_integer("REPEATS", argv[3], 0, 1000);
    const egp_context_options cpu = {.backend = "cpu"};
    insist(egp_mpi_create(&team, MPI_COMM_WORLD, &cpu) == EGP_OK, "egp_mpi_create");
    const double idle = peak_megabytes();
    allocate();
    seconds_of(false);
    double peak = peak_megabytes() - idle, best[] = {INFINITY, INFINITY};
    MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    const egp_view first = converted_copy(egp_member(w, 0), EGP_F64);
    for (int64_t i = 0; i < 2 * repeats; i++) {
        best[i % 2] = fmin(best[i % 2], seconds_of(i % 2));
        insist(value_error(egp_member(w, 0), first, 0) <= accuracy_bound(EGP_F64, n), "Agreement");
    }
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("{\"seconds\": %.4g, \"peer_seconds\": %.4g, \"megabytes\": %.0f}\n",
               repeats ? best[0] : 0, repeats ? best[1] : 0, peak);
    }
    free(first.data);
    egp_mpi_destroy(team);
    return MPI_Finalize();
}
