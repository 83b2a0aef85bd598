/* One pencil over the ranks, of which each holds only its blocks. */
#include "formats/writers.h"
#include "ranks/ranks.h"

#include <stdio.h>
#include <stdlib.h>

/* ELPA and ScaLAPACK take 2 to 13 times as long as egp_eig with a thread for each rank. */
enum { ENGINE_SLOWDOWN = 6 };

/* A peak, with its element and the opposite one. */
typedef struct finding {
    peak peak;
    double complex value, opposite;
} finding;

static void raise_finding(finding *top, finding f) {
    if (raise_peak(&top->peak, f.peak)) {
        *top = f;
    }
}

static matrix_entry entry_of(finding f) {
    return (matrix_entry){f.peak.row, f.peak.col, f.value};
}

static finding of_all_ranks(finding mine) {
    int ranks = launched_ranks();
    finding *all = new_array(ranks, sizeof *all);
    keep_step();
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, MPI_COMM_WORLD);
    finding top = all[0];
    for (int i = 1; i < ranks; i++) {
        raise_finding(&top, all[i]);
    }
    free(all);
    return top;
}

/* The file is read twice, so that each rank has its elements' opposites too. */
static egp_mpi_matrix read_hermitian_blocks(egp_mpi_team *team, matrix_file *file, const char *name,
                                            egp_type type) {
    egp_mpi_matrix a;
    require_team(team, egp_mpi_allocate(team, type, file->rows, file->rows, &a));
    egp_view blocks = read_blocks(file, &a, false), opposites = read_blocks(file, &a, true);
    finding size = {}, asymmetry = {};
    for (int64_t j = 0; j < blocks.cols; j++) {
        for (int64_t i = 0; i < blocks.rows; i++) {
            double complex value = element(blocks, i, j), opposite = element(opposites, i, j);
            finding f = {{largest_part(value), egp_mpi_index(a.rows, i), egp_mpi_index(a.cols, j)},
                         value,
                         opposite};
            raise_finding(&size, f);
            f.peak.value = f.peak.row >= f.peak.col ? largest_part(value - conj(opposite)) : 0;
            raise_finding(&asymmetry, f);
            set_element(a.local, i, j, value);
        }
    }
    free(blocks.data);
    free(opposites.data);
    close_matrix_file(file);
    size = of_all_ranks(size);
    asymmetry = of_all_ranks(asymmetry);
    require_no_complaint(
        judge_elements(file, name, type, entry_of(size), entry_of(asymmetry), asymmetry.opposite));
    keep_step();
    return a;
}

static void require_offered(const request *r, const pencil_files *files) {
    const char *owner = "a stack or a single process, not to one pencil on several ranks";
    require_use(r->check, false, "--check", owner);
    require_use(r->run.profile, false, "--profile", owner);
    require_use(r->solve.range == EGP_INTERVAL, false, "--interval", owner);
    require_use(r->solve.drop_tolerance > 0, false, "--drop-tol", owner);
    require_use(r->solve.condense, false, "--condense", owner);
    require_blockwise(&files->a);
    if (files->has_b) {
        require_blockwise(&files->b);
    }
    /* The matrices, and a file's blocks twice over while it is read. */
    double each = matrix_bytes(files->type, files->a.rows, files->a.rows) / launched_ranks();
    require_node_memory((3 + files->has_b) * each, "the node's part of the pencil");
}

int share_pencil(const request *r, pencil_files *files, output *vectors) {
    require_offered(r, files);
    egp_type type = files->type;
    int64_t n = files->a.rows;
    egp_mpi_engine engine = (egp_mpi_engine)r->engine;
    bool may_gather = engine == EGP_MPI_AUTOMATIC || engine == EGP_MPI_GATHERED;
    egp_view w = new_matrix(egp_real_type(type), most_pairs(r, n), 1);
    const backend_choice cpu = {.options.backend = "cpu"}; /* only rank 0 can use a GPU */
    double gain = may_gather ? ENGINE_SLOWDOWN * gain_over(launched_ranks(), r, files, 1) : 0;
    egp_mpi_team *team = open_team(this_rank() == 0 ? &r->run.backend : &cpu, gain);
    egp_mpi_matrix a = read_hermitian_blocks(team, &files->a, "A", type), b = {}, x = {};
    if (files->has_b) {
        b = read_hermitian_blocks(team, &files->b, "B", type);
    }
    if (!r->values_only) {
        require_team(team, egp_mpi_allocate(team, type, n, w.rows, &x));
    }
    egp_eig_result result;
    double start = wall_seconds();
    require_team(team, egp_mpi_eig(team, a, b, w, x, &r->solve, &engine, &result));
    if (this_rank() == 0) {
        report_solve(r, type, result, wall_seconds() - start);
        if (engine == EGP_MPI_GATHERED) {
            fputs(", gathered", stderr);
            report_backend(egp_mpi_context(team), &r->run.backend);
        } else {
            fprintf(stderr, " on %s\n", egp_mpi_engine_name(engine));
        }
        if (files->has_b) {
            report_condition(result, n);
        }
        report_ranks(team);
        print_values(w);
    }
    keep_step();
    if (r->vectors_path) {
        write_blocks(r->vectors_path, vectors, &x);
    }
    void *const held[] = {a.local.data, b.local.data, x.local.data, w.data};
    for (int i = 0; i < COUNT_OF(held); i++) {
        free(held[i]);
    }
    egp_mpi_destroy(team);
    return EXIT_SUCCESS;
}
