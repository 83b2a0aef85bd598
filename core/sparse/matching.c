/* The assignment problem with costs −log |A(i, j)|, by shortest augmenting paths. Its dual
 * variables are the logarithms of the scales, as in Duff and Koster's MC64. */
#include "heap.h"
#include "ilu.h"

#include <math.h>

/* Along a chain the duals can grow without bound, and then make no useful scales. */
#define LARGEST_COLUMN_DUAL 100.0

typedef struct assignment {
    egp_csr a;
    double *costs, *u, *v; /* cost − u(i) − v(j) >= 0, and = 0 where i and j are matched */
    int32_t *row_of, *column_of;

    /* One search, by column. */
    double *distance;
    int32_t *reached_from, *reached;
    int64_t reached_count;
    egp_heap heap;
} assignment;

static double slack(const assignment *s, int32_t i, int32_t e) {
    return s->costs[e] - s->u[i] - s->v[s->a.columns[e]];
}

static void start_duals(assignment *s) {
    const egp_csr a = s->a;
    for (int32_t i = 0; i < a.rows; i++) {
        s->u[i] = s->v[i] = s->distance[i] = INFINITY;
        s->row_of[i] = s->column_of[i] = -1;
    }
    for (int32_t i = 0; i < a.rows; i++) {
        for (int32_t e = a.starts[i]; e < a.starts[i + 1]; e++) {
            s->costs[e] = -log(fabs(egp_entry_value(&a, e)));
            s->u[i] = fmin(s->u[i], s->costs[e]);
        }
        for (int32_t e = a.starts[i]; e < a.starts[i + 1]; e++) {
            s->v[a.columns[e]] = fmin(s->v[a.columns[e]], s->costs[e] - s->u[i]);
        }
    }
}

static void match_without_slack(assignment *s, bool diagonal_only) {
    for (int32_t i = 0; i < s->a.rows; i++) {
        for (int32_t e = s->a.starts[i]; e < s->a.starts[i + 1] && s->column_of[i] < 0; e++) {
            const int32_t j = s->a.columns[e];
            if ((j == i || !diagonal_only) && s->row_of[j] < 0 && slack(s, i, e) <= 0) {
                s->row_of[j] = i;
                s->column_of[i] = j;
            }
        }
    }
}

/* Goes on from row i, at that distance. Returns the nearest free column so far, or −1. */
static int32_t relax(assignment *s, int32_t i, double distance, int32_t end) {
    for (int32_t e = s->a.starts[i]; e < s->a.starts[i + 1]; e++) {
        const int32_t j = s->a.columns[e];
        const double step = slack(s, i, e), further = distance + (step < 0 ? 0 : step);
        if (further < s->distance[j]) {
            if (isinf(s->distance[j])) {
                s->reached[s->reached_count++] = j;
            }
            s->distance[j] = further;
            s->reached_from[j] = i;
            if (s->row_of[j] >= 0) {
                egp_push(&s->heap, further, j);
            } else if (end < 0 || further < s->distance[end]) {
                end = j;
            }
        }
    }
    return end;
}

/* Dijkstra's search from a free row. False if it reaches no free column. */
static bool augment(assignment *s, int32_t root) {
    s->heap.count = s->reached_count = 0;
    int32_t end = relax(s, root, 0, -1);
    while (s->heap.count > 0 && (end < 0 || s->heap.items[0].key < s->distance[end])) {
        const egp_keyed next = egp_pop(&s->heap);
        if (next.key == s->distance[next.index]) {
            end = relax(s, s->row_of[next.index], next.key, end);
        }
    }
    if (end < 0) {
        return false;
    }
    const double length = s->distance[end];
    s->u[root] += length;
    for (int64_t k = 0; k < s->reached_count; k++) {
        const int32_t j = s->reached[k];
        if (s->distance[j] < length) {
            s->u[s->row_of[j]] += length - s->distance[j];
            s->v[j] -= length - s->distance[j];
        }
        s->distance[j] = INFINITY;
    }
    for (int32_t j = end; j >= 0;) {
        const int32_t i = s->reached_from[j], given_up = s->column_of[i];
        s->row_of[j] = i;
        s->column_of[i] = j;
        j = given_up;
    }
    return true;
}

static void turn_duals_into_scales(assignment *s) {
    bool tame = true;
    for (int32_t j = 0; j < s->a.rows; j++) {
        tame = tame && fabs(s->v[j]) <= LARGEST_COLUMN_DUAL;
    }
    for (int32_t i = 0; i < s->a.rows; i++) {
        double least = INFINITY;
        for (int32_t e = s->a.starts[i]; !tame && e < s->a.starts[i + 1]; e++) {
            least = fmin(least, s->costs[e]);
        }
        s->u[i] = exp(tame ? s->u[i] : least);
        s->v[i] = tame ? exp(s->v[i]) : 1;
    }
}

egp_matching egp_match_rows(egp_context *ctx, egp_pool *pool, egp_csr a, bool exchanges) {
    egp_pool work = {};
    assignment s = {.a = a,
                    .costs = EGP_TAKE(ctx, &work, double, a.entries),
                    .u = EGP_TAKE(ctx, pool, double, a.rows),
                    .v = EGP_TAKE(ctx, pool, double, a.rows),
                    .row_of = EGP_TAKE(ctx, pool, int32_t, a.rows),
                    .column_of = EGP_TAKE(ctx, &work, int32_t, a.rows),
                    .distance = EGP_TAKE(ctx, &work, double, a.rows),
                    .reached_from = EGP_TAKE(ctx, &work, int32_t, a.rows),
                    .reached = EGP_TAKE(ctx, &work, int32_t, a.rows),
                    .heap = {EGP_TAKE(ctx, &work, egp_keyed, a.entries), 0}};
    if (egp_running(ctx)) {
        start_duals(&s);
        match_without_slack(&s, true);
        match_without_slack(&s, false);
    }
    for (int32_t i = 0; exchanges && egp_running(ctx) && i < a.rows; i++) {
        if (s.column_of[i] < 0 && !augment(&s, i)) {
            egp_fail(ctx, EGP_ZERO_PIVOT,
                     "A is singular: in any order of the rows, its nonzeros leave row %d "
                     "(counting from 0) or another without a pivot",
                     i);
        }
    }
    if (egp_running(ctx)) {
        turn_duals_into_scales(&s);
    }
    egp_drain(ctx, &work);
    return (egp_matching){exchanges ? s.row_of : nullptr, s.u, s.v};
}
