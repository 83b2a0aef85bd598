#include "formats/transpose.h"

#include <string.h>

static inline void scatter_columns(egp_view a, egp_view t, int64_t size) {
    for (int64_t j = 0; j < a.cols; j++) {
        prefetch_ahead(a, j);
        for (int64_t i = 0; i < a.rows; i++) {
            memcpy((char *)t.data + (j + i * (TILE + 1)) * size,
                   (const char *)a.data + (i + j * a.ld) * size, (size_t)size);
        }
    }
}

egp_view transposed_tile(egp_view a, int64_t row, int64_t col, tile *room) {
    a = egp_block(a, row, col, smaller(TILE, a.rows - row), smaller(TILE, a.cols - col));
    egp_view t = egp_host_matrix(a.type, a.cols, a.rows, room, TILE + 1);
    switch (egp_type_size(a.type)) { /* a constant size makes each memcpy one move */
    case 4:
        scatter_columns(a, t, 4);
        break;
    case 8:
        scatter_columns(a, t, 8);
        break;
    default:
        scatter_columns(a, t, 16);
    }
    return t;
}

static void put_tile(egp_view t, egp_view a, int64_t row, int64_t col) {
    const int64_t size = egp_type_size(t.type);
    for (int64_t j = 0; j < t.cols; j++) {
        memcpy((char *)a.data + (row + (col + j) * a.ld) * size, (char *)t.data + j * t.ld * size,
               (size_t)(t.rows * size));
    }
}

void transpose_into(egp_view a, egp_view t) {
    tile room;
    for (int64_t j = 0; j < a.cols; j += TILE) {
        for (int64_t i = 0; i < a.rows; i += TILE) {
            put_tile(transposed_tile(a, i, j, &room), t, j, i);
        }
    }
}

void transpose_in_place(egp_view a) {
    int64_t bands = (a.rows + TILE - 1) / TILE;
#pragma omp parallel for schedule(dynamic,                                                         \
                                      PARALLEL_FROM / (a.rows * a.rows + 1) +                      \
                                              1) if (a.batch * a.rows * a.rows > PARALLEL_FROM)
    for (int64_t k = 0; k < a.batch * bands; k++) {
        egp_view member = egp_member(a, k / bands);
        int64_t j = k % bands * TILE;
        tile rooms[2];
        for (int64_t i = j; i < a.rows; i += TILE) {
            egp_view lower = transposed_tile(member, i, j, &rooms[0]);
            if (i > j) {
                put_tile(transposed_tile(member, j, i, &rooms[1]), member, i, j);
            }
            put_tile(lower, member, j, i);
        }
    }
}
