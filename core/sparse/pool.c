#include "pool.h"

#include <stdckdint.h>
#include <stdlib.h>

struct egp_allocation {
    const egp_backend *owner;
    void *data;
    struct egp_allocation *previous;
};

static void *take(egp_context *ctx, egp_pool *pool, const egp_backend *owner, size_t bytes) {
    if (!egp_running(ctx)) {
        return nullptr;
    }
    struct egp_allocation *allocation = malloc(sizeof *allocation);
    void *data = allocation ? egp_allocate_from(ctx, owner, owner->info.memory, bytes) : nullptr;
    if (!data) {
        free(allocation);
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
        return nullptr;
    }
    *allocation = (struct egp_allocation){owner, data, pool->last};
    pool->last = allocation;
    pool->bytes += bytes;
    return data;
}

egp_view egp_take(egp_context *ctx, egp_pool *pool, egp_type type, int64_t rows, int64_t cols) {
    const int64_t ld = egp_max(rows, 1);
    const void *data = take(ctx, pool, &ctx->backend, egp_bytes(type, ld, egp_max(cols, 1)));
    return egp_matrix(ctx->backend.info.memory, type, rows, cols, data, ld);
}

void *egp_take_host(egp_context *ctx, egp_pool *pool, int64_t count, size_t size) {
    size_t bytes = 0;
    const bool overflows = ckd_mul(&bytes, egp_max(count, 1), size);
    return take(ctx, pool, egp_host_backend(ctx), overflows ? SIZE_MAX : bytes);
}

egp_view egp_keep(egp_context *ctx, egp_pool *pool, egp_view from) {
    const egp_view to = egp_take(ctx, pool, from.type, from.rows, from.cols);
    egp_transfer(ctx, from, to);
    return to;
}

int32_t *egp_keep_on_host(egp_context *ctx, egp_pool *pool, int64_t count, const int32_t *from) {
    int32_t *to = EGP_TAKE(ctx, pool, int32_t, count);
    egp_transfer(ctx, egp_host_indices(count, from), egp_host_indices(count, to));
    return to;
}

void egp_drain(egp_context *ctx, egp_pool *pool) {
    bool waited = false;
    while (pool->last) {
        struct egp_allocation *allocation = pool->last;
        const egp_backend *owner = allocation->owner;
        if (owner->synchronize && !waited) {
            owner->synchronize(ctx);
            waited = true;
        }
        owner->release(owner->state, owner->info.memory, allocation->data);
        pool->last = allocation->previous;
        free(allocation);
    }
    pool->bytes = 0;
}
