/* Patterns on the host: checked, sorted and rid of duplicates. */
#include "storage.h"

#include <string.h>

/* ---- Checks ---- */

static void check_starts(egp_context *ctx, const char *name, egp_csr a) {
    int64_t bad = a.rows;
#pragma omp parallel for reduction(min : bad) if (a.rows >= EGP_THREADS_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        bad = a.starts[i + 1] < a.starts[i] && i < bad ? i : bad;
    }
    if (a.starts[0] != 0) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: starts[0] is %d, but indices count from 0", name,
                 a.starts[0]);
    } else if (bad < a.rows) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s: starts must not fall, but starts[%" PRId64 "] is %d and the next is %d", name,
                 bad, a.starts[bad], a.starts[bad + 1]);
    } else if (a.starts[a.rows] != a.entries) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s: starts[%" PRId64 "] is %d, not the number of entries, %" PRId64, name, a.rows,
                 a.starts[a.rows], a.entries);
    }
}

/* Returns whether the columns of every row rise: they then fall only where a row starts. */
static bool check_columns(egp_context *ctx, const char *name, egp_csr a) {
    const uint32_t cols = (uint32_t)a.cols;
    int32_t outside = a.entries > 0 && (uint32_t)a.columns[0] >= cols, falls = 0;
#pragma omp parallel reduction(| : outside) reduction(+ : falls) if (a.entries >= EGP_THREADS_FROM)
    {
#pragma omp for nowait
        for (int64_t k = 1; k < a.entries; k++) {
            outside |= (uint32_t)a.columns[k] >= cols;
            falls += a.columns[k] <= a.columns[k - 1];
        }
#pragma omp for nowait
        for (int64_t i = 0; i < a.rows; i++) {
            const int32_t k = a.starts[i];
            falls -= 0 < k && k < a.starts[i + 1] && a.columns[k] <= a.columns[k - 1];
        }
    }
    for (int64_t k = 0; outside && egp_running(ctx); k++) {
        if ((uint32_t)a.columns[k] >= cols) {
            egp_fail(ctx, EGP_INVALID_ARGUMENT,
                     "%s: columns[%" PRId64 "] is %d, outside the matrix's %" PRId64
                     " columns, which count from 0",
                     name, k, a.columns[k], a.cols);
        }
    }
    return falls == 0;
}

bool egp_check_pattern(egp_context *ctx, const char *name, egp_csr a) {
    if (egp_running(ctx)) {
        check_starts(ctx, name, a);
    }
    return egp_running(ctx) && check_columns(ctx, name, a);
}

/* ---- Sorting ---- */

static int compare_keys(const void *a, const void *b) {
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* By insertion, unless the row is long. */
static void sort_keys(int64_t *keys, int32_t count) {
    if (count > 64) {
        qsort(keys, (size_t)count, sizeof *keys, compare_keys);
        return;
    }
    for (int32_t k = 1; k < count; k++) {
        const int64_t key = keys[k];
        int32_t at = k;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
        }
        keys[at] = key;
    }
}

egp_csr egp_sort_pattern(egp_context *ctx, egp_pool *pool, egp_csr a, int32_t *slots) {
    int64_t *keys = EGP_TAKE(ctx, pool, int64_t, a.entries); /* column · 2³² + entry */
    int32_t *starts = EGP_TAKE(ctx, pool, int32_t, a.rows + 1);
    int32_t *columns = EGP_TAKE(ctx, pool, int32_t, a.entries);
    if (!egp_running(ctx)) {
        return a;
    }
#pragma omp parallel for schedule(dynamic, 1024) if (a.entries >= EGP_THREADS_FROM)
    for (int64_t i = 0; i < a.rows; i++) {
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            keys[k] = (int64_t)a.columns[k] << 32 | k;
        }
        sort_keys(keys + a.starts[i], a.starts[i + 1] - a.starts[i]);
    }
    int32_t count = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        starts[i] = count;
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            const int32_t column = (int32_t)(keys[k] >> 32);
            if (count == starts[i] || columns[count - 1] != column) {
                columns[count++] = column;
            }
            slots[keys[k] & INT32_MAX] = count - 1;
        }
    }
    starts[a.rows] = count;
    return (egp_csr){a.rows, a.cols, count, starts, columns, nullptr, a.type, EGP_HOST};
}

egp_csr egp_join_transpose(egp_context *ctx, egp_pool *pool, egp_csr a) {
    int32_t *starts = EGP_TAKE(ctx, pool, int32_t, a.rows + 1);
    int32_t *next = EGP_TAKE(ctx, pool, int32_t, a.rows);
    int32_t *columns = EGP_TAKE(ctx, pool, int32_t, 2 * a.entries);
    if (!egp_running(ctx)) {
        return a;
    }
    memset(starts, 0, (size_t)(a.rows + 1) * sizeof *starts);
    for (int64_t k = 0; k < a.entries; k++) {
        starts[a.columns[k] + 1]++;
    }
    for (int64_t i = 0; i < a.rows; i++) {
        const int32_t length = a.starts[i + 1] - a.starts[i];
        memcpy(columns + starts[i], a.columns + a.starts[i], (size_t)length * sizeof *columns);
        next[i] = starts[i] + length;
        starts[i + 1] += next[i];
    }
    for (int32_t i = 0; i < a.rows; i++) {
        for (int32_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            columns[next[a.columns[k]]++] = i;
        }
    }
    return (egp_csr){a.rows, a.cols, 2 * a.entries, starts, columns, nullptr, a.type, EGP_HOST};
}
