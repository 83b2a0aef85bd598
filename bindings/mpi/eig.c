/* One pencil over the ranks: the choice of engine, and the solve on rank 0 alone. */
#include "pencil.h"

#include <stdlib.h>

/* Rough costs in seconds, for all pairs in real double precision. The GPU is taken to be a quarter
 * as fast as an H100, and the engines to get half of what the cores give when alone. */
constexpr double gpu_per_cube = 1e-12;
constexpr double core_per_cube = 3e-10;
constexpr double latency_per_row = 5e-5;
constexpr double gathering_per_byte = 1e-9;

/* A, B and x as a whole on rank 0, without data. */
static egp_job whole_job(egp_mpi_team *team, const egp_job *job) {
    const int n = job->a.rows.size;
    egp_job whole = *job;
    whole.a = egp_new_layout(team, job->a.local.type, n, n, 1);
    whole.b = is_present(&job->b) ? whole.a : job->b;
    whole.x = is_present(&job->x) ? egp_layout_like(&whole.a, (int)job->result.count) : job->x;
    whole.options.overwrite = true;
    return whole;
}

static double bytes_of(const egp_job *job) {
    return egp_local_bytes(&job->a) + egp_local_bytes(&job->b) + egp_local_bytes(&job->x);
}

static bool fits_gpu(egp_mpi_team *team, const egp_job *whole) {
    const egp_device_info *device = egp_device(team->ctx);
    size_t bytes = 0;
    return device->memory == EGP_DEVICE &&
           egp_eig_workspace(team->ctx, whole->a.local, whole->b.local, whole->w, whole->x.local,
                             &whole->options, &bytes) == EGP_OK &&
           bytes <= device->memory_bytes && (!team->memory_limit || bytes <= team->memory_limit);
}

static bool repays_gathering(egp_mpi_team *team, const egp_job *job) {
    const egp_job whole = whole_job(team, job);
    const double n = job->a.rows.size;
    const double cube = n * n * n * (egp_is_complex(job->a.local.type) ? 4 : 1);
    const double gathered = cube * gpu_per_cube + bytes_of(&whole) * gathering_per_byte;
    const double spread = cube * core_per_cube / team->size / team->threads + n * latency_per_row;
    int repays = team->rank == 0 && gathered < spread && fits_gpu(team, &whole);
    MPI_Bcast(&repays, 1, MPI_INT, 0, team->ranks);
    return repays;
}

/* The caller's A and B stay as they were. */
static void solve_gathered(egp_mpi_team *team, egp_job *job) {
    egp_job whole = whole_job(team, job);
    const int n = job->a.rows.size, count = (int)job->result.count;
    egp_require_memory(team, bytes_of(&whole) + bytes_of(job));
    whole.a = egp_new_matrix(team, whole.a);
    whole.b = egp_new_matrix(team, whole.b);
    whole.x = egp_new_matrix(team, whole.x);
    if (egp_agree(team)) {
        egp_copy_columns(team, &job->a, 0, n, &whole.a);
        if (is_present(&job->b)) {
            egp_copy_columns(team, &job->b, 0, n, &whole.b);
        }
        if (team->rank == 0) {
            const egp_status status = egp_eig(team->ctx, whole.a.local, whole.b.local, job->w,
                                              whole.x.local, &whole.options, &whole.result);
            egp_team_fail(team, status, "%s", egp_message(team->ctx));
        }
        MPI_Bcast(&whole.result, sizeof whole.result, MPI_BYTE, 0, team->ranks);
        job->result = whole.result;
    }
    if (egp_agree(team)) {
        MPI_Bcast(job->w.data, count, is_single(job->w.type) ? MPI_FLOAT : MPI_DOUBLE, 0,
                  team->ranks);
        if (is_present(&job->x)) {
            egp_copy_columns(team, &whole.x, 0, count, &job->x);
        }
    }
    free(whole.a.local.data);
    free(whole.b.local.data);
    free(whole.x.local.data);
}

static void solve(egp_mpi_team *team, egp_job *job) {
    const egp_eig_options *options = &job->options;
    const int n = job->a.rows.size;
    const bool some = options->range == EGP_INDEX, automatic = job->engine == EGP_MPI_AUTOMATIC;
    const egp_eig_result start = {.first = some ? options->first : 0,
                                  .count = some ? options->last - options->first + 1 : n,
                                  .rank = n,
                                  .condition = 1};
    job->result = start;
    if (n > 0 && (automatic ? repays_gathering(team, job) : job->engine == EGP_MPI_GATHERED)) {
        job->engine = EGP_MPI_GATHERED;
        solve_gathered(team, job);
        /* Others may be using the GPU's memory, or rank 0's node may be too small. */
        if (!automatic || team->verdict.status != EGP_NO_MEMORY) {
            return;
        }
        team->verdict = (egp_verdict){};
        job->result = start;
    }
    if (automatic) {
        job->engine = suits_elpa(job) ? EGP_MPI_ELPA : EGP_MPI_SCALAPACK;
    }
    if (n > 0) {
        egp_solve_distributed(team, job);
    }
}

egp_status egp_mpi_eig(egp_mpi_team *team, egp_mpi_matrix a, egp_mpi_matrix b, egp_view w,
                       egp_mpi_matrix x, const egp_eig_options *options, egp_mpi_engine *engine,
                       egp_eig_result *result) {
    egp_job job = {a,
                   b,
                   x,
                   w,
                   options ? *options : (egp_eig_options){},
                   .engine = engine ? *engine : EGP_MPI_AUTOMATIC};
    if (egp_team_enter(team)) {
        if (egp_check_job(team, &job)) {
            solve(team, &job);
        }
        egp_team_leave(team);
    }
    job.result.status = egp_team_status(team);
    if (engine) {
        *engine = job.engine;
    }
    if (result) {
        *result = job.result;
    }
    return job.result.status;
}
