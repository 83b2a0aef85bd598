/* A stack over the ranks. Only eigenvalues and statuses travel. */
#include "ranks/ranks.h"

#include <stdlib.h>

/* Reports and prints on rank 0. Returns widest_result of the whole stack. */
static int64_t print_all(egp_mpi_team *team, const request *r, const stack *mine, int64_t total,
                         double seconds) {
    int64_t count = this_rank() == 0 ? total : 0;
    stack all = {.input = mine->input,
                 .w = new_batch(mine->w.type, mine->w.rows, 1, count),
                 .results = new_array(count, sizeof *all.results)};
    keep_step();
    require_team(team, egp_mpi_gather(team, 0, mine->w, all.w));
    require_team(team,
                 egp_mpi_gather_results(team, 0, mine->results, mine->w.batch, all.results, count));
    int64_t widest = widest_result(&all);
    MPI_Bcast(&widest, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
    if (this_rank() == 0) {
        report_stack(egp_mpi_context(team), r, &all, seconds);
        report_ranks(team);
        print_stack(&all, widest);
    }
    free(all.w.data);
    free(all.results);
    return widest;
}

int share_stack(const request *r, pencil_files *files, output *vectors) {
    int64_t total = files->a.members;
    double gain = gain_over(likely_threads(), r, files, (total - 1) / launched_ranks() + 1);
    egp_mpi_team *team = open_team(&r->run.backend, gain);
    egp_context *ctx = egp_mpi_context(team);
    egp_mpi_share share = egp_mpi_share_of(team, total);
    require_node_memory((double)share.count * bytes_per_pencil(r, files), "the node's share");
    hold_reports();
    stack s = load_stack(ctx, r, files, share.first, share.count);
    release_reports();

    egp_reset_profile(ctx, r->run.profile);
    double start = wall_seconds();
    egp_status status =
        egp_mpi_eig_batch(team, s.input.a, s.input.b, s.w, s.x, &s.options, s.results);
    if (exit_status_of(status) == EXIT_UNAVAILABLE) {
        require_team(team, status);
    }
    int64_t widest = print_all(team, r, &s, total, wall_seconds() - start);
    hold_reports();
    explain_failures(ctx, &s);
    release_reports();
    if (r->vectors_path) {
        write_members(r->vectors_path, vectors, padded_vectors(&s, widest), s.first, total);
    }
    if (r->check) {
        hold_reports();
        check_stack(ctx, &s);
        release_reports();
    }
    free_stack(&s);
    egp_mpi_destroy(team);
    return s.exit_status;
}
