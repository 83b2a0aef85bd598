#include <eigenport/mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 199 };

/* Each rank fills its own blocks of a tridiagonal matrix. */
static void fill(egp_mpi_matrix m, double diagonal, double beside) {
    double *data = m.local.data;
    for (int64_t j = 0; j < m.local.cols; j++) {
        for (int64_t i = 0; i < m.local.rows; i++) {
            int64_t distance = llabs(egp_mpi_index(m.rows, i) - egp_mpi_index(m.cols, j));
            data[i + j * m.local.ld] = distance == 0 ? diagonal : distance == 1 ? beside : 0;
        }
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    egp_mpi_team *team;
    egp_mpi_matrix a = {}, b = {}, x = {}; /* or egp_mpi_wrap(EGP_F64, data, descriptor) */
    egp_eig_options middle = {.range = EGP_INDEX, .first = N / 2, .last = N / 2};
    double w = 0;
    bool failed = egp_mpi_create(&team, MPI_COMM_WORLD, nullptr) ||
                  egp_mpi_allocate(team, EGP_F64, N, N, &a) ||
                  egp_mpi_allocate(team, EGP_F64, N, N, &b) ||
                  egp_mpi_allocate(team, EGP_F64, N, 1, &x);
    if (!failed) {
        fill(a, 2, -1);
        fill(b, 4, 1);
        egp_view values = egp_host_matrix(EGP_F64, 1, 1, &w, 1);
        failed = egp_mpi_eig(team, a, b, values, x, &middle, nullptr, nullptr);
    }
    failed ? puts(egp_mpi_message(team)) : printf("%g\n", w); /* 0.5, on every rank */
    free(a.local.data);
    free(b.local.data);
    free(x.local.data);
    egp_mpi_destroy(team);
    MPI_Finalize();
    return failed;
}
