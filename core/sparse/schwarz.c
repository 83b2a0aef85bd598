/* The blocks that ILU factors: A itself, or its subdomains. Restricted additive Schwarz reads the
 * right-hand side on a whole block, and writes the solution only on the rows that it owns. */
#include "ilu.h"

#include <string.h>

typedef struct cutter {
    egp_csr a;
    const int32_t *pivots, *part_of;
    int overlap;
    int32_t *first_owned, *next_owned; /* each part's rows as a list, ascending */
    int32_t *members;                  /* of the current block */
    int32_t *local;                    /* each member's index in it, and −1 for other rows */
} cutter;

static int32_t row_for(const cutter *c, int32_t j) {
    return c->pivots ? c->pivots[j] : j;
}

static bool is_dense(const cutter *c, int32_t j) {
    return egp_is_dense_row(c->a, row_for(c, j));
}

/* Dense rows neither join an overlap nor spread it, or every block would be all of A. */
static int32_t add_layer(const cutter *c, int32_t first, int32_t count) {
    for (int32_t k = first, end = count; k < end; k++) {
        const int32_t i = row_for(c, c->members[k]);
        for (int32_t e = c->a.starts[i]; !is_dense(c, c->members[k]) && e < c->a.starts[i + 1];
             e++) {
            const int32_t j = c->a.columns[e];
            if (c->local[j] < 0 && !is_dense(c, j)) {
                c->local[j] = 0;
                c->members[count++] = j;
            }
        }
    }
    return count;
}

static int32_t add_owned(const cutter *c, int part, bool dense, int32_t count) {
    for (int32_t j = c->first_owned[part]; j >= 0; j = c->next_owned[j]) {
        if (is_dense(c, j) == dense) {
            c->local[j] = 0;
            c->members[count++] = j;
        }
    }
    return count;
}

/* Lists the block's members in A's order, but with the dense ones from *sparse on. */
static int32_t open_block(const cutter *c, int part, int32_t *sparse) {
    const int32_t owned = add_owned(c, part, false, 0);
    int32_t count = owned;
    for (int32_t layer = 0, first = 0; layer < c->overlap && first < count; layer++) {
        const int32_t end = count;
        count = add_layer(c, first, count);
        first = end;
    }
    if (count > owned) {
        egp_sort_indices(c->members, count);
    }
    *sparse = count;
    count = add_owned(c, part, true, count);
    for (int32_t k = 0; k < count; k++) {
        c->local[c->members[k]] = k;
    }
    return count;
}

/* With null arrays it only counts. */
typedef struct stacker {
    int64_t rows, entries;
    int32_t *starts, *columns, *origins, *source, *target;
} stacker;

/* Row i's entries in the block's columns low ... high − 1. */
static void stack_entries(const cutter *c, stacker *s, int32_t i, int32_t low, int32_t high) {
    for (int32_t e = c->a.starts[i]; low < high && e < c->a.starts[i + 1]; e++) {
        const int32_t column = c->local[c->a.columns[e]];
        if (low <= column && column < high) {
            if (s->columns) {
                s->columns[s->entries] = (int32_t)s->rows + column;
                s->origins[s->entries] = e;
            }
            s->entries++;
        }
    }
}

static void stack_block(const cutter *c, stacker *s, int part) {
    int32_t sparse;
    const int32_t count = open_block(c, part, &sparse);
    for (int32_t k = 0; k < count; k++) {
        const int32_t j = c->members[k], i = row_for(c, j);
        stack_entries(c, s, i, 0, sparse);
        stack_entries(c, s, i, sparse, count);
        if (s->columns) {
            s->starts[s->rows + k + 1] = (int32_t)s->entries;
            s->source[s->rows + k] = i;
            s->target[s->rows + k] = c->part_of[j] == part ? j : -1;
        }
    }
    for (int32_t k = 0; k < count; k++) {
        c->local[c->members[k]] = -1;
    }
    s->rows += count;
}

static stacker stack_all(egp_context *ctx, egp_pool *pool, const cutter *c, int parts) {
    stacker size = {};
    for (int part = 0; part < parts && egp_running(ctx); part++) {
        stack_block(c, &size, part);
        if (size.entries > EGP_MAX_EXTENT || size.rows > EGP_MAX_EXTENT) {
            egp_fail(ctx, EGP_NO_MEMORY,
                     "the subdomains are too large together: lower their number or the overlap");
        }
    }
    stacker s = {.starts = EGP_TAKE(ctx, pool, int32_t, size.rows + 1),
                 .columns = EGP_TAKE(ctx, pool, int32_t, size.entries),
                 .origins = EGP_TAKE(ctx, pool, int32_t, size.entries),
                 .source = EGP_TAKE(ctx, pool, int32_t, size.rows),
                 .target = EGP_TAKE(ctx, pool, int32_t, size.rows)};
    if (egp_running(ctx)) {
        s.starts[0] = 0;
        for (int part = 0; part < parts; part++) {
            stack_block(c, &s, part);
        }
    }
    return s;
}

egp_stack egp_stack_blocks(egp_context *ctx, egp_pool *pool, egp_csr a, const int32_t *pivots,
                           int parts, int overlap) {
    egp_pool work = {};
    const cutter c = {.a = a,
                      .pivots = pivots,
                      .part_of = egp_partition_rows(ctx, &work, a, parts),
                      .overlap = overlap,
                      .first_owned = EGP_TAKE(ctx, &work, int32_t, parts),
                      .next_owned = EGP_TAKE(ctx, &work, int32_t, a.rows),
                      .members = EGP_TAKE(ctx, &work, int32_t, a.rows),
                      .local = EGP_TAKE(ctx, &work, int32_t, a.rows)};
    if (egp_running(ctx)) {
        memset(c.first_owned, -1, (size_t)parts * sizeof(int32_t));
        for (int32_t j = (int32_t)a.rows - 1; j >= 0; j--) {
            c.local[j] = -1;
            c.next_owned[j] = c.first_owned[c.part_of[j]];
            c.first_owned[c.part_of[j]] = j;
        }
    }
    const stacker s = stack_all(ctx, pool, &c, parts);
    egp_drain(ctx, &work);
    const egp_csr pattern = {s.rows,    s.rows,  s.entries, s.starts,
                             s.columns, nullptr, a.type,    EGP_HOST};
    return (egp_stack){pattern, s.origins, s.source, s.target};
}
