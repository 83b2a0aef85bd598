/* cpJDS: a symmetric matrix in a multicolour order, and its IC(0) factorization. */
#include "slices.h"

#include <math.h>
#include <string.h>

/* After a breakdown the shift starts here, and grows so. With a shift of n, a positive definite
 * matrix is diagonally dominant once it is scaled, and cannot break down. */
constexpr double first_shift = 1e-3;
constexpr double shift_growth = 4;

enum { MOST_LEVELLED_ENTRIES = 1 << 20 };

/* The least colour that no earlier neighbour has, sought 64 at a time. */
static int32_t free_colour(egp_csr a, int32_t i, const int32_t *colours) {
    for (int32_t first = 0;; first += 64) {
        uint64_t used = 0;
        for (int32_t k = a.starts[i]; k < a.starts[i + 1] && a.columns[k] < i; k++) {
            const uint32_t bit = (uint32_t)(colours[a.columns[k]] - first);
            used |= (uint64_t)(bit < 64) << bit % 64;
        }
        if (~used) {
            return first + __builtin_ctzll(~used);
        }
    }
}

/* Greedy, in the given order, which finds the two colours of a grid. Returns their number. */
static int64_t colour_rows(egp_csr a, int32_t *colours) {
    int64_t count = 0;
    for (int32_t i = 0; i < a.rows; i++) {
        colours[i] = free_colour(a, i, colours);
        count = egp_max(count, colours[i] + 1);
    }
    return count;
}

/* Levels are colours too, and keep A's own order, in which CG needs as few as half the iterations.
 * They suit one thread of the host, while A stays in its cache and they fill half of a slice. Two
 * colours are better still, as they spare half of each iteration. */
static int64_t choose_colours(const egp_device_info *device, egp_csr a, int32_t *colours,
                              int32_t *levels, int32_t *spare) {
    const int64_t count = colour_rows(a, colours);
    if (device->memory != EGP_HOST || count <= 2 || a.entries > MOST_LEVELLED_ENTRIES ||
        egp_worth_barriers((a.entries + a.rows) / 2, count, device->compute_units)) {
        return count;
    }
    const int64_t steps = egp_find_levels(a, EGP_LOWER, levels, spare);
    if (a.rows < EGP_HOST_SLICE_ROWS / 2 * steps) {
        return count;
    }
    memcpy(colours, levels, (size_t)a.rows * sizeof *colours);
    return steps;
}

static void count_sides(egp_csr a, const int32_t *colours, int32_t *below, int32_t *above) {
#pragma omp parallel for if (a.entries >= EGP_THREADS_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        int32_t earlier = 0, later = 0;
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            earlier += colours[a.columns[k]] < colours[i];
            later += colours[a.columns[k]] > colours[i];
        }
        below[i] = earlier;
        above[i] = later;
    }
}

void egp_build_coloured(egp_context *ctx, egp_coloured *c, egp_sparse *a, bool keeps_order) {
    egp_pool temporary = {};
    const egp_csr host = egp_on_host(ctx, a, false);
    int32_t *colours = EGP_TAKE(ctx, &temporary, int32_t, host.rows);
    int32_t *below = EGP_TAKE(ctx, &temporary, int32_t, host.rows);
    int32_t *above = EGP_TAKE(ctx, &temporary, int32_t, host.rows);
    if (egp_running(ctx)) {
        c->colours = keeps_order ? egp_find_levels(host, EGP_LOWER, colours, below)
                                 : choose_colours(&ctx->backend.info, host, colours, below, above);
        count_sides(host, colours, below, above);
    }
    egp_grouping grouping = egp_group_rows(ctx, &temporary, host.rows, colours, c->colours);
    egp_sort_windows(ctx, &grouping, above);
    egp_sort_windows(ctx, &grouping, below);
    c->ordering = egp_keep_ordering(ctx, &c->pool, &grouping);
    c->colour_starts = egp_keep_on_host(ctx, &c->pool, c->colours + 1, grouping.group_starts);
    c->lower_sources = egp_build_slices(ctx, &c->pool, &grouping, below, &a->csr, EGP_PLACED_BELOW,
                                        c->ordering, &c->lower);
    c->upper_sources = egp_build_slices(ctx, &c->pool, &grouping, above, &a->csr, EGP_PLACED_ABOVE,
                                        c->ordering, &c->upper);
    c->upper.backward = true;
    egp_drain(ctx, &temporary);
}

void egp_free_coloured(egp_context *ctx, egp_coloured *c) {
    egp_drain(ctx, &c->pool);
    *c = (egp_coloured){};
}

static egp_view room(egp_context *ctx, egp_pool *pool, egp_type type, int64_t rows, int64_t cols) {
    return pool ? egp_take(ctx, pool, type, rows, cols)
                : egp_aligned_scratch(ctx, type, rows, cols);
}

egp_cpjds egp_take_cpjds(egp_context *ctx, egp_pool *pool, const egp_coloured *c, egp_type type,
                         int64_t systems, bool with_matrix) {
    const int64_t n = c->lower.rows, below = c->lower_sources.rows, above = c->upper_sources.rows;
    egp_cpjds ic = {
        .lower = {.pattern = c->lower, .source = c->ordering.order},
        .upper = {.pattern = c->upper, .target = c->ordering.order, .divides_b = true},
    };
    ic.lower.values = room(ctx, pool, EGP_F32, below, systems);
    ic.upper.values = room(ctx, pool, EGP_F32, above, systems);
    ic.upper.diagonal = room(ctx, pool, type, n, systems);
    if (with_matrix) {
        ic.below = room(ctx, pool, type, below, systems);
        ic.diagonal = room(ctx, pool, type, n, systems);
        ic.above = room(ctx, pool, type, above, systems);
    }
    return ic;
}

/* Raises the shifts of the systems that broke down. Returns whether any is worth another try. */
static bool raise_shifts(int64_t systems, const int32_t *broke, int64_t rows, double *shifts) {
    bool again = false;
    for (int64_t j = 0; j < systems; j++) {
        if (broke[j] && !isnan(shifts[j])) {
            shifts[j] =
                shifts[j] > (double)rows ? NAN : fmax(first_shift, shift_growth * shifts[j]);
            again = again || !isnan(shifts[j]);
        }
    }
    return again;
}

/* Whether the host can see without waiting that the only system has broken down. */
static bool is_lost(egp_view info) {
    return info.memory == EGP_HOST && info.rows == 1 && *(const int32_t *)info.data;
}

void egp_factor_ic(egp_context *ctx, const egp_coloured *c, const egp_sparse *a, egp_view values,
                   egp_view diagonals, double *shifts, const egp_cpjds *ic) {
    const int64_t systems = values.cols;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view l = egp_scratch(ctx, EGP_F32, values.rows, systems);
    const egp_view tried = egp_scratch(ctx, EGP_F64, systems, 1);
    const egp_view info = egp_scratch(ctx, EGP_I32, systems, 1);
    for (bool again = true; again;) {
        egp_transfer(ctx, egp_column_of(EGP_HOST, EGP_F64, systems, shifts), tried);
        egp_clear_upper(ctx, 0, egp_reshape(info, 1, systems));
        for (int64_t k = 0; k < c->colours && egp_running(ctx) && !is_lost(info); k++) {
            const int32_t first = c->colour_starts[k];
            egp_ic0(ctx, &a->csr, c->ordering, first, c->colour_starts[k + 1] - first, values,
                    tried, l, ic->upper.diagonal, info);
        }
        const int32_t *broke = egp_download(ctx, info);
        again = broke && raise_shifts(systems, broke, a->csr.rows, shifts);
    }
    egp_gather(ctx, c->lower_sources, l, ic->lower.values);
    egp_gather(ctx, c->upper_sources, l, ic->upper.values);
    if (egp_is_present(ic->diagonal)) {
        egp_gather(ctx, c->lower_sources, values, ic->below);
        egp_gather(ctx, c->ordering.order, diagonals, ic->diagonal);
        egp_gather(ctx, c->upper_sources, values, ic->above);
    }
    egp_release(ctx, mark);
}
