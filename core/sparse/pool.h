/* Allocations that are freed together. A zeroed pool is empty. Like scratch, these give null data
 * once the context has failed, so host code checks egp_running before it uses them. */
#ifndef EGP_SPARSE_POOL_H
#define EGP_SPARSE_POOL_H

#include "context.h"
#include "view.h"

typedef struct egp_pool {
    struct egp_allocation *last;
    size_t bytes;
} egp_pool;

static inline const egp_backend *egp_host_backend(const egp_context *ctx) {
    return ctx->backend.info.memory == EGP_HOST ? &ctx->backend : &ctx->host;
}

/* Uninitialized: in the backend's memory, and in ordinary host memory. */
egp_view egp_take(egp_context *ctx, egp_pool *pool, egp_type type, int64_t rows, int64_t cols);
void *egp_take_host(egp_context *ctx, egp_pool *pool, int64_t count, size_t size);
#define EGP_TAKE(ctx, pool, type, count) ((type *)egp_take_host(ctx, pool, count, sizeof(type)))

static inline egp_view egp_take_host_matrix(egp_context *ctx, egp_pool *pool, egp_type type,
                                            int64_t rows, int64_t cols) {
    const void *data = egp_take_host(ctx, pool, rows * cols, (size_t)egp_type_size(type));
    return egp_host_matrix(type, rows, cols, data, egp_max(rows, 1));
}

/* A copy of `from` in the backend's memory. */
egp_view egp_keep(egp_context *ctx, egp_pool *pool, egp_view from);
/* A copy of the host's indices, on the host. */
int32_t *egp_keep_on_host(egp_context *ctx, egp_pool *pool, int64_t count, const int32_t *from);
/* Waits for queued work, frees everything, and leaves the pool empty. */
void egp_drain(egp_context *ctx, egp_pool *pool);

static inline egp_view egp_column_of(egp_memory memory, egp_type type, int64_t rows,
                                     const void *data) {
    return egp_matrix(memory, type, rows, 1, data, egp_max(rows, 1));
}

static inline egp_view egp_host_indices(int64_t count, const int32_t *data) {
    return egp_column_of(EGP_HOST, EGP_I32, count, data);
}

/* A host array of structs that are made of int32_t, as a view. */
static inline egp_view egp_host_table(int64_t count, size_t size, const void *data) {
    const int64_t rows = (int64_t)(size / sizeof(int32_t));
    return egp_matrix(EGP_HOST, EGP_I32, rows, count, data, rows);
}

#endif
