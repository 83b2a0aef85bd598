#include "team.h"

#include <omp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

/* ---- Failures ---- */

void egp_team_fail(egp_mpi_team *team, egp_status status, const char *format, ...) {
    if (team->verdict.status == EGP_OK && status != EGP_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(team->verdict.message, sizeof team->verdict.message, format, arguments);
        va_end(arguments);
        team->verdict.status = status;
    }
}

bool egp_agree(egp_mpi_team *team) {
    const egp_verdict *mine = &team->verdict;
    int gravest[] = {mine->status == EGP_OK ? 0 : mine->of_one_pencil ? 1 : 2, team->rank};
    MPI_Allreduce(MPI_IN_PLACE, gravest, 1, MPI_2INT, MPI_MAXLOC, team->ranks);
    if (gravest[0]) {
        MPI_Bcast(&team->verdict, sizeof team->verdict, MPI_BYTE, gravest[1], team->ranks);
    }
    return !gravest[0];
}

void egp_require_alike(egp_mpi_team *team, const egp_argument *arguments, int count, bool matter) {
    int64_t extremes[count][2]; /* the greatest value, and the complement of the least */
    for (int i = 0; i < count; i++) {
        extremes[i][0] = matter ? arguments[i].value : INT64_MIN;
        extremes[i][1] = matter ? ~arguments[i].value : INT64_MIN;
    }
    MPI_Allreduce(MPI_IN_PLACE, extremes, 2 * count, MPI_INT64_T, MPI_MAX, team->ranks);
    for (int i = 0; i < count; i++) {
        if (extremes[i][0] > ~extremes[i][1]) {
            REFUSE("the ranks differ in %s", arguments[i].name);
        }
    }
}

static int64_t bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

void egp_require_options_alike(egp_mpi_team *team, const egp_eig_options *options, bool matter) {
    const bool index = options->range == EGP_INDEX, interval = options->range == EGP_INTERVAL;
    const egp_argument arguments[] = {{"options.problem", options->problem},
                                      {"options.triangle", options->triangle},
                                      {"options.range", options->range},
                                      {"options.first", index ? options->first : 0},
                                      {"options.last", index ? options->last : 0},
                                      {"options.low", interval ? bits_of(options->low) : 0},
                                      {"options.high", interval ? bits_of(options->high) : 0},
                                      {"options.reduction", options->reduction},
                                      {"options.drop_tolerance", bits_of(options->drop_tolerance)},
                                      {"options.condense", options->condense},
                                      {"options.accept_singular", options->accept_singular}};
    egp_require_alike(team, arguments, COUNT_OF(arguments), matter);
}

/* ---- Memory ---- */

static double node_memory(void) {
    struct sysinfo node = {};
    sysinfo(&node);
    return ((double)node.totalram + (double)node.totalswap) * node.mem_unit;
}

void egp_require_memory(egp_mpi_team *team, double bytes) {
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_SUM, team->node);
    if (bytes > node_memory()) {
        egp_team_fail(team, EGP_NO_MEMORY,
                      "out of memory: the node of rank %d needs %.3g GB, and has %.3g GB",
                      team->rank, bytes / 1e9, node_memory() / 1e9);
    }
}

void *egp_team_memory(egp_mpi_team *team, int64_t count, int64_t size) {
    void *data = team->verdict.status == EGP_OK ? calloc(count + 1, size) : nullptr;
    if (!data) {
        egp_team_fail(team, EGP_NO_MEMORY, "out of memory: rank %d cannot allocate %.3g GB",
                      team->rank, (double)count * (double)size / 1e9);
    }
    return data;
}

/* ---- Calls ---- */

bool egp_team_enter(egp_mpi_team *team) {
    if (!team || !team->is_open) {
        return false;
    }
    team->verdict = (egp_verdict){};
    team->callers_threads = omp_get_max_threads();
    omp_set_num_threads(team->threads);
    return true;
}

egp_status egp_team_leave(egp_mpi_team *team) {
    omp_set_num_threads(team->callers_threads);
    egp_agree(team);
    return team->verdict.status;
}

egp_status egp_team_status(const egp_mpi_team *team) {
    return team ? team->verdict.status : EGP_INVALID_ARGUMENT;
}

/* ---- Teams ---- */

/* Each processor is divided among the ranks that may run on it, whether bound or not. */
static int share_of_cores(MPI_Comm node) {
    cpu_set_t mine;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    int users[CPU_SETSIZE];
    for (int i = 0; i < CPU_SETSIZE; i++) {
        users[i] = CPU_ISSET(i, &mine) != 0;
    }
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    double share = 1e-6; /* so that three thirds are one */
    for (int i = 0; i < CPU_SETSIZE; i++) {
        share += CPU_ISSET(i, &mine) ? 1.0 / users[i] : 0;
    }
    return getenv("OMP_NUM_THREADS") ? omp_get_max_threads() : share < 1 ? 1 : (int)share;
}

static void open_context(egp_mpi_team *team, const egp_context_options *options) {
    const egp_status status = egp_create(&team->ctx, options);
    egp_team_fail(team, status, "rank %d: %s", team->rank, egp_message(team->ctx));
}

/* A node's first rank counts the GPUs, so that no other takes memory on one that is not its own. */
static void open_contexts(egp_mpi_team *team, egp_context_options options) {
    struct {
        char backend[32];
        int gpus;
    } found = {};
    int place;
    MPI_Comm_rank(team->node, &place);
    if (place == 0) {
        open_context(team, &options);
    }
    const egp_device_info *device = egp_device(team->ctx);
    if (device) {
        snprintf(found.backend, sizeof found.backend, "%s", device->backend);
        found.gpus = device->memory == EGP_DEVICE ? device->device_count : 0;
    }
    MPI_Bcast(&found, sizeof found, MPI_BYTE, 0, team->node);
    if (place > 0 && found.backend[0]) {
        options.backend = options.backend ? options.backend : found.backend;
        if (found.gpus && strcmp(options.backend, "cpu") != 0) {
            options.device = (options.device + place) % found.gpus;
        }
        open_context(team, &options);
    }
}

egp_status egp_mpi_create(egp_mpi_team **created, MPI_Comm communicator,
                          const egp_context_options *options) {
    int started, finished;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (created) {
        *created = nullptr;
    }
    if (!created || !started || finished || communicator == MPI_COMM_NULL) {
        return EGP_INVALID_ARGUMENT;
    }
    int size;
    MPI_Comm_size(communicator, &size);
    egp_mpi_team *team = calloc(1, sizeof *team + 3 * sizeof(int) * size);
    int all_have_one = team != nullptr;
    MPI_Allreduce(MPI_IN_PLACE, &all_have_one, 1, MPI_INT, MPI_LAND, communicator);
    if (!team || !all_have_one) {
        free(team);
        return EGP_NO_MEMORY;
    }
    *created = team;
    team->size = size;
    team->counts = (int *)(team + 1);
    team->starts = team->counts + size;
    team->grids = team->starts + size;
    team->memory_limit = options ? options->memory_limit : 0;
    MPI_Comm_dup(communicator, &team->ranks);
    /* Ranks that cannot talk cannot agree on a status. */
    MPI_Comm_set_errhandler(team->ranks, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(team->ranks, &team->rank);
    MPI_Comm_split_type(team->ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &team->node);
    team->threads = share_of_cores(team->node);
    team->is_open = true;
    egp_team_enter(team);
    open_contexts(team, options ? *options : (egp_context_options){});
    team->is_open = egp_team_leave(team) == EGP_OK;
    return team->verdict.status;
}

void egp_mpi_destroy(egp_mpi_team *team) {
    if (!team) {
        return;
    }
    if (team->close_grids) {
        team->close_grids(team);
    }
    egp_destroy(team->ctx);
    MPI_Comm_free(&team->node);
    MPI_Comm_free(&team->ranks);
    free(team);
}

const char *egp_mpi_message(const egp_mpi_team *team) {
    return team ? team->verdict.message
                : "there is no team: it needs a running MPI, a communicator, and memory";
}

egp_context *egp_mpi_context(const egp_mpi_team *team) {
    return team ? team->ctx : nullptr;
}

int egp_mpi_threads(const egp_mpi_team *team) {
    return team ? team->threads : 0;
}

const char *egp_mpi_engine_name(egp_mpi_engine engine) {
    static const char *const names[] = {"automatic", "ELPA", "ScaLAPACK", "gathered"};
    return (unsigned)engine <= EGP_MPI_GATHERED ? names[engine] : "unknown engine";
}
