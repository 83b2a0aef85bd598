/* Row-by-row elimination with fill: the pattern of ILU(k), and ILUT (Saad, "Iterative Methods for
 * Sparse Linear Systems", chapter 10). */
#include "heap.h"
#include "ilu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* On rows that are scaled to 1, ILUT raises a smaller pivot if it has already exchanged rows. */
#define SMALLEST_PIVOT 1e-10

typedef struct term {
    int32_t column, origin;
    double value; /* for ILU(k), the level */
} term;

typedef struct elimination {
    egp_context *ctx;
    egp_pool work;

    /* The finished rows. */
    term *terms;
    int64_t count, capacity;
    int32_t *starts, *diagonals;

    /* The row in hand, by column: an entry is present if its .column is that row. */
    int32_t row;
    term *spread;
    egp_heap pending; /* its columns left of the diagonal that are still to be eliminated */
    int32_t *queued;  /* the last row in which a column was among those */
    int32_t *right, right_count;
} elimination;

static elimination begin(egp_context *ctx, egp_pool *pool, int64_t n) {
    elimination w = {.ctx = ctx, .starts = EGP_TAKE(ctx, pool, int32_t, n + 1)};
    w.diagonals = EGP_TAKE(ctx, &w.work, int32_t, n);
    w.spread = EGP_TAKE(ctx, &w.work, term, n);
    w.pending.items = EGP_TAKE(ctx, &w.work, egp_keyed, n);
    w.queued = EGP_TAKE(ctx, &w.work, int32_t, n);
    w.right = EGP_TAKE(ctx, &w.work, int32_t, n);
    if (egp_running(ctx)) {
        memset(w.spread, -1, (size_t)n * sizeof(term));
        memset(w.queued, -1, (size_t)n * sizeof *w.queued);
        w.starts[0] = 0;
    }
    return w;
}

/* The entry of the row in hand at that column, which starts from `initial` if it is new. */
static term *touch(elimination *w, int32_t column, double initial) {
    term *entry = &w->spread[column];
    if (entry->column != w->row) {
        *entry = (term){w->row, -1, initial};
        if (column > w->row) {
            w->right[w->right_count++] = column;
        }
    }
    return entry;
}

/* One branch, which is seldom taken. */
static void queue_if(elimination *w, int32_t column, bool wanted) {
    if (wanted & (column < w->row) & (w->queued[column] != w->row)) {
        w->queued[column] = w->row;
        egp_push(&w->pending, column, column);
    }
}

/* Makes room for the longest row there can be. */
static bool open_row(elimination *w, int32_t row, int64_t n) {
    if (w->count + n > w->capacity) {
        const int64_t capacity = w->count + w->count / 2 + 2 * n;
        const size_t bytes = (size_t)capacity * sizeof(term);
        const size_t memory = egp_host_backend(w->ctx)->info.memory_bytes;
        const bool fits = w->count + n <= INT32_MAX && bytes <= memory / 2;
        term *terms = fits ? realloc(w->terms, bytes) : nullptr;
        if (!terms) {
            egp_fail(w->ctx, EGP_NO_MEMORY,
                     "out of memory: the factors pass %" PRId64 " entries. Ask for less fill",
                     w->count);
            return false;
        }
        w->terms = terms;
        w->capacity = capacity;
    }
    w->row = row;
    w->right_count = 0;
    touch(w, row, 0);
    return true;
}

static void append(elimination *w, int32_t column) {
    w->terms[w->count++] = (term){column, w->spread[column].origin, w->spread[column].value};
}

static int by_column(const void *left, const void *right) {
    return ((const term *)left)->column - ((const term *)right)->column;
}

/* Of the terms from `first` on, keeps the `most` largest, in the order of their columns. */
static void trim(elimination *w, int64_t first, int64_t most) {
    if (w->count - first > most) {
        for (int64_t k = first; k < w->count; k++) {
            egp_push(&w->pending, -fabs(w->terms[k].value), w->terms[k].column);
        }
        for (w->count = first; w->count - first < most;) {
            append(w, egp_pop(&w->pending).index);
        }
        w->pending.count = 0;
    }
    qsort(w->terms + first, (size_t)(w->count - first), sizeof(term), by_column);
}

/* Appends the diagonal, and the `most` largest entries beyond it that are not below `threshold`. */
static void close_row(elimination *w, double threshold, int64_t most) {
    w->diagonals[w->row] = (int32_t)w->count;
    append(w, w->row);
    for (int32_t k = 0; k < w->right_count; k++) {
        if (fabs(w->spread[w->right[k]].value) >= threshold) {
            append(w, w->right[k]);
        }
    }
    trim(w, w->diagonals[w->row] + 1, most);
    w->starts[w->row + 1] = (int32_t)w->count;
}

static void finish(elimination *w, egp_pool *pool, egp_stack *stack) {
    int32_t *columns = EGP_TAKE(w->ctx, pool, int32_t, w->count);
    int32_t *origins = EGP_TAKE(w->ctx, pool, int32_t, w->count);
    for (int64_t e = 0; egp_running(w->ctx) && e < w->count; e++) {
        columns[e] = w->terms[e].column;
        origins[e] = w->terms[e].origin;
    }
    stack->pattern.entries = w->count;
    stack->pattern.starts = w->starts;
    stack->pattern.columns = columns;
    stack->origins = origins;
    free(w->terms);
    egp_drain(w->ctx, &w->work);
}

void egp_add_fill(egp_context *ctx, egp_pool *pool, egp_stack *stack, int level) {
    elimination w = begin(ctx, pool, stack->pattern.rows);
    for (int32_t i = 0;
         egp_running(ctx) && i < stack->pattern.rows && open_row(&w, i, stack->pattern.rows); i++) {
        for (int32_t e = stack->pattern.starts[i]; e < stack->pattern.starts[i + 1]; e++) {
            touch(&w, stack->pattern.columns[e], 0)->origin = stack->origins[e];
            queue_if(&w, stack->pattern.columns[e], true);
        }
        while (w.pending.count > 0) {
            const int32_t k = egp_pop(&w.pending).index;
            append(&w, k);
            /* level(i, j) = min over k of level(i, k) + level(k, j) + 1 */
            const double through = w.spread[k].value + 1;
            for (int32_t e = w.diagonals[k] + 1; through <= level && e < w.starts[k + 1]; e++) {
                const double reached = through + w.terms[e].value;
                if (reached <= level) {
                    term *entry = touch(&w, w.terms[e].column, reached);
                    entry->value = fmin(entry->value, reached);
                    queue_if(&w, w.terms[e].column, true);
                }
            }
        }
        close_row(&w, 0, stack->pattern.rows);
    }
    finish(&w, pool, stack);
}

/* Entries of L are judged before they are divided by their pivots, in the units of the row. */
static void eliminate_by_threshold(elimination *w, double threshold, int64_t most) {
    while (w->pending.count > 0) {
        const int32_t k = egp_pop(&w->pending).index;
        if (fabs(w->spread[k].value) >= threshold) {
            append(w, k);
            const double multiplier = w->spread[k].value / w->terms[w->diagonals[k]].value;
            for (int32_t e = w->diagonals[k] + 1; e < w->starts[k + 1]; e++) {
                term *entry = touch(w, w->terms[e].column, 0);
                entry->value -= multiplier * w->terms[e].value;
                queue_if(w, w->terms[e].column, fabs(entry->value) >= threshold);
            }
        }
    }
    trim(w, w->starts[w->row], most);
}

double *egp_factor_by_threshold(egp_context *ctx, egp_pool *pool, egp_stack *stack, egp_csr a,
                                egp_matching matching, egp_plan_options options) {
    const double *r = matching.row_scales, *c = matching.column_scales;
    const int32_t *source = stack->source, *target = stack->target;
    elimination w = begin(ctx, pool, stack->pattern.rows);
    for (int32_t i = 0;
         egp_running(ctx) && i < stack->pattern.rows && open_row(&w, i, stack->pattern.rows); i++) {
        for (int32_t e = stack->pattern.starts[i]; e < stack->pattern.starts[i + 1]; e++) {
            const int32_t j = stack->pattern.columns[e];
            touch(&w, j, 0)->value =
                egp_entry_value(&a, stack->origins[e]) * r[source[i]] * c[target[j]];
            queue_if(&w, j, true);
        }
        const int64_t most_right = (int64_t)w.right_count + options.row_fill;
        eliminate_by_threshold(&w, options.drop_tolerance, w.pending.count + options.row_fill);
        if (fabs(w.spread[i].value) < SMALLEST_PIVOT) {
            if (!matching.pivots) {
                egp_fail(ctx, EGP_ZERO_PIVOT, "ILUT meets a zero pivot in row %d (counting from 0)",
                         source[i]);
            }
            w.spread[i].value = fmax(options.drop_tolerance, SMALLEST_PIVOT);
        }
        close_row(&w, options.drop_tolerance, most_right);
    }

    /* R A C ≈ L U, so A ≈ (R⁻¹ L R) (R⁻¹ U C⁻¹). */
    double *values = EGP_TAKE(ctx, pool, double, w.count);
    for (int32_t i = 0; egp_running(ctx) && i < stack->pattern.rows; i++) {
        for (int32_t e = w.starts[i]; e < w.starts[i + 1]; e++) {
            const int32_t j = w.terms[e].column;
            const double factor =
                j < i ? r[source[j]] / w.terms[w.diagonals[j]].value : 1 / c[target[j]];
            values[e] = w.terms[e].value * (factor / r[source[i]]);
        }
    }
    finish(&w, pool, stack);
    return values;
}
