/* Times ELPA's two-stage solver on a random real pencil like bench's, and prints a JSON line for
 * all pairs, values only and the lowest tenth. tools/figures builds it, and starts a process on
 * each core. Columns are dealt out in blocks, on a grid of one row.
 *
 * Usage: mpirun elpa N */
#include <complex.h>
#include <elpa/elpa.h>
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);

enum { BLOCK = 32, REPEATS = 2 };

static int n, rank, ranks;

static double entry(int in_b, int64_t i, int64_t j) {
    uint64_t z = (uint64_t)((i < j ? i * n + j : j * n + i) * 2 + in_b + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    const double x = (double)(int64_t)((z ^ z >> 27) * 0x94d049bb133111ebU) * 0x1p-63;
    return in_b ? 2 * (i == j) + x / sqrt(n) : x;
}

/* ‖A x − λ B x‖ / ‖λ x‖ */
static double residual(double value, const double *x) {
    double error = 0, length = 0;
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) {
            sum += (entry(0, i, j) - value * entry(1, i, j)) * x[j];
        }
        error += sum * sum;
        length += x[i] * x[i];
    }
    return sqrt(error / length) / fabs(value);
}

/* Values alone are checked against the lowest of the last run with vectors. */
static int time_case(const char *op, int vectors, int grid, double *lowest) {
    int cols = 0, error = 0;
    for (int j = 0; j < n; j++) {
        cols += j / BLOCK % ranks == rank;
    }
    const size_t size = (size_t)n * cols;
    double *a = calloc(3 * size + n, sizeof *a), *b = a + size, *x = b + size, *w = x + size;
    elpa_t solver = elpa_allocate(&error);
    const struct {
        const char *name;
        int value;
    } settings[] = {{"na", n},
                    {"nev", vectors ? vectors : n},
                    {"local_nrows", n},
                    {"local_ncols", cols},
                    {"nblk", BLOCK},
                    {"mpi_comm_parent", MPI_Comm_c2f(MPI_COMM_WORLD)},
                    {"process_row", 0},
                    {"process_col", rank},
                    {"blacs_context", grid}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        elpa_set_integer(solver, settings[i].name, settings[i].value, &error);
    }
    error = a ? elpa_setup(solver) : 1;
    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS && !error; repeat++) {
        elpa_set_integer(solver, "solver", ELPA_SOLVER_2STAGE, &error);
        for (size_t k = 0; k < size; k++) {
            const int64_t local = (int64_t)(k / n), i = (int64_t)(k % n);
            const int64_t j = (local / BLOCK * ranks + rank) * BLOCK + local % BLOCK;
            a[k] = entry(0, i, j), b[k] = entry(1, i, j);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        vectors ? elpa_generalized_eigenvectors_double(solver, a, b, w, x, 0, &error)
                : elpa_generalized_eigenvalues_double(solver, a, b, w, 0, &error);
        MPI_Barrier(MPI_COMM_WORLD);
        best = fmin(best, MPI_Wtime() - start);
    }
    if (rank == 0 && !error) {
        const double miss = vectors ? residual(w[0], x) : fabs(w[0] / *lowest - 1);
        *lowest = w[0];
        error = !(miss < 1e-11);
        printf("{\"op\":\"%s\",\"peer\":\"ELPA %d.%02d\",\"n\":%d,\"processes\":%d,"
               "\"peer_seconds\":%g,\"peer_error\":%g}\n",
               op, ELPA_API_VERSION / 10000, ELPA_API_VERSION / 100 % 100, n, ranks, best, miss);
    }
    elpa_deallocate(solver, &(int){});
    free(a);
    return error;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    n = argc == 2 ? (int)strtol(argv[1], nullptr, 10) : 0;
    int grid = 0;
    double lowest = 0;
    Cblacs_get(0, 0, &grid);
    Cblacs_gridinit(&grid, "R", 1, ranks);
    if (n < BLOCK * ranks || elpa_init(ELPA_API_VERSION) != ELPA_OK ||
        time_case("eig", n, grid, &lowest) || time_case("eig-values", 0, grid, &lowest) ||
        time_case("eig-lowest", n / 10, grid, &lowest)) {
        fprintf(stderr, "ELPA failed, or N is below %d for each process\n", BLOCK);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return MPI_Finalize();
}
