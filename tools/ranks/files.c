/* Each rank's part of a .npy file, by MPI-IO. */
#include "formats/transpose.h"
#include "formats/writers.h"
#include "ranks/ranks.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* About so many bytes move in one call. That bounds MPI's buffers, and its counts are ints. */
enum { BYTES_AT_ONCE = 1 << 22 };

/* An error is kept until the file is closed, since the other ranks go on calling. */
typedef struct shared_file {
    MPI_File handle;
    const char *verb, *name;
    MPI_Offset header_bytes;
    int error;
} shared_file;

static void note(shared_file *file, int error) {
    file->error = file->error ? file->error : error;
}

/* A full disk shows only as a short count. */
static void note_moved(shared_file *file, int error, const MPI_Status *status, int64_t bytes) {
    MPI_Count moved = 0;
    if (!error && bytes > 0) {
        MPI_Get_elements_x(status, MPI_BYTE, &moved);
    }
    note(file, error ? error : moved != bytes ? MPI_ERR_IO : MPI_SUCCESS);
}

static void require_sound(const shared_file *file) {
    if (file->error) {
        char cause[MPI_MAX_ERROR_STRING];
        MPI_Error_string(file->error, cause, &(int){});
        fail(EXIT_BAD_INPUT, "rank %d cannot %s %s: %s", this_rank(), file->verb, file->name,
             cause);
    }
    keep_step();
}

static void open_shared(shared_file *file, const char *path, int mode) {
    /* MPI_File_open may hang where only some ranks see the file. */
    if (access(path, mode == MPI_MODE_RDONLY ? R_OK : W_OK) != 0) {
        fail(EXIT_BAD_INPUT, "rank %d cannot %s %s, which must be on a file system that all share",
             this_rank(), file->verb, file->name);
    }
    keep_step();
    note(file, MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file->handle));
    require_sound(file);
}

static void close_shared(shared_file *file) {
    note(file, MPI_File_close(&file->handle));
    require_sound(file);
}

/* ---- Blocks. The file is a row of lines, dealt out by `across`, and each line by `along` ---- */

typedef struct pattern {
    egp_mpi_axis along, across;
    int element_bytes;
} pattern;

/* A panel is whole rounds of lines, so that each is dealt alike. All ranks get the same width. */
static int64_t panel_width(pattern p) {
    int64_t round = (int64_t)p.across.block * p.across.processes;
    int64_t bytes = (int64_t)p.along.size * p.across.block * p.element_bytes;
    int64_t width = p.across.place < 0 ? 1 : round * (BYTES_AT_ONCE / (bytes + 1) + 1);
    MPI_Allreduce(MPI_IN_PLACE, &width, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    return width;
}

/* Shows this rank its part of so many lines from `first` on. Returns how many of them it has. */
static int64_t view_panel(shared_file *file, pattern p, int64_t first, int64_t width) {
    int lines = (int)smaller(width, p.across.size - first);
    int64_t mine = egp_mpi_held(p.along, p.along.size) > 0 ? egp_mpi_held(p.across, lines) : 0;
    MPI_Datatype element, blocks;
    MPI_Type_contiguous(p.element_bytes, MPI_BYTE, &element);
    if (mine > 0) {
        MPI_Type_create_darray(
            p.along.processes * p.across.processes,
            p.along.place * p.across.processes + p.across.place, 2, (int[]){p.along.size, lines},
            (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC},
            (int[]){p.along.block, p.across.block}, (int[]){p.along.processes, p.across.processes},
            MPI_ORDER_FORTRAN, element, &blocks);
    } else {
        MPI_Type_dup(element, &blocks);
    }
    MPI_Type_commit(&blocks);
    MPI_Offset offset = file->header_bytes + first * p.along.size * p.element_bytes;
    note(file, MPI_File_set_view(file->handle, offset, MPI_BYTE, blocks, "native", MPI_INFO_NULL));
    MPI_Type_free(&blocks);
    MPI_Type_free(&element);
    return mine;
}

void require_blockwise(const matrix_file *file) {
    if (!file->is_npy || !gzdirect(file->stream)) {
        fail(
            EXIT_BAD_INPUT,
            "%s: ranks can read their blocks of one pencil only from an uncompressed .npy; convert "
            "it, or run one process",
            file->path);
    }
    double data_bytes = (double)file->rows * (double)file->cols * file->npy.size;
    if (file->most_bytes > (double)gztell(file->stream) + data_bytes) {
        fail(EXIT_BAD_INPUT, "%s: holds more data than its header declares", file->path);
    }
}

static egp_view read_pattern(shared_file *file, const char *path, npy_state npy, egp_type type,
                             const egp_mpi_matrix *layout) {
    pattern p = {npy.fortran_order ? layout->rows : layout->cols,
                 npy.fortran_order ? layout->cols : layout->rows, npy.size};
    int64_t width = panel_width(p), length = egp_mpi_held(p.along, p.along.size);
    egp_view a = new_matrix(type, layout->local.rows, layout->local.cols);
    egp_view raw = new_matrix(type, length, egp_mpi_held(p.across, smaller(width, p.across.size)));
    open_shared(file, path, MPI_MODE_RDONLY);
    for (int64_t first = 0; first < p.across.size; first += width) {
        raw.cols = view_panel(file, p, first, width);
        int64_t bytes = length * raw.cols * npy.size;
        MPI_Status status;
        int error = MPI_File_read_all(file->handle, raw.data, (int)bytes, MPI_BYTE, &status);
        note_moved(file, error, &status, bytes);
        npy_place_lines(npy, raw, egp_mpi_held(p.across, first), a);
    }
    MPI_Offset size = 0, data_bytes = (MPI_Offset)p.along.size * p.across.size * npy.size;
    note(file, MPI_File_get_size(file->handle, &size));
    note(file, data_bytes > 0 && size < file->header_bytes + data_bytes ? MPI_ERR_IO : MPI_SUCCESS);
    close_shared(file);
    free(raw.data);
    return a;
}

egp_view read_blocks(const matrix_file *file, const egp_mpi_matrix *layout, bool transposed) {
    npy_state npy = file->npy;
    npy.fortran_order ^= transposed;
    shared_file shared = {.verb = "read", .name = file->path, .header_bytes = gztell(file->stream)};
    return read_pattern(&shared, file->path, npy, file->type, layout);
}

/* ---- Writing. Rank 0 owns the output, and all write behind its header ---- */

static char temporary[2 * PATH_MAX];

static shared_file open_output(const char *path, output *vectors, egp_view shape, bool is_stack) {
    if (vectors) {
        write_npy_header(vectors, shape, is_stack);
        snprintf(temporary, sizeof temporary, "%s", temporary_path(vectors));
    }
    keep_step();
    MPI_Bcast(temporary, sizeof temporary, MPI_CHAR, 0, MPI_COMM_WORLD);
    signal(SIGXFSZ, SIG_IGN);
    shared_file file = {.verb = "write", .name = path, .header_bytes = NPY_HEADER_BYTES};
    open_shared(&file, temporary, MPI_MODE_WRONLY);
    return file;
}

/* Open MPI 4's collective write reports success on a full disk. */
static void read_back(shared_file *file, const egp_mpi_matrix *x) {
    egp_view a = x->local;
    npy_state npy = {'f', (int)egp_type_size(a.type), .fortran_order = true};
    egp_view written = read_pattern(file, temporary, npy, a.type, x);
    note(file,
         memcmp(written.data, a.data, a.rows * a.cols * npy.size) != 0 ? MPI_ERR_IO : MPI_SUCCESS);
    free(written.data);
    require_sound(file);
}

static void finish_output(void) {
    commit_outputs();
    keep_step();
}

void write_blocks(const char *path, output *vectors, const egp_mpi_matrix *x) {
    egp_view a = x->local;
    egp_view shape = egp_host_matrix(a.type, x->rows.size, x->cols.size, nullptr, x->rows.size);
    shared_file file = open_output(path, vectors, shape, false);
    pattern p = {x->rows, x->cols, (int)egp_type_size(a.type)};
    int64_t width = panel_width(p);
    for (int64_t first = 0; first < p.across.size; first += width) {
        int64_t lines = view_panel(&file, p, first, width),
                bytes = a.rows * lines * p.element_bytes;
        void *data = egp_block(a, 0, egp_mpi_held(p.across, first), a.rows, lines).data;
        MPI_Status status;
        int error = MPI_File_write_all(file.handle, data, (int)bytes, MPI_BYTE, &status);
        note_moved(&file, error, &status, bytes);
    }
    close_shared(&file);
    read_back(&file, x);
    finish_output();
}

void write_members(const char *path, output *vectors, egp_view x, int64_t first, int64_t total) {
    int64_t each = x.rows * x.cols * egp_type_size(x.type), run = BYTES_AT_ONCE / (each + 1) + 1;
    egp_view rows = new_batch(x.type, x.cols, x.rows, smaller(run, x.batch));
    shared_file file = open_output(path, vectors, egp_batch(x, total, x.stride), true);
    for (int64_t k = 0; k < x.batch; k += run) {
        int64_t count = smaller(run, x.batch - k);
        for (int64_t i = 0; i < count; i++) {
            transpose_into(egp_member(x, k + i), egp_member(rows, i));
        }
        for (int64_t at = 0; at < count * each; at += BYTES_AT_ONCE) {
            int64_t bytes = smaller(BYTES_AT_ONCE, count * each - at);
            MPI_Status status;
            int error = MPI_File_write_at(file.handle, file.header_bytes + (first + k) * each + at,
                                          (char *)rows.data + at, (int)bytes, MPI_BYTE, &status);
            note_moved(&file, error, &status, bytes);
        }
    }
    free(rows.data);
    close_shared(&file);
    finish_output();
}
