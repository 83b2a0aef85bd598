/* Between C order and Fortran order, on the host. Nothing is conjugated. */
#ifndef EIGENPORT_TOOLS_TRANSPOSE_H
#define EIGENPORT_TOOLS_TRANSPOSE_H

#include "element.h"

enum { TILE = 128 };

/* Room for TILE × TILE elements of any type. The odd length spreads a row over the cache. */
typedef struct tile {
    double complex elements[TILE * (TILE + 1)];
} tile;

/* A tile's columns are too short for the processor to foresee, so loops ask for them ahead. */
[[gnu::always_inline]] static inline void prefetch_ahead(egp_view a, int64_t j) {
    enum { COLUMNS_AHEAD = 6, CACHE_LINE = 64 };
    const char *column = egp_block(a, 0, smaller(j + COLUMNS_AHEAD, a.cols - 1), 0, 0).data;
    for (int64_t at = 0; at < a.rows * egp_type_size(a.type); at += CACHE_LINE) {
        __builtin_prefetch(column + at);
    }
}

/* The transpose of the tile of a that starts at (row, col), which lies in `room`. */
egp_view transposed_tile(egp_view a, int64_t row, int64_t col, tile *room);
void transpose_into(egp_view a, egp_view t);
/* Each member of a batch of square matrices. */
void transpose_in_place(egp_view a);

#endif
