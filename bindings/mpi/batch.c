/* A batch over the ranks. A pencil's bits do not depend on its batch, so no pencil need travel. */
#include "team.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

egp_mpi_share egp_mpi_share_of(const egp_mpi_team *team, int64_t pencils) {
    if (!team || pencils < 0) {
        return (egp_mpi_share){};
    }
    const int64_t each = pencils / team->size, rest = pencils % team->size;
    return (egp_mpi_share){team->rank * each + (team->rank < rest ? team->rank : rest),
                           each + (team->rank < rest)};
}

/* The context's message counts from this rank's first pencil. */
static void adopt_failure(egp_mpi_team *team, egp_status status, int64_t first) {
    static const char prefix[] = "pencil ";
    const char *message = egp_message(team->ctx);
    if (strncmp(message, prefix, strlen(prefix)) != 0) {
        egp_team_fail(team, status, "rank %d: %s", team->rank, message);
        return;
    }
    char *cause;
    const int64_t pencil = first + strtoll(message + strlen(prefix), &cause, 10);
    egp_team_fail(team, status, "%s%" PRId64 "%s", prefix, pencil, cause);
    team->verdict.of_one_pencil = true;
}

egp_status egp_mpi_eig_batch(egp_mpi_team *team, egp_view a, egp_view b, egp_view w, egp_view x,
                             const egp_eig_options *options, egp_eig_result *results) {
    if (!egp_team_enter(team)) {
        return egp_team_status(team);
    }
    const egp_argument arguments[] = {{"the type of A", a.type},
                                      {"the order of A", a.rows},
                                      {"whether there is a B", b.batch != 0},
                                      {"whether vectors are wanted", x.batch != 0}};
    egp_require_alike(team, arguments, COUNT_OF(arguments), a.batch != 0);
    egp_require_options_alike(team, options ? options : &(egp_eig_options){}, a.batch != 0);
    int64_t end;
    MPI_Scan(&a.batch, &end, 1, MPI_INT64_T, MPI_SUM, team->ranks);
    if (!egp_agree(team)) {
        for (int64_t k = 0; results && k < a.batch; k++) {
            results[k] = (egp_eig_result){.status = team->verdict.status};
        }
    } else if (a.batch != 0) {
        adopt_failure(team, egp_eig_batch(team->ctx, a, b, w, x, options, results), end - a.batch);
    }
    return egp_team_leave(team);
}

/* ---- Gathering ---- */

static void check_batch(egp_mpi_team *team, const char *name, egp_view a) {
    if (a.batch == 0) {
        return;
    }
    if (a.memory != EGP_HOST) {
        REFUSE("rank %d: `%s` must be in host memory to be gathered", team->rank, name);
    } else if ((unsigned)a.type > EGP_I32 || a.rows < 0 || a.cols < 0 || a.batch < 0 ||
               a.ld < a.rows || a.stride < 0 || (!a.data && a.rows > 0 && a.cols > 0)) {
        REFUSE("rank %d: `%s` is not a valid view", team->rank, name);
    } else if (a.rows > INT_MAX / egp_type_size(a.type) || a.cols > INT_MAX || a.batch > INT_MAX) {
        REFUSE("rank %d: `%s` has more rows, columns or members than MPI counts", team->rank, name);
    }
}

static MPI_Datatype member_type(egp_view a) {
    const int64_t size = egp_type_size(a.type);
    MPI_Datatype matrix, member;
    MPI_Type_create_hvector((int)a.cols, (int)(a.rows * size), a.ld * size, MPI_BYTE, &matrix);
    MPI_Type_create_resized(matrix, 0, a.stride * size, &member);
    MPI_Type_commit(&member);
    MPI_Type_free(&matrix);
    return member;
}

static void gather(egp_mpi_team *team, int root, egp_view mine, egp_view all) {
    const int count = (int)mine.batch;
    MPI_Gather(&count, 1, MPI_INT, team->counts, 1, MPI_INT, root, team->ranks);
    for (int i = 1; team->rank == root && i < team->size; i++) {
        team->starts[i] = team->starts[i - 1] + team->counts[i - 1];
    }
    MPI_Datatype sent = member_type(mine), received = member_type(all);
    MPI_Gatherv(mine.data, count, sent, all.data, team->counts, team->starts, received, root,
                team->ranks);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
}

egp_status egp_mpi_gather(egp_mpi_team *team, int root, egp_view mine, egp_view all) {
    if (!egp_team_enter(team)) {
        return egp_team_status(team);
    }
    mine = mine.batch ? mine : egp_none();
    all = team->rank == root && all.batch ? all : egp_none();
    const egp_view either = mine.batch ? mine : all;
    const egp_argument shape[] = {{"the type to gather", either.type},
                                  {"the rows to gather", either.rows},
                                  {"the columns to gather", either.cols}};
    egp_require_alike(team, &(egp_argument){"the root", root}, 1, true);
    egp_require_alike(team, shape, COUNT_OF(shape), either.batch != 0);
    check_batch(team, "mine", mine);
    check_batch(team, "all", all);
    int64_t total;
    MPI_Allreduce(&mine.batch, &total, 1, MPI_INT64_T, MPI_SUM, team->ranks);
    if (root < 0 || root >= team->size) {
        REFUSE("the root is %d, but there are %d ranks", root, team->size);
    } else if (team->rank == root && (all.batch != total || all.type != either.type ||
                                      all.rows != either.rows || all.cols != either.cols)) {
        REFUSE("`all` must be a batch of %" PRId64 ", of the type and shape of `mine`", total);
    }
    if (egp_agree(team) && total > 0) {
        gather(team, root, mine, all);
    }
    return egp_team_leave(team);
}

static egp_view as_words(const egp_eig_result *results, int64_t count) {
    const int64_t words = sizeof *results / sizeof(int32_t);
    return egp_batch(egp_host_matrix(EGP_I32, words, 1, results, words), count, words);
}

egp_status egp_mpi_gather_results(egp_mpi_team *team, int root, const egp_eig_result *mine,
                                  int64_t count, egp_eig_result *all, int64_t total) {
    return egp_mpi_gather(team, root, as_words(mine, count), as_words(all, total));
}
