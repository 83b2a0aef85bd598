/* Allocation, and copies between memories. */
#include "context.h"
#include "view.h"

void *egp_allocate_from(egp_context *ctx, const egp_backend *backend, egp_memory memory,
                        size_t bytes) {
    /* An operating system may promise more than there is, and kill the program later. */
    const bool can_fit = bytes <= backend->info.memory_bytes || memory != backend->info.memory;
    void *data = can_fit ? backend->allocate(backend->state, memory, bytes) : nullptr;
    if (!data) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of memory: cannot allocate %.3g GB of %s memory",
                 (double)bytes / 1e9, memory == EGP_HOST ? "host" : "device");
    }
    return data;
}

egp_status egp_allocate(egp_context *ctx, egp_type type, int64_t rows, int64_t cols,
                        egp_view *view) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    if (!view || rows < 0 || cols < 0 || (unsigned)type > EGP_I32) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "egp_allocate: needs a view to fill, a known type and a shape, not " EGP_SHAPE,
                 rows, cols);
    } else {
        const egp_memory memory = ctx->backend.info.memory;
        const size_t bytes = egp_bytes(type, egp_max(rows, 1), egp_max(cols, 1));
        const void *data =
            egp_running(ctx) ? egp_allocate_from(ctx, &ctx->backend, memory, bytes) : nullptr;
        *view = data ? egp_matrix(memory, type, rows, cols, data, egp_max(rows, 1)) : egp_none();
    }
    return egp_leave(ctx);
}

/* Leaves the last status and message alone, since it runs on error paths. */
void egp_free(egp_context *ctx, egp_view view) {
    if (ctx && ctx->is_open && view.data) {
        ctx->backend.release(ctx->backend.state, view.memory, view.data);
    }
}

static bool is_packed(egp_view a) {
    return a.cols == 1 || a.ld == a.rows;
}

/* A batch of packed members, as a matrix with a column for each. */
static egp_view side_by_side(egp_view a) {
    return egp_matrix(a.memory, a.type, a.rows * a.cols, a.batch, a.data, a.stride);
}

static void copy(egp_context *ctx, egp_view from, egp_view to, bool waits) {
    if (to.batch > 1 && is_packed(from) && is_packed(to) &&
        egp_min(from.stride, to.stride) >= to.rows * to.cols) {
        from = side_by_side(from);
        to = side_by_side(to);
    } else if (to.batch > 1 && from.stride == from.ld * from.cols && to.stride == to.ld * to.cols) {
        from.cols = to.cols = to.cols * to.batch;
        from.batch = to.batch = 1;
    }
    const bool within_host = from.memory == EGP_HOST && to.memory == EGP_HOST;
    const egp_backend *backend = within_host && ctx->host.transfer ? &ctx->host : &ctx->backend;
    for (int64_t k = 0; egp_running(ctx) && !egp_is_empty(to) && k < to.batch; k++) {
        backend->transfer(ctx, egp_member(from, k), egp_member(to, k), waits);
    }
}

egp_status egp_transfer(egp_context *ctx, egp_view from, egp_view to) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    egp_check_view(ctx, "egp_transfer", "the source", from);
    egp_check_view(ctx, "egp_transfer", "the destination", to);
    if (from.rows != to.rows || from.cols != to.cols || from.batch != to.batch ||
        from.type != to.type) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "egp_transfer: the source (" EGP_SHAPE ") and the destination (" EGP_SHAPE
                 ") must agree in shape, batch and type",
                 from.rows, from.cols, to.rows, to.cols);
    }
    copy(ctx, from, to, true);
    return egp_leave(ctx);
}

void egp_queue_transfer(egp_context *ctx, egp_view from, egp_view to) {
    copy(ctx, from, to, false);
}

static void *download(egp_context *ctx, egp_view a, bool waits) {
    const egp_view scratch = egp_host_scratch(ctx, a.type, a.rows, a.cols * a.batch);
    copy(ctx, a, egp_repeat(egp_columns(scratch, 0, a.cols), a.batch, a.cols), waits);
    return egp_running(ctx) ? scratch.data : nullptr;
}

void *egp_download(egp_context *ctx, egp_view a) {
    return download(ctx, a, true);
}

void *egp_queue_download(egp_context *ctx, egp_view a) {
    return download(ctx, a, false);
}
