/* The symbolic part of sparse Cholesky. Row i of L has its entries on the paths in the elimination
 * tree from A's entries in that row up to i (Liu, 1990). */
#include "factor.h"

#include "sparse/metis_guard.h"

#include <math.h>
#include <suitesparse/amd.h>

enum {
    BYTES_PER_ENTRY = 12, /* with the panels' zeros and row numbers */
    FREE_ZEROS = 6        /* in a column cost no more than a panel of its own would */
};

static double most_entries(const egp_context *ctx) {
    const size_t bytes =
        ctx->memory_limit ? ctx->memory_limit : egp_host_backend(ctx)->info.memory_bytes / 2;
    return (double)bytes / BYTES_PER_ENTRY;
}

static egp_elimination take_elimination(egp_context *ctx, egp_sparse_factor *f) {
    int32_t *all = EGP_TAKE(ctx, &f->pool, int32_t, 2 * f->n);
    return (egp_elimination){all, all ? all + f->n : nullptr, .fits = false};
}

/* Finds all that follows from the order, but stops where L has more entries than `most`. */
static void count(egp_context *ctx, egp_sparse_factor *f, egp_elimination *e, egp_csr a,
                  double most) {
    int32_t *parent = e->parent = EGP_TAKE(ctx, &f->pool, int32_t, f->n);
    int32_t *below = e->below = EGP_TAKE(ctx, &f->pool, int32_t, f->n);
    int32_t *seen = EGP_TAKE(ctx, &f->pool, int32_t, f->n);
    if (!egp_running(ctx)) {
        return;
    }
    for (int32_t i = 0; i < f->n; i++) {
        e->place[e->order[i]] = i;
    }
    int64_t entries = f->n;
    for (int32_t i = 0; i < f->n && (double)entries <= most; i++) {
        parent[i] = INT32_MAX;
        below[i] = 0;
        seen[i] = i;
        for (int32_t k = a.starts[e->order[i]]; k < a.starts[e->order[i] + 1]; k++) {
            for (int32_t j = e->place[a.columns[k]]; j < i && seen[j] != i; j = parent[j]) {
                if (parent[j] > i) {
                    parent[j] = i;
                }
                seen[j] = i;
                below[j]++;
                entries++;
            }
        }
    }
    e->entries = (double)entries;
    e->fits = e->entries <= most;
    e->flops = 0;
    for (int32_t j = 0; j < f->n && e->fits; j++) {
        e->flops += (double)below[j] * below[j];
    }
}

void egp_order_by_degree(egp_context *ctx, egp_sparse_factor *f, egp_csr a) {
    f->n = a.rows;
    egp_elimination *e = &f->elimination;
    *e = take_elimination(ctx, f);
    double info[AMD_INFO];
    if (!egp_running(ctx)) {
        return;
    }
    const int32_t *columns = a.entries > 0 ? a.columns : a.starts; /* it refuses null */
    if (amd_order((int)f->n, a.starts, columns, e->order, nullptr, info) != AMD_OK) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory for the minimum-degree order");
        return;
    }
    /* These are close upper bounds, and counting takes time in proportion to them. */
    e->entries = info[AMD_LNZ] + (double)f->n;
    e->flops = 2 * info[AMD_NMULTSUBS_LDL];
    e->fits = e->entries <= most_entries(ctx);
}

void egp_order_by_dissection(egp_context *ctx, egp_sparse_factor *f, egp_csr a) {
    egp_elimination other = take_elimination(ctx, f);
    egp_pool pool = {};
    egp_graph g = {(idx_t)a.rows, EGP_TAKE(ctx, &pool, idx_t, a.rows + 1), nullptr};
    g.neighbours = EGP_TAKE(ctx, &pool, idx_t, a.entries);
    for (int32_t i = 0, edges = 0; egp_running(ctx) && i < a.rows; g.starts[++i] = edges) {
        g.starts[i] = edges;
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            g.neighbours[edges] = a.columns[k];
            edges += a.columns[k] != i;
        }
    }
    egp_metis_dissect(ctx, g, other.order, other.place);
    egp_drain(ctx, &pool);
    count(ctx, f, &other, a, fmin(f->elimination.entries, most_entries(ctx)));
    if (other.fits && (!f->elimination.fits || other.flops < f->elimination.flops)) {
        f->elimination = other;
    }
}

/* The panel that ends with that column. It takes in the columns before for as long as they hang
 * from it in the tree, so that they bring no new rows, and do not need too many zeros. */
static egp_panel panel_up_to(const egp_elimination *e, int32_t last) {
    egp_panel panel = {.first = last, .width = 1, .height = e->below[last]};
    for (int32_t j = last - 1; j >= 0 && panel.width < EGP_LANES && e->parent[j] <= last; j--) {
        const int32_t zeros = panel.width + panel.height - e->below[j];
        if (zeros > FREE_ZEROS + e->below[j] / 2) {
            break;
        }
        panel.first = j;
        panel.width++;
    }
    return panel;
}

/* The same walks as in `count`, from panel to panel. */
static void list_rows(const egp_sparse_factor *f, egp_csr a) {
    const egp_elimination *e = &f->elimination;
    for (int32_t i = 0; i < f->n; i++) {
        const int32_t own = f->panels[f->panel_of[i]].first;
        for (int32_t k = a.starts[e->order[i]]; k < a.starts[e->order[i] + 1]; k++) {
            for (int32_t j = e->place[a.columns[k]]; j < own;) {
                egp_panel *panel = &f->panels[f->panel_of[j]];
                if (panel->height > 0 && panel->rows[panel->height - 1] == i) {
                    break;
                }
                panel->rows[panel->height++] = i;
                j = e->parent[panel->first + panel->width - 1];
            }
        }
    }
}

void egp_lay_out_panels(egp_context *ctx, egp_sparse_factor *f, egp_csr a) {
    egp_elimination *e = &f->elimination;
    if (e->fits && !e->parent) {
        count(ctx, f, e, a, most_entries(ctx));
    }
    if (!e->fits) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of memory: the Cholesky factors of K + σ M do not fit");
    }
    int64_t row_count = 0, value_count = 0;
    for (int32_t last = (int32_t)f->n - 1; egp_running(ctx) && last >= 0; f->panel_count++) {
        const egp_panel panel = panel_up_to(e, last);
        row_count += panel.height;
        value_count += (int64_t)panel.width * (panel.width + panel.height);
        last = panel.first - 1;
    }
    f->panels = EGP_TAKE(ctx, &f->pool, egp_panel, f->panel_count);
    f->panel_of = EGP_TAKE(ctx, &f->pool, int32_t, f->n);
    f->work = EGP_TAKE(ctx, &f->pool, double, 2 * f->n * EGP_LANES);
    int32_t *rows = EGP_TAKE(ctx, &f->pool, int32_t, row_count);
    double *values = EGP_TAKE(ctx, &f->pool, double, value_count);
    if (!egp_running(ctx)) {
        return;
    }
    for (int32_t last = (int32_t)f->n - 1, p = f->panel_count - 1; p >= 0; p--) {
        const egp_panel panel = panel_up_to(e, last);
        row_count -= panel.height;
        value_count -= (int64_t)panel.width * (panel.width + panel.height);
        f->panels[p] =
            (egp_panel){panel.first, panel.width, 0, rows + row_count, values + value_count};
        for (; last >= panel.first; last--) {
            f->panel_of[last] = p;
        }
    }
    list_rows(f, a);
}
