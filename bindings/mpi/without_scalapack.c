/* The calls for one pencil, in a build that can only spread batches. */
#include "team.h"

static egp_status refuse(egp_mpi_team *team) {
    if (!egp_team_enter(team)) {
        return egp_team_status(team);
    }
    egp_team_fail(team, EGP_NO_BACKEND,
                  "one pencil over several ranks needs ScaLAPACK, which is not in this build");
    return egp_team_leave(team);
}

egp_mpi_matrix egp_mpi_wrap(egp_type type, const void *data, const int descriptor[9]) {
    (void)type, (void)data, (void)descriptor;
    return (egp_mpi_matrix){};
}

egp_status egp_mpi_allocate(egp_mpi_team *team, egp_type type, int64_t rows, int64_t cols,
                            egp_mpi_matrix *matrix) {
    if (matrix) {
        *matrix = (egp_mpi_matrix){.local = egp_host_matrix(type, rows, cols, nullptr, rows)};
    }
    return refuse(team);
}

// NOLINTBEGIN(readability-non-const-parameter)
egp_status egp_mpi_eig(egp_mpi_team *team, egp_mpi_matrix, egp_mpi_matrix, egp_view, egp_mpi_matrix,
                       const egp_eig_options *, egp_mpi_engine *, egp_eig_result *result) {
    const egp_status status = refuse(team);
    if (result) {
        *result = (egp_eig_result){.status = status};
    }
    return status;
}
// NOLINTEND(readability-non-const-parameter)
