/* Subdomains, by METIS on the graph of A + Aᵀ. */
#include "ilu.h"
#include "metis_guard.h"

/* With smaller parts METIS may be left with an empty graph to cut, and prints a complaint. */
enum { FEWEST_ROWS_A_PART = 16 };

static void add_edge(idx_t *next, idx_t *neighbours, int32_t from, int32_t to) {
    if (neighbours) {
        neighbours[next[from]] = to;
    }
    next[from]++;
}

/* Counts the edges of each vertex, or with `neighbours` lists them. A dense row has none. */
static void walk_edges(egp_csr a, idx_t *next, idx_t *neighbours) {
    for (int32_t i = 0; i < a.rows; i++) {
        for (int32_t e = a.starts[i]; !egp_is_dense_row(a, i) && e < a.starts[i + 1]; e++) {
            const int32_t j = a.columns[e];
            if (j != i && !egp_is_dense_row(a, j)) {
                add_edge(next, neighbours, i, j);
                if (egp_find_entry(&a, j, i) < 0) {
                    add_edge(next, neighbours, j, i);
                }
            }
        }
    }
}

static egp_graph graph_of(egp_context *ctx, egp_pool *pool, egp_csr a) {
    egp_graph g = {(idx_t)a.rows, EGP_TAKE(ctx, pool, idx_t, a.rows + 1), nullptr};
    if (!egp_running(ctx)) {
        return g;
    }
    idx_t *next = g.starts + 1;
    for (int64_t i = 0; i <= a.rows; i++) {
        g.starts[i] = 0;
    }
    walk_edges(a, next, nullptr);
    int64_t edges = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        const idx_t degree = next[i];
        next[i] = (idx_t)edges;
        edges += degree;
    }
    if (edges > IDX_MAX) {
        egp_fail(ctx, EGP_NO_MEMORY, "A's graph has %" PRId64 " edges, too many for METIS", edges);
    }
    g.neighbours = EGP_TAKE(ctx, pool, idx_t, edges);
    if (egp_running(ctx)) {
        walk_edges(a, next, g.neighbours);
    }
    return g;
}

int32_t *egp_partition_rows(egp_context *ctx, egp_pool *pool, egp_csr a, int parts) {
    int32_t *part_of = EGP_TAKE(ctx, pool, int32_t, a.rows);
    if (parts == 1 || a.rows / parts < FEWEST_ROWS_A_PART) {
        for (int64_t i = 0; egp_running(ctx) && i < a.rows; i++) {
            part_of[i] = (int32_t)(i * parts / a.rows);
        }
        return part_of;
    }
    egp_pool work = {};
    const egp_graph g = graph_of(ctx, &work, a);
    idx_t *found = EGP_TAKE(ctx, &work, idx_t, a.rows);
    egp_metis_partition(ctx, g, parts, found);
    for (int64_t i = 0; egp_running(ctx) && i < a.rows; i++) {
        part_of[i] = (int32_t)found[i];
    }
    egp_drain(ctx, &work);
    return part_of;
}
