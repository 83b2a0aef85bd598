/* Starts MPI, and keeps the ranks in step. */
#include "ranks/ranks.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

static int rank, ranks, ranks_of_node;
static FILE *real_stderr;
static char *held;
static size_t held_length;

int this_rank(void) {
    return rank;
}

/* glibc lets stderr be assigned. */
void hold_reports(void) {
    FILE *memory = open_memstream(&held, &held_length);
    if (!memory) {
        fail(EXIT_UNAVAILABLE, "no memory for the report");
    }
    stderr = memory;
}

static void stop_holding(void) {
    if (stderr != real_stderr) {
        (void)fclose(stderr);
        stderr = real_stderr;
    }
}

/* The lowest rank with the highest status speaks for all. */
static void agree(int exit_status, const char *message) {
    int worst[] = {exit_status, rank};
    MPI_Allreduce(MPI_IN_PLACE, worst, 1, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
    if (worst[0] == EXIT_SUCCESS) {
        return;
    }
    stop_holding();
    if (worst[1] == rank) {
        fprintf(stderr, "%seigenport: %s\n", held ? held : "", message);
    }
    quick_exit(worst[0]);
}

void keep_step(void) {
    agree(EXIT_SUCCESS, "");
}

void release_reports(void) {
    enum { PIECE = 1 << 14 }; /* a shorter one is a rank's last */
    stop_holding();
    keep_step();
    for (size_t at = 0; rank > 0 && at <= held_length; at += PIECE) {
        int length = (int)smaller(PIECE, (int64_t)(held_length - at));
        MPI_Ssend(held + at, length, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    fputs(rank == 0 ? held : "", stderr);
    for (int sender = 1, length = 0; rank == 0 && sender < ranks; sender += length < PIECE) {
        char piece[PIECE];
        MPI_Status status;
        MPI_Recv(piece, PIECE, MPI_CHAR, sender, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_CHAR, &length);
        fprintf(stderr, "%.*s", length, piece);
    }
    free(held);
    held = nullptr;
}

void require_team(const egp_mpi_team *team, egp_status status) {
    if (status != EGP_OK) {
        fail(exit_status_of(status), "%s", in_command_terms(egp_mpi_message(team)));
    }
}

int likely_threads(void) {
    return (int)smaller(omp_get_max_threads(), larger(get_nprocs() / ranks_of_node, 1));
}

double gain_over(int threads, const request *r, const pencil_files *files, int64_t pencils) {
    int before = omp_get_max_threads();
    omp_set_num_threads(threads);
    double gain = gpu_gain(r, files, pencils);
    omp_set_num_threads(before);
    return gain;
}

egp_mpi_team *open_team(const backend_choice *choice, double gain) {
    keep_step();
    MPI_Allreduce(MPI_IN_PLACE, &gain, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    egp_context_options options = chosen_options(choice, gain >= 1);
    egp_mpi_team *team = nullptr;
    keep_step();
    egp_status status = egp_mpi_create(&team, MPI_COMM_WORLD, &options);
    require_team(team, status);
    omp_set_num_threads(egp_mpi_threads(team));
    apply_choice(egp_mpi_context(team), choice);
    keep_step();
    return team;
}

void require_node_memory(double bytes, const char *purpose) {
    require_memory(bytes * ranks_of_node, purpose);
}

void report_ranks(const egp_mpi_team *team) {
    int threads = egp_mpi_threads(team);
    fprintf(stderr, "%d ranks, the first with %d thread%s\n", ranks, threads,
            threads > 1 ? "s" : "");
}

static void require_same(uLong checksum, const char *what) {
    uLong of_first = checksum;
    keep_step();
    MPI_Bcast(&of_first, 1, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);
    if (checksum != of_first) {
        fail(EXIT_BAD_INPUT, "ranks 0 and %d have different %s; " OWN_JOB_HINT, rank, what);
    }
    keep_step();
}

static void finalize(void) {
    MPI_Finalize();
}

static void start(int argc, char **argv) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &(int){});
    /* This runs after temporaries are removed, as the launcher kills all ranks once one ends. */
    at_quick_exit(finalize);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &ranks_of_node);
    MPI_Comm_free(&node);
    real_stderr = stderr;
    fail_instead = agree;
    if (ranks != launched_ranks()) {
        fail(EXIT_UNAVAILABLE,
             "started on %d ranks, but MPI sees %d; use the launcher of the MPI in this build, "
             "or " OWN_JOB_HINT,
             launched_ranks(), ranks);
    }
    uLong checksum = 0;
    for (int i = 0; i < argc; i++) {
        checksum = crc32_z(checksum, (const Bytef *)argv[i], strlen(argv[i]) + 1);
    }
    require_same(checksum, "arguments");
}

static void open_on_all(pencil_files *files, const request *r, int count, char **paths) {
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && !S_ISREG(status.st_mode)) {
            fail(EXIT_BAD_INPUT, "%s: several ranks can share only a regular file", paths[i]);
        }
    }
    open_pencil(files, r, count, paths);
    const matrix_file *a = &files->a, *b = &files->b;
    const int64_t facts[] = {a->rows,     a->members, a->is_stack,          b->is_stack,
                             a->type,     b->type,    a->npy.fortran_order, b->npy.fortran_order,
                             a->npy.size, b->npy.size};
    require_same(crc32_z(0, (const Bytef *)facts, sizeof facts), "files");
}

int eig_on_ranks(int argc, char **argv) {
    start(argc, argv);
    hold_reports();
    request r = parse_request(argc, argv);
    release_reports();
    output *vectors = r.vectors_path && rank == 0 ? begin_output(r.vectors_path) : nullptr;
    pencil_files files;
    open_on_all(&files, &r, argc - optind, argv + optind);
    int status = (files.a.is_stack ? share_stack : share_pencil)(&r, &files, vectors);
    MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Finalize();
    return status;
}
