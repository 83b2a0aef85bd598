/* The backend's copy of the caller's CSR, and the way that its values take there. */
#include "storage.h"

#include "scalar/entries.h"

#include <string.h>

/* The column itself if it is on the host, else a copy. */
static const void *host_data(egp_context *ctx, egp_pool *pool, egp_view column) {
    if (column.memory == EGP_HOST) {
        return column.data;
    }
    const void *copy = egp_take_host(ctx, pool, column.rows, (size_t)egp_type_size(column.type));
    egp_transfer(ctx, column, egp_column_of(EGP_HOST, column.type, column.rows, copy));
    return copy;
}

static egp_csr host_pattern(egp_context *ctx, egp_pool *pool, egp_csr a) {
    egp_csr host = a;
    host.starts = host_data(ctx, pool, egp_starts_of(a));
    host.columns = host_data(ctx, pool, egp_columns_of(a));
    host.values = nullptr;
    host.memory = EGP_HOST;
    return host;
}

/* ---- Loading ---- */

static void check_fields(egp_context *ctx, const char *name, egp_csr a) {
    if (egp_is_complex(a.type)) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s is complex, and sparse matrices must be real",
                 name);
    } else if (a.type != EGP_F32 && a.type != EGP_F64) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s must have the type EGP_F32 or EGP_F64", name);
    } else if (a.rows < 0 || a.cols < 0 || a.entries < 0) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s cannot be " EGP_SHAPE " with %" PRId64 " entries",
                 name, a.rows, a.cols, a.entries);
    } else if (a.rows >= EGP_MAX_EXTENT || a.cols >= EGP_MAX_EXTENT || a.entries > EGP_MAX_EXTENT) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s is " EGP_SHAPE " with %" PRId64 " entries, past the limit of %d for each",
                 name, a.rows, a.cols, a.entries, EGP_MAX_EXTENT);
    }
    egp_check_argument(ctx, name, "starts", egp_starts_of(a), EGP_I32);
    egp_check_argument(ctx, name, "columns", egp_columns_of(a), EGP_I32);
    egp_check_argument(ctx, name, "values", egp_values_of(a), a.type);
}

static void keep_pattern(egp_context *ctx, egp_sparse *a, egp_csr pattern) {
    a->csr = pattern;
    a->csr.starts = egp_keep(ctx, &a->pool, egp_starts_of(pattern)).data;
    a->csr.columns = egp_keep(ctx, &a->pool, egp_columns_of(pattern)).data;
    a->csr.values = egp_take(ctx, &a->pool, pattern.type, pattern.entries, 1).data;
    a->csr.memory = ctx->backend.info.memory;
    if (pattern.rows == pattern.cols) {
        a->diagonal = egp_take(ctx, &a->pool, pattern.type, pattern.rows, 1);
    }
}

void egp_load_sparse(egp_context *ctx, egp_sparse *a, const char *name, egp_csr given) {
    a->name = name;
    a->given_entries = given.entries;
    check_fields(ctx, name, given);
    a->host = host_pattern(ctx, &a->host_pool, given);
    if (!egp_check_pattern(ctx, name, a->host) && egp_running(ctx)) {
        a->slots = EGP_TAKE(ctx, &a->pool, int32_t, given.entries);
        a->host = egp_sort_pattern(ctx, &a->host_pool, a->host, a->slots);
    }
    keep_pattern(ctx, a, a->slots ? a->host : given);
    egp_reload_sparse(ctx, a, egp_values_of(given));
}

void egp_arrange_values(egp_context *ctx, const egp_sparse *a, egp_view given, egp_view values) {
    if (!a->slots) {
        egp_transfer(ctx, given, values);
        return;
    }
    for (int64_t j = 0; j < given.cols && egp_running(ctx); j++) {
        egp_pool pool = {};
        const void *from = host_data(ctx, &pool, egp_columns(given, j, 1));
        const size_t size = (size_t)egp_type_size(given.type);
        const egp_view sums = egp_column_of(EGP_HOST, given.type, values.rows,
                                            egp_take_host(ctx, &pool, values.rows, size));
        if (egp_running(ctx)) {
            memset(sums.data, 0, (size_t)sums.rows * size);
            for (int64_t k = 0; k < given.rows; k++) {
                const double before = egp_number(sums.data, sums.type, a->slots[k]);
                egp_set_number(sums, a->slots[k], 0, before + egp_number(from, given.type, k));
            }
        }
        egp_transfer(ctx, sums, egp_columns(values, j, 1));
        egp_drain(ctx, &pool);
    }
}

void egp_reload_sparse(egp_context *ctx, egp_sparse *a, egp_view values) {
    egp_arrange_values(ctx, a, values, egp_values_of(a->csr));
    a->host.values = values.memory == EGP_HOST && !a->slots ? values.data : nullptr;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view flaws = egp_scratch(ctx, EGP_I32, EGP_FLAW_COUNT, 1);
    egp_survey(ctx, &a->csr, egp_values_of(a->csr), a->diagonal, flaws);
    egp_transfer(ctx, flaws, egp_host_indices(EGP_FLAW_COUNT, a->flaws));
    egp_release(ctx, mark);
    egp_refuse_flaw(ctx, a, EGP_FLAW_NOT_FINITE, EGP_NOT_FINITE, nullptr);
}

egp_csr egp_on_host(egp_context *ctx, egp_sparse *a, bool values) {
    const void *known = a->host.values;
    if (!a->host.starts) {
        a->host = host_pattern(ctx, &a->host_pool, a->csr);
    }
    a->host.values =
        values && !known ? host_data(ctx, &a->host_pool, egp_values_of(a->csr)) : known;
    return a->host;
}

void egp_forget_host(egp_context *ctx, egp_sparse *a) {
    egp_drain(ctx, &a->host_pool);
    a->host = (egp_csr){};
}

void egp_free_sparse(egp_context *ctx, egp_sparse *a) {
    egp_forget_host(ctx, a);
    egp_drain(ctx, &a->pool);
    *a = (egp_sparse){};
}

/* ---- Mirroring ---- */

void egp_mirror_pattern(egp_context *ctx, egp_sparse *a) {
    if (2 * a->csr.entries > EGP_MAX_EXTENT) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s's pattern is not symmetric, and too large to be made so", a->name);
    }
    const egp_csr old = egp_on_host(ctx, a, true);
    egp_sparse mirrored = {.name = a->name, .given_entries = a->given_entries};
    const egp_csr both = egp_join_transpose(ctx, &a->host_pool, old);
    int32_t *moves = EGP_TAKE(ctx, &a->host_pool, int32_t, both.entries);
    int32_t *slots = EGP_TAKE(ctx, &mirrored.pool, int32_t, a->given_entries);
    mirrored.host = egp_sort_pattern(ctx, &mirrored.host_pool, both, moves);
    for (int64_t i = 0; egp_running(ctx) && i < old.rows; i++) {
        memmove(moves + old.starts[i], moves + both.starts[i],
                (size_t)(old.starts[i + 1] - old.starts[i]) * sizeof *moves);
    }
    keep_pattern(ctx, &mirrored, mirrored.host);
    mirrored.slots = moves;
    egp_reload_sparse(ctx, &mirrored, egp_values_of(old));
    for (int64_t k = 0; egp_running(ctx) && k < a->given_entries; k++) {
        slots[k] = moves[a->slots ? a->slots[k] : k];
    }
    mirrored.slots = slots;
    egp_free_sparse(ctx, a);
    *a = mirrored;
}

/* ---- Messages ---- */

void egp_refuse_flaw(egp_context *ctx, egp_sparse *a, egp_flaw flaw, egp_status status,
                     const char *consequence) {
    const int32_t i = a->flaws[flaw];
    if (i < 0 || !egp_running(ctx)) {
        return;
    }
    const egp_csr host = egp_on_host(ctx, a, true);
    if (!egp_running(ctx)) {
        return;
    }
    const char *joint = consequence ? ", and " : "";
    consequence = consequence ? consequence : "";
    if (flaw == EGP_FLAW_ZERO_DIAGONAL || flaw == EGP_FLAW_NEGATIVE_DIAGONAL) {
        egp_fail(ctx, status, "%s has a %s diagonal entry in row %d (counting from 0)%s%s", a->name,
                 flaw == EGP_FLAW_ZERO_DIAGONAL ? "zero or missing" : "negative", i, joint,
                 consequence);
        return;
    }
    int32_t k = host.starts[i];
    while (k + 1 < host.starts[i + 1] && !(egp_entry_flaws(&host, i, k) >> flaw & 1)) {
        k++;
    }
    const int32_t j = host.columns[k];
    const double value = egp_entry_value(&host, k);
    if (flaw == EGP_FLAW_NOT_FINITE) {
        egp_fail(ctx, status, "%s has %s in row %d, column %d (counting from 0)%s%s", a->name,
                 isnan(value) ? "NaN" : "Inf", i, j, joint, consequence);
    } else {
        egp_fail(
            ctx, status,
            "%s is not symmetric: it has %.15g in row %d, column %d (counting from 0) but %.15g "
            "across the diagonal%s%s",
            a->name, value, i, j, egp_entry_value(&host, egp_find_entry(&host, j, i)), joint,
            consequence);
    }
}
