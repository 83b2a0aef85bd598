#include "context.h"
#include "view.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, COLUMN_ALIGNMENT = 64 };

struct egp_slab {
    char *data;
    size_t bytes;
    struct egp_slab *next;
};

static egp_memory memory_of(const egp_context *ctx, int arena) {
    return arena == EGP_HOST_ARENA ? EGP_HOST : ctx->backend.info.memory;
}

static size_t capacity(const egp_arena *arena) {
    return arena->slab ? arena->slab->bytes : 0;
}

static int current_arena(const egp_context *ctx) {
    return ctx->operator_depth > 0 ? (int)ctx->queue : EGP_ALGORITHM_ARENA;
}

size_t egp_workspace_held(const egp_context *ctx) {
    size_t bytes = 0;
    for (int arena = 0; ctx && arena < EGP_HOST_ARENA; arena++) {
        for (const struct egp_slab *slab = ctx->arenas[arena].slab; slab; slab = slab->next) {
            bytes += slab->bytes;
        }
    }
    for (int i = 0; ctx && i < ctx->worker_count; i++) {
        bytes += egp_workspace_held(ctx->workers[i]);
    }
    return bytes;
}

static void free_slabs(egp_context *ctx, int arena, struct egp_slab **list) {
    if (*list && ctx->backend.synchronize) {
        ctx->backend.synchronize(ctx);
    }
    while (*list) {
        struct egp_slab *slab = *list;
        *list = slab->next;
        ctx->backend.release(ctx->backend.state, memory_of(ctx, arena), slab->data);
        free(slab);
    }
}

/* The outgrown slab stays, because scratch taken from it is still in use. */
static void grow(egp_context *ctx, int arena, size_t bytes) {
    const egp_memory memory = memory_of(ctx, arena);
    const bool limited = arena != EGP_HOST_ARENA && ctx->memory_limit;
    for (int i = 0; limited && i < ctx->worker_count; i++) {
        egp_drop_workspace(ctx->workers[i]); /* they are idle */
    }
    const size_t total = egp_saturating_add(egp_workspace_held(ctx), bytes);
    if (limited && total > ctx->memory_limit) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of memory: %zu bytes of workspace pass the limit of %zu",
                 total, ctx->memory_limit);
        return;
    }
    struct egp_slab *slab = malloc(sizeof *slab);
    char *data = slab ? egp_allocate_from(ctx, &ctx->backend, memory, bytes) : nullptr;
    if (!data) {
        free(slab);
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
        return;
    }
    *slab = (struct egp_slab){data, bytes, ctx->arenas[arena].slab};
    ctx->arenas[arena].slab = slab;
}

static egp_view take(egp_context *ctx, int index, egp_type type, int64_t rows, int64_t cols) {
    egp_arena *arena = &ctx->arenas[index];
    egp_view view = egp_matrix(memory_of(ctx, index), type, rows, cols, nullptr, egp_max(rows, 1));
    if (rows < 0 || cols < 0) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "scratch cannot be " EGP_SHAPE, rows, cols);
        return view;
    }
    const size_t offset = arena->used;
    const size_t padded = egp_saturating_add(egp_bytes(type, rows, cols), ALIGNMENT);
    arena->used = egp_saturating_add(offset, padded / ALIGNMENT * ALIGNMENT);
    if (arena->used > arena->peak) {
        arena->peak = arena->used;
    }
    if (egp_running(ctx) && arena->used > capacity(arena)) {
        const size_t doubled = 2 * capacity(arena);
        grow(ctx, index, arena->used > doubled ? arena->used : doubled);
    }
    if (egp_running(ctx)) {
        view.data = arena->slab->data + offset;
    }
    return view;
}

egp_view egp_scratch(egp_context *ctx, egp_type type, int64_t rows, int64_t cols) {
    if (ctx->pencils == 0 || ctx->operator_depth > 0) {
        return take(ctx, current_arena(ctx), type, rows, cols);
    }
    const egp_view all = take(ctx, EGP_ALGORITHM_ARENA, type, rows, cols * ctx->pencils);
    return egp_repeat(egp_columns(all, 0, cols), ctx->pencils, cols);
}

int64_t egp_aligned_rows(egp_type type, int64_t rows) {
    const int64_t unit = COLUMN_ALIGNMENT / egp_type_size(type);
    return egp_ceil_div(rows, unit) * unit;
}

egp_view egp_aligned_scratch(egp_context *ctx, egp_type type, int64_t rows, int64_t cols) {
    return egp_rows(egp_scratch(ctx, type, egp_aligned_rows(type, rows), cols), 0, rows);
}

egp_view egp_host_scratch(egp_context *ctx, egp_type type, int64_t rows, int64_t cols) {
    return take(ctx, EGP_HOST_ARENA, type, rows, cols);
}

egp_mark egp_mark_scratch(egp_context *ctx) {
    return (egp_mark){ctx->arenas[current_arena(ctx)].used, ctx->arenas[EGP_HOST_ARENA].used};
}

void egp_release(egp_context *ctx, egp_mark mark) {
    ctx->arenas[current_arena(ctx)].used = mark.backend;
    ctx->arenas[EGP_HOST_ARENA].used = mark.host;
}

egp_mark egp_begin_sizing(egp_context *ctx) {
    ctx->sizing = true;
    return egp_mark_scratch(ctx);
}

void egp_end_sizing(egp_context *ctx, egp_mark mark, egp_view a, size_t *bytes) {
    ctx->sizing = false;
    egp_release(ctx, mark);
    bytes[EGP_ALGORITHM_ARENA] = ctx->arenas[EGP_ALGORITHM_ARENA].peak;
    const egp_backend *backend = &ctx->backend;
    for (int queue = 0; backend->operator_scratch && queue < EGP_ALGORITHM_ARENA; queue++) {
        bytes[queue] = backend->operator_scratch(backend->state, (egp_queue)queue, a.type, a.rows);
    }
}

/* Slabs that are larger than needed stay, unless that would pass the limit. */
void egp_reserve_workspace(egp_context *ctx, const size_t *bytes) {
    size_t kept = 0;
    bool grows = false;
    for (int arena = 0; arena < EGP_HOST_ARENA; arena++) {
        const size_t held = capacity(&ctx->arenas[arena]);
        grows = grows || bytes[arena] > held;
        kept = egp_saturating_add(kept, bytes[arena] > held ? bytes[arena] : held);
    }
    const bool crowded = grows && ctx->memory_limit && kept > ctx->memory_limit;
    for (int arena = 0; arena < EGP_HOST_ARENA && egp_running(ctx); arena++) {
        if (crowded || bytes[arena] > capacity(&ctx->arenas[arena])) {
            free_slabs(ctx, arena, &ctx->arenas[arena].slab);
        }
    }
    for (int arena = EGP_ALGORITHM_ARENA; arena >= 0 && egp_running(ctx); arena--) {
        if (bytes[arena] > capacity(&ctx->arenas[arena])) {
            grow(ctx, arena, bytes[arena]);
        }
    }
}

void egp_rewind_workspace(egp_context *ctx) {
    for (int index = 0; index < EGP_ARENA_COUNT; index++) {
        egp_arena *arena = &ctx->arenas[index];
        arena->used = arena->peak = 0;
        if (arena->slab) {
            free_slabs(ctx, index, &arena->slab->next);
        }
    }
}

void egp_drop_workspace(egp_context *ctx) {
    for (int arena = 0; arena < EGP_ARENA_COUNT; arena++) {
        free_slabs(ctx, arena, &ctx->arenas[arena].slab);
    }
}
