/* Cuts a product into tiles of bounded work, whatever the lengths of the rows. */
#include "storage.h"

/* A small matrix is cut finer, to use more of the device, but not below this many entries. */
enum { LEAST_TILE_WORK = 1024 };

typedef struct cutter {
    int64_t rows, most_rows, most_work;
    const int32_t *starts, *band_starts;
} cutter;

/* Writes the band's tiles unless `tiles` is null, and returns their number. */
static int32_t cut_band(const cutter *c, int64_t band, egp_tile *tiles) {
    const int32_t *starts = c->starts;
    const int32_t first_diagonal = c->band_starts ? c->band_starts[band] : 0;
    const int32_t diagonals = c->band_starts ? c->band_starts[band + 1] - first_diagonal : 0;
    const int32_t end = (int32_t)egp_min((band + 1) * EGP_BAND_ROWS, c->rows);
    int32_t count = 0;
    for (int32_t first = (int32_t)(band * EGP_BAND_ROWS), rows = 0; first < end; first += rows) {
        for (rows = 1; rows < c->most_rows && first + rows < end; rows++) {
            const int64_t entries = starts[first + rows + 1] - starts[first];
            if (entries > EGP_TILE_ENTRIES ||
                entries + (int64_t)(rows + 1) * diagonals > c->most_work) {
                break;
            }
        }
        const int32_t entries = starts[first + rows] - starts[first];
        const int32_t pieces = (int32_t)egp_max(egp_ceil_div(entries, EGP_TILE_ENTRIES), 1);
        for (int32_t piece = 0; tiles && piece < pieces; piece++) {
            const int32_t done = piece * EGP_TILE_ENTRIES;
            tiles[count + piece] = (egp_tile){
                .first_row = first,
                .rows = rows,
                .first_entry = starts[first] + done,
                .entries = (int32_t)egp_min(entries - done, EGP_TILE_ENTRIES),
                .first_diagonal = first_diagonal,
                .diagonals = piece == 0 ? diagonals : 0,
                .piece = piece,
                .pieces = pieces,
            };
        }
        count += pieces;
    }
    return count;
}

void egp_cut_tiles(egp_context *ctx, egp_pool *pool, const int32_t *starts,
                   const int32_t *band_starts, egp_hdc *hdc) {
    const int64_t at_once = ctx->backend.device_lanes / EGP_SHORT_TILE_ROWS;
    /* Rows of little but diagonals are so quick that a device needs several for each lane. */
    const bool tall = band_starts && at_once > 0 && hdc->whole.rows >= at_once * EGP_TILE_ROWS &&
                      hdc->rest.entries <= hdc->whole.rows;
    hdc->tile_rows = tall ? EGP_TILE_ROWS : EGP_SHORT_TILE_ROWS;
    const cutter c = {
        .rows = hdc->whole.rows,
        .most_rows = hdc->tile_rows,
        .most_work =
            at_once ? egp_max(2 * hdc->whole.entries / at_once, LEAST_TILE_WORK) : INT64_MAX,
        .starts = starts,
        .band_starts = band_starts,
    };
    const int64_t bands = egp_ceil_div(c.rows, EGP_BAND_ROWS);
    egp_pool temporary = {};
    int32_t *firsts = EGP_TAKE(ctx, &temporary, int32_t, bands + 1);
    int64_t count = 0;
    if (egp_running(ctx)) {
#pragma omp parallel for if (c.rows >= EGP_THREADS_FROM)
        for (int64_t band = 0; band < bands; band++) {
            firsts[band + 1] = cut_band(&c, band, nullptr);
        }
        count = egp_accumulate(firsts, bands);
    }
    egp_tile *tiles = EGP_TAKE(ctx, &temporary, egp_tile, count);
    bool cuts_rows = false;
    if (egp_running(ctx)) {
#pragma omp parallel for if (c.rows >= EGP_THREADS_FROM)
        for (int64_t band = 0; band < bands; band++) {
            cut_band(&c, band, tiles + firsts[band]);
        }
        for (int64_t t = 0; t < count; t++) {
            cuts_rows |= tiles[t].pieces > 1;
        }
    }
    hdc->tiles = egp_keep(ctx, pool, egp_host_table(count, sizeof *tiles, tiles));
    hdc->arrivals = egp_take(ctx, pool, EGP_I32, 1, cuts_rows ? count : 0);
    egp_clear_upper(ctx, 0, hdc->arrivals);
    egp_drain(ctx, &temporary);
}
