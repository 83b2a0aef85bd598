#include "slices.h"

#include <string.h>

enum {
    WINDOW = 1024,
    THREADS_FROM_ROWS = 8 * WINDOW, /* for sorting and cutting */
    /* A row is shared among lanes until each has so many steps: where the device has lanes to
     * spare, and in any case. */
    FEW_STEPS = 4,
    MANY_STEPS = 32
};

/* ---- Order ---- */

egp_grouping egp_group_rows(egp_context *ctx, egp_pool *temporary, int64_t rows,
                            const int32_t *group_of, int64_t groups) {
    egp_grouping g = {.temporary = temporary, .rows = rows, .groups = groups};
    g.order = EGP_TAKE(ctx, temporary, int32_t, rows);
    g.place = EGP_TAKE(ctx, temporary, int32_t, rows);
    g.group_starts = EGP_TAKE(ctx, temporary, int32_t, groups + 1);
    g.first_windows = EGP_TAKE(ctx, temporary, int32_t, groups + 1);
    g.window_starts = EGP_TAKE(ctx, temporary, int32_t, groups + rows / WINDOW + 1);
    if (!egp_running(ctx)) {
        return g;
    }
    memset(g.group_starts, 0, (size_t)(groups + 1) * sizeof *g.group_starts);
    for (int64_t i = 0; i < rows; i++) {
        g.place[i] = g.group_starts[group_of[i] + 1]++;
    }
    egp_accumulate(g.group_starts, groups);
#pragma omp parallel for if (rows >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < rows; i++) {
        g.order[g.group_starts[group_of[i]] + g.place[i]] = i;
    }
    for (int64_t group = 0; group < groups; group++) {
        g.first_windows[group] = (int32_t)g.windows;
        for (int32_t p = g.group_starts[group]; p < g.group_starts[group + 1]; p += WINDOW) {
            g.window_starts[g.windows++] = p;
        }
    }
    g.first_windows[groups] = (int32_t)g.windows;
    g.window_starts[g.windows] = (int32_t)rows;
    return g;
}

enum { BUCKETS = 256 };

/* Exact below 32, and then eight for each doubling. */
static int bucket_of(int32_t length) {
    const int power = 31 - __builtin_clz((unsigned)length | 1);
    return length < 32 ? length : 8 * (power - 2) + (length >> (power - 3));
}

static void sort_window(int32_t *order, int32_t count, const int32_t *lengths) {
    int32_t rows[WINDOW];
    uint8_t buckets[WINDOW];
    int top = 0, bottom = BUCKETS;
    for (int32_t p = 0; p < count; p++) {
        rows[p] = order[p];
        buckets[p] = (uint8_t)bucket_of(lengths[rows[p]]);
        top = buckets[p] > top ? buckets[p] : top;
        bottom = buckets[p] < bottom ? buckets[p] : bottom;
    }
    if (top <= bottom) {
        return;
    }
    int16_t next[BUCKETS] = {};
    for (int32_t p = 0; p < count; p++) {
        next[buckets[p]]++;
    }
    for (int bucket = top, before = 0; bucket >= 0; bucket--) {
        const int size = next[bucket];
        next[bucket] = (int16_t)before;
        before += size;
    }
    for (int32_t p = 0; p < count; p++) {
        order[next[buckets[p]]++] = rows[p];
    }
}

void egp_sort_windows(egp_context *ctx, egp_grouping *g, const int32_t *lengths) {
    if (!egp_running(ctx)) {
        return;
    }
#pragma omp parallel for if (g->rows >= THREADS_FROM_ROWS)
    for (int64_t w = 0; w < g->windows; w++) {
        const int32_t first = g->window_starts[w];
        sort_window(g->order + first, g->window_starts[w + 1] - first, lengths);
    }
}

egp_ordering egp_keep_ordering(egp_context *ctx, egp_pool *pool, egp_grouping *g) {
    const int64_t rows = egp_running(ctx) ? g->rows : 0;
#pragma omp parallel for if (rows >= EGP_THREADS_FROM)
    for (int32_t p = 0; p < rows; p++) {
        g->place[g->order[p]] = p;
    }
    return (egp_ordering){egp_keep(ctx, pool, egp_host_indices(rows, g->order)),
                          egp_keep(ctx, pool, egp_host_indices(rows, g->place))};
}

/* ---- Slices ---- */

typedef struct cutter {
    const egp_grouping *grouping;
    const int32_t *lengths;
    int lanes; /* a power of two */
    int64_t device_lanes;
} cutter;

/* `spare` is how many lanes the device has for each row of the group. */
static int spread_for(const cutter *c, int64_t length, int64_t spare) {
    int spread = 0;
    while (c->device_lanes > 0 && 2 << spread <= c->lanes &&
           length > (int64_t)(2 << spread <= spare ? FEW_STEPS : MANY_STEPS) << spread) {
        spread++;
    }
    return spread;
}

static int64_t steps_for(int64_t length, int spread) {
    return (length + (1 << spread) - 1) >> spread;
}

/* Takes rows while they fit the wavefront and at most about a third of the slice is padding. */
static egp_slice next_slice(const cutter *c, int32_t first, int32_t end, int64_t spare) {
    const int32_t *order = c->grouping->order + first;
    int64_t longest = c->lengths[order[0]], entries = longest;
    const int spread = spread_for(c, longest, spare);
    int rows = 1;
    for (; rows < c->lanes >> spread && first + rows < end; rows++) {
        const int64_t length = c->lengths[order[rows]];
        if (length != longest &&
            ((length > longest && spread_for(c, length, spare) > spread) ||
             (steps_for(egp_max(longest, length), spread) << spread) * (rows + 1) >
                 3 * (entries + length) / 2 + c->lanes / 2)) {
            break;
        }
        longest = egp_max(longest, length);
        entries += length;
    }
    return (egp_slice){first, 0, (int32_t)steps_for(longest, spread), (int16_t)rows,
                       (int16_t)spread};
}

typedef struct extent {
    int64_t slices, entries, spare;
} extent;

static int64_t aligned(const cutter *c, int64_t entries) {
    return (entries + c->lanes - 1) & -(int64_t)c->lanes;
}

/* From `at` on, and writes the slices unless that is null. Returns where the window ends. */
static extent cut_window(const cutter *c, int64_t window, extent at, egp_slice *slices) {
    const int32_t end = c->grouping->window_starts[window + 1];
    for (int32_t first = c->grouping->window_starts[window]; first < end; at.slices++) {
        egp_slice slice = next_slice(c, first, end, at.spare);
        const int width = slice.rows << slice.spread;
        at.entries = width == c->lanes && slice.steps > 0 ? aligned(c, at.entries) : at.entries;
        slice.first_entry = (int32_t)at.entries;
        at.entries += (int64_t)slice.steps * width;
        first += slice.rows;
        if (slices) {
            slices[at.slices] = slice;
        }
    }
    return at;
}

/* Sets where each window starts, and returns where the last one ends. */
static extent measure_windows(const cutter *c, extent *windows) {
    const egp_grouping *g = c->grouping;
    for (int64_t group = 0; group < g->groups; group++) {
        const int64_t rows = g->group_starts[group + 1] - g->group_starts[group];
        for (int32_t w = g->first_windows[group]; w < g->first_windows[group + 1]; w++) {
            windows[w] = (extent){0, 0, c->device_lanes / rows};
        }
    }
#pragma omp parallel for if (g->rows >= THREADS_FROM_ROWS)
    for (int64_t w = 0; w < g->windows; w++) {
        windows[w] = cut_window(c, w, windows[w], nullptr);
    }
    extent end = {};
    for (int64_t w = 0; w < g->windows; w++) {
        const extent size = windows[w];
        /* A smaller window has no full slice with entries, and is not worth a gap. */
        end.entries = size.entries >= c->lanes ? aligned(c, end.entries) : end.entries;
        windows[w] = (extent){end.slices, end.entries, size.spare};
        end.slices += size.slices;
        end.entries += size.entries;
    }
    windows[g->windows] = end;
    return end;
}

egp_view egp_build_slices(egp_context *ctx, egp_pool *pool, const egp_grouping *g,
                          const int32_t *lengths, const egp_csr *a, egp_part part,
                          egp_ordering ordering, egp_sliced *sliced) {
    const int lanes = ctx->backend.wave_lanes;
    const cutter c = {g, lengths, lanes ? lanes : EGP_HOST_SLICE_ROWS, ctx->backend.device_lanes};
    extent *windows = EGP_TAKE(ctx, g->temporary, extent, g->windows + 1);
    const extent all = egp_running(ctx) ? measure_windows(&c, windows) : (extent){};
    if (all.entries > EGP_MAX_EXTENT) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "a triangle has %" PRId64 " entries with its padding, past the limit of %d",
                 all.entries, EGP_MAX_EXTENT);
    }
    egp_slice *slices = EGP_TAKE(ctx, g->temporary, egp_slice, all.slices);
    int32_t *groups = EGP_TAKE(ctx, g->temporary, int32_t, g->groups + 1);
    if (!egp_running(ctx)) {
        return egp_none();
    }
#pragma omp parallel for if (g->rows >= THREADS_FROM_ROWS)
    for (int64_t w = 0; w < g->windows; w++) {
        cut_window(&c, w, windows[w], slices);
    }
    for (int64_t group = 0; group <= g->groups; group++) {
        groups[group] = (int32_t)windows[g->first_windows[group]].slices;
    }
    *sliced = (egp_sliced){
        .rows = g->rows,
        .slices = egp_keep(ctx, pool, egp_host_table(all.slices, sizeof *slices, slices)),
        .groups = egp_keep(ctx, pool, egp_host_indices(g->groups + 1, groups)),
        .columns = egp_take(ctx, pool, EGP_I32, all.entries, 1),
    };
    const egp_view sources = egp_take(ctx, pool, EGP_I32, all.entries, 1);
    egp_fill_slices(ctx, a, part, ordering, sliced->slices, sliced->columns, sources);
    return sources;
}
