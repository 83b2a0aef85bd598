/* The complete factors of K + σ M, a row at a time. They are held as egp_analyse_lu takes them,
 * with U = D Lᵀ, so that row j of U serves as column j of L. */
#include "modes.h"

#include "metis_guard.h"
#include "scalar/entries.h"

#include <string.h>

/* For each entry of the factors: the host's copy, the backend's, and the maps between them. */
enum { BYTES_PER_ENTRY = 48 };

static void dissect(egp_context *ctx, egp_exact *f, egp_csr a) {
    egp_pool pool = {0};
    idx_t *starts = EGP_TAKE(ctx, &pool, idx_t, a.rows + 1);
    idx_t *neighbours = EGP_TAKE(ctx, &pool, idx_t, a.entries);
    if (egp_running(ctx)) {
        idx_t n = (idx_t)a.rows, edges = 0;
        for (int32_t i = 0; i < n; i++) {
            f->order[i] = f->place[i] = i;
            starts[i] = edges;
            for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
                neighbours[edges] = a.columns[k];
                edges += a.columns[k] != i;
            }
        }
        starts[n] = edges;
        if (edges > 0) {
            egp_metis_dissect(ctx, (egp_graph){n, starts, neighbours}, f->order, f->place);
        }
    }
    egp_drain(ctx, &pool);
}

/* The columns of row i of L, in no order: those on the tree's paths up from A's entries. On the
 * first pass over the rows it also builds the tree. `seen` carries over from the earlier rows. */
static int32_t reach(const egp_exact *f, egp_csr a, int32_t i, int32_t *seen, int32_t *found) {
    int32_t count = 0;
    seen[i] = i;
    for (int32_t k = a.starts[f->order[i]]; k < a.starts[f->order[i] + 1]; k++) {
        for (int32_t j = f->place[a.columns[k]]; j < i && seen[j] != i; j = f->parent[j]) {
            f->parent[j] = f->parent[j] < 0 ? i : f->parent[j];
            seen[j] = i;
            found[count++] = j;
        }
    }
    return count;
}

void egp_analyse_exact(egp_context *ctx, egp_exact *f, const egp_pencil *p) {
    const int64_t n = p->n;
    f->order = EGP_TAKE(ctx, &f->pool, int32_t, n);
    f->place = EGP_TAKE(ctx, &f->pool, int32_t, n);
    f->parent = EGP_TAKE(ctx, &f->pool, int32_t, n);
    f->starts = EGP_TAKE(ctx, &f->pool, int32_t, n + 1);
    f->pivots = EGP_TAKE(ctx, &f->pool, int32_t, n);
    egp_pool pool = {0};
    int32_t *seen = EGP_TAKE(ctx, &pool, int32_t, 3 * n);
    dissect(ctx, f, p->sum);
    f->flops = INFINITY;
    if (!egp_running(ctx)) {
        egp_drain(ctx, &pool);
        return;
    }
    int32_t *found = seen + n, *above = found + n;
    const size_t memory =
        ctx->memory_limit ? ctx->memory_limit : ctx->backend.info.memory_bytes / 2;
    const int64_t room = egp_min(EGP_MAX_EXTENT / 2, (int64_t)(memory / BYTES_PER_ENTRY));
    for (int32_t i = 0; i < n && f->entries <= room; i++) {
        f->parent[i] = -1;
        above[i] = 0;
        f->pivots[i] = reach(f, p->sum, i, seen, found);
        for (int32_t k = 0; k < f->pivots[i]; k++) {
            above[found[k]]++;
        }
        f->entries += 2 * f->pivots[i] + 1;
    }
    if (f->entries <= room) {
        f->flops = 0;
        f->starts[0] = 0;
        for (int64_t i = 0; i < n; i++) {
            f->pivots[i] += f->starts[i];
            f->starts[i + 1] = f->pivots[i] + 1 + above[i];
            f->flops += (above[i] + 1.0) * (above[i] + 1.0);
        }
    }
    egp_drain(ctx, &pool);
}

/* U's rows fill in ascending order, and then L's as their transpose. `next` has 3 n places. */
static void fill_pattern(const egp_exact *f, egp_csr a, int32_t *columns, int32_t *next) {
    int32_t *seen = next + a.rows, *found = seen + a.rows;
    for (int32_t i = 0; i < a.rows; i++) {
        columns[f->pivots[i]] = i;
        next[i] = f->pivots[i] + 1;
        for (int32_t k = reach(f, a, i, seen, found) - 1; k >= 0; k--) {
            columns[next[found[k]]++] = i;
        }
    }
    memcpy(next, f->starts, (size_t)a.rows * sizeof *next);
    for (int32_t j = 0; j < a.rows; j++) {
        for (int32_t k = f->pivots[j] + 1; k < f->starts[j + 1]; k++) {
            columns[next[columns[k]]++] = j;
        }
    }
}

/* Whether row j + 1 of U has the columns of row j, but for the first. */
static bool continues(const egp_exact *f, int32_t j) {
    return f->parent[j] == j + 1 &&
           f->starts[j + 1] - f->pivots[j] == f->starts[j + 2] - f->pivots[j + 1] + 1;
}

/* Finds L's entry k, which is in row i, and up to three after it whose rows of U have one pattern.
 * Those rows are taken from `row` in one pass. Returns their number. next[j] is where row j of U
 * has its entry for column i. */
static int subtract_rows(const egp_exact *f, int32_t i, int32_t k, double *values, double *row,
                         int32_t *next) {
    const int32_t first = f->factors.columns[k];
    int count = 1;
    while (count < 4 && first + count < i && continues(f, first + count - 1)) {
        count++;
    }
    const int32_t last = first + count - 1, shared = f->pivots[last] + 1;
    double l[4] = {0};
    const double *u[4] = {values + shared, values + shared, values + shared, values + shared};
    for (int c = 0; c < count; c++) {
        const int32_t j = first + c;
        const double *own = values + f->pivots[j];
        values[k + c] = l[c] = row[j] / own[0];
        values[next[j]++] = row[j];
        row[j] = 0;
        for (int32_t d = 1; j + d <= last; d++) {
            row[j + d] -= l[c] * own[d];
        }
        u[c] = own + count - c;
    }
    const int32_t *columns = f->factors.columns + shared;
    for (int32_t q = 0; q < next[last] - shared; q++) {
        row[columns[q]] -= l[0] * u[0][q] + l[1] * u[1][q] + (l[2] * u[2][q] + l[3] * u[3][q]);
    }
    return count;
}

/* `row` and `next` have n places. */
static bool eliminate(const egp_exact *f, const egp_pencil *p, double shift, double *values,
                      double *row, int32_t *next) {
    for (int32_t i = 0; i < p->n; i++) {
        row[i] = 0;
        next[i] = f->pivots[i] + 1;
        for (int32_t k = p->sum.starts[f->order[i]]; k < p->sum.starts[f->order[i] + 1]; k++) {
            const int32_t j = f->place[p->sum.columns[k]];
            if (j <= i) {
                row[j] = p->k_values[k] + shift * p->m_values[k];
            }
        }
        const double least = 4 * DBL_EPSILON * fabs(row[i]);
        for (int32_t k = f->starts[i]; k < f->pivots[i];) {
            k += subtract_rows(f, i, k, values, row, next);
        }
        if (!(row[i] > least)) {
            return false;
        }
        values[f->pivots[i]] = row[i];
        row[i] = 0;
    }
    return true;
}

bool egp_factor_exact(egp_context *ctx, egp_exact *f, const egp_pencil *p, double shift) {
    if (isinf(f->flops)) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of memory: the Cholesky factors of K + σ M do not fit");
    }
    egp_pool pool = {0};
    int32_t *next = EGP_TAKE(ctx, &pool, int32_t, 3 * p->n);
    double *row = EGP_TAKE(ctx, &pool, double, p->n);
    double *values = EGP_TAKE(ctx, &pool, double, f->entries);
    void *rounded = p->type == EGP_F32 ? (void *)EGP_TAKE(ctx, &pool, float, f->entries) : values;
    if (!f->factors.columns) {
        int32_t *columns = EGP_TAKE(ctx, &f->pool, int32_t, f->entries);
        f->factors = (egp_csr){p->n, p->n, f->entries, f->starts, columns, NULL, p->type, EGP_HOST};
        if (egp_running(ctx)) {
            fill_pattern(f, p->sum, columns, next);
        }
    }
    const bool definite = egp_running(ctx) && eliminate(f, p, shift, values, row, next);
    if (definite) {
        f->factors.values = rounded;
        for (int64_t k = 0; rounded != values && k < f->entries; k++) {
            egp_set_number(egp_values_of(f->factors), k, 0, values[k]);
        }
        if (f->lu.lower.hec.pattern.rows == 0) {
            egp_analyse_lu(ctx, &f->lu, f->factors, NULL, f->order, f->order);
        }
        egp_fill_lu(ctx, &f->lu, egp_values_of(f->factors));
    }
    egp_drain(ctx, &pool);
    return definite;
}

void egp_free_exact(egp_context *ctx, egp_exact *f) {
    egp_free_lu(ctx, &f->lu);
    egp_drain(ctx, &f->pool);
}
