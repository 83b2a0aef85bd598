/* Grids, block-cyclic matrices, and copies between them. */
#include "pencil.h"
#include "scalapack.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 32,
    ELPA_BAND = 32, /* rounded up to whole blocks */
    /* A caller's blocks outside this range are worth a copy. */
    LEAST_BLOCK = 8,
    LARGEST_BLOCK = 256,
    /* p?gemr2d buffers all that it moves, and ends the program if it cannot. */
    MOST_ELEMENTS_MOVED = 1 << 20,
    UNMADE = -2 /* BLACS has -1 for a grid that leaves this rank out */
};

static egp_mpi_axis axis_of(int size, int block, int source, int processes, int coordinate) {
    const bool holds =
        coordinate >= 0 && size >= 0 && block > 0 && 0 <= source && source < processes;
    return (egp_mpi_axis){size, block, processes,
                          holds ? (coordinate - source + processes) % processes : -1};
}

egp_mpi_matrix egp_mpi_wrap(egp_type type, const void *data, const int descriptor[9]) {
    if (!descriptor) {
        return (matrix){};
    }
    const int *d = descriptor;
    int rows, cols, row, col;
    Cblacs_gridinfo(d[CTXT_], &rows, &cols, &row, &col);
    matrix a = {.rows = axis_of(d[M_], d[MB_], d[RSRC_], rows, row),
                .cols = axis_of(d[N_], d[NB_], d[CSRC_], cols, col)};
    a.local = egp_host_matrix(type, egp_mpi_held(a.rows, d[M_]), egp_mpi_held(a.cols, d[N_]), data,
                              d[LLD_]);
    memcpy(a.descriptor, d, sizeof a.descriptor);
    return a;
}

static void close_grids(egp_mpi_team *team) {
    for (int i = 0; i < team->size; i++) {
        if (team->grids[i] >= 0) {
            Cblacs_gridexit(team->grids[i]);
        }
    }
}

/* The longer side of the squarest grid. */
static int columns_of_grid(int ranks) {
    int sides[2] = {};
    MPI_Dims_create(ranks, 2, sides);
    return sides[0];
}

/* Of the lowest ranks. */
static int grid_of(egp_mpi_team *team, int ranks) {
    for (int i = 0; !team->close_grids && i < team->size; i++) {
        team->grids[i] = UNMADE;
    }
    team->close_grids = close_grids;
    int *grid = &team->grids[ranks - 1];
    if (*grid == UNMADE) {
        const int system = *grid = Csys2blacs_handle(team->ranks), cols = columns_of_grid(ranks);
        Cblacs_gridinit(grid, "R", ranks / cols, cols);
        Cfree_blacs_system_handle(system);
    }
    return *grid;
}

matrix egp_layout_like(const matrix *a, int cols) {
    matrix like = *a;
    like.descriptor[N_] = cols;
    like.descriptor[LLD_] = a->local.rows > 0 ? (int)a->local.rows : 1;
    return egp_mpi_wrap(a->local.type, nullptr, like.descriptor);
}

matrix egp_new_layout(egp_mpi_team *team, egp_type type, int rows, int cols, int most) {
    while (most > 1 && columns_of_grid(most) > rows / BLOCK) {
        most--;
    }
    const int descriptor[9] = {1, grid_of(team, most), rows, cols, BLOCK, BLOCK};
    const matrix a = egp_mpi_wrap(type, nullptr, descriptor);
    return egp_layout_like(&a, cols);
}

static bool everywhere(egp_mpi_team *team, int holds) {
    MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND, team->ranks);
    return holds;
}

/* ELPA fails where a rank holds nothing, and so does p?syevd on a single block. And ELPA 2022's
 * complex vectors can be wrong unless each row of ranks gets a whole band of the reduced matrix.
 * egp_new_layout meets all that, as its grids are no taller than wide. */
bool egp_suits_engines(egp_mpi_team *team, const matrix *a) {
    const int *d = a->descriptor, block = d[MB_];
    const bool regular = block == d[NB_] && LEAST_BLOCK <= block && block <= LARGEST_BLOCK &&
                         d[RSRC_] == 0 && d[CSRC_] == 0;
    const int band = regular ? (ELPA_BAND + block - 1) / block * block : 0;
    return everywhere(team, regular && a->local.rows >= block && a->local.cols >= block &&
                                d[M_] >= band * a->rows.processes);
}

bool egp_same_layout(egp_mpi_team *team, const matrix *a, const matrix *b) {
    const int *d = a->descriptor, *e = b->descriptor;
    return everywhere(team, d[CTXT_] == e[CTXT_] && d[MB_] == e[MB_] && d[NB_] == e[NB_] &&
                                d[RSRC_] == e[RSRC_] && d[CSRC_] == e[CSRC_]);
}

double egp_local_bytes(const matrix *a) {
    return (double)a->local.rows * (double)a->local.cols * (double)egp_type_size(a->local.type);
}

matrix egp_new_matrix(egp_mpi_team *team, matrix layout) {
    const egp_view a = layout.local;
    if (is_present(&layout) && !a.data) {
        layout.local.data = egp_team_memory(team, a.rows * a.cols, egp_type_size(a.type));
    }
    return layout;
}

egp_status egp_mpi_allocate(egp_mpi_team *team, egp_type type, int64_t rows, int64_t cols,
                            egp_mpi_matrix *made) {
    matrix a = {};
    if (egp_team_enter(team)) {
        const egp_argument shape[] = {
            {"the type", type}, {"the rows", rows}, {"the columns", cols}};
        egp_require_alike(team, shape, COUNT_OF(shape), true);
        if (!made || (unsigned)type > EGP_C64 || (uint64_t)rows > INT_MAX ||
            (uint64_t)cols > INT_MAX) {
            REFUSE("a matrix needs a place, a floating type, and sizes from 0 to %d", INT_MAX);
        }
        if (egp_agree(team)) {
            a = egp_new_layout(team, type, (int)rows, (int)cols, team->size);
            egp_require_memory(team, egp_local_bytes(&a));
            a = egp_new_matrix(team, a);
        }
        if (egp_team_leave(team) != EGP_OK) {
            free(a.local.data);
            a = (matrix){};
        }
    }
    if (made) {
        *made = a;
    }
    return egp_team_status(team);
}

static void copy_locally(const matrix *from, int count, const matrix *to) {
    const egp_view a = from->local, b = to->local;
    const int64_t cols =
        a.rows > 0 && a.data && b.data && a.data != b.data ? egp_mpi_held(from->cols, count) : 0;
    for (int64_t j = 0; j < cols; j++) {
        memcpy(egp_block(b, 0, j, b.rows, 1).data, egp_block(a, 0, j, a.rows, 1).data,
               a.rows * egp_type_size(a.type));
    }
}

void egp_copy_columns(egp_mpi_team *team, const matrix *from, int first, int count,
                      const matrix *to) {
    if (first == 0 && egp_same_layout(team, from, to)) {
        copy_locally(from, count, to);
        return;
    }
    const int context = grid_of(team, team->size), rows = to->rows.size;
    int tallest = (int)(from->local.rows > to->local.rows ? from->local.rows : to->local.rows);
    MPI_Allreduce(MPI_IN_PLACE, &tallest, 1, MPI_INT, MPI_MAX, team->ranks);
    const int width = MOST_ELEMENTS_MOVED / tallest + 1;
    for (int j = 0; j < count; j += width) {
        egp_redistribute((egp_corner){from, 0, first + j}, (egp_corner){to, 0, j}, rows,
                         count - j < width ? count - j : width, context);
    }
}
