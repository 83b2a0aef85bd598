#include "context.h"

#include "config.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *egp_version(void) {
    return EGP_VERSION;
}

const char *egp_status_name(egp_status status) {
    static const char *const names[] = {
        [EGP_OK] = "success",
        [EGP_INVALID_ARGUMENT] = "invalid argument",
        [EGP_NOT_FINITE] = "not finite",
        [EGP_NOT_POSITIVE_DEFINITE] = "not positive definite",
        [EGP_NO_CONVERGENCE] = "no convergence",
        [EGP_OVERFLOW] = "overflow",
        [EGP_NO_MEMORY] = "out of memory",
        [EGP_NO_BACKEND] = "backend unavailable",
        [EGP_DEVICE_FAILURE] = "device failure",
        [EGP_DECLINED] = "declined",
        [EGP_ZERO_PIVOT] = "zero pivot",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

egp_status egp_create(egp_context **created, const egp_context_options *options) {
    static const egp_context_options defaults;
    if (!created) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_context *ctx = *created = calloc(1, sizeof *ctx);
    if (!ctx) {
        return EGP_NO_MEMORY;
    }
    if (!options) {
        options = &defaults;
    }
    ctx->memory_limit = options->memory_limit;
    ctx->portable_kernels = options->portable_kernels;
    ctx->is_open = egp_open_backends(ctx, options) == EGP_OK;
    ctx->operators = ctx->backend.operators;
    egp_reset_profile(ctx, false);
    return ctx->status;
}

void egp_destroy(egp_context *ctx) {
    if (!ctx) {
        return;
    }
    for (int i = 0; i < ctx->worker_count; i++) {
        egp_destroy(ctx->workers[i]);
    }
    free(ctx->workers);
    if (ctx->is_open) {
        egp_enter(ctx);
        egp_drop_workspace(ctx);
        egp_leave(ctx);
    }
    if (ctx->backend.close) {
        ctx->backend.close(ctx->backend.state);
    }
    if (ctx->host.close) {
        ctx->host.close(ctx->host.state);
    }
    free(ctx->profile.spans);
    free(ctx);
}

/* A context that failed to open keeps its status and message, so every call on it fails. */
void egp_enter(egp_context *ctx) {
    if (ctx->depth++ > 0 || !ctx->is_open) {
        return;
    }
    ctx->status = EGP_OK;
    ctx->message[0] = '\0';
    if (ctx->backend.enter) {
        ctx->backend.enter(ctx->backend.state);
    }
}

egp_status egp_leave(egp_context *ctx) {
    if (ctx->depth == 1 && ctx->is_open) {
        /* After a failure, queued work may still be using the caller's memory. */
        if (ctx->status != EGP_OK && ctx->backend.synchronize) {
            ctx->backend.synchronize(ctx);
        }
        egp_finish_profile(ctx);
        egp_rewind_workspace(ctx);
        ctx->queue = EGP_MAIN_QUEUE;
        ctx->on_host = 0;
        ctx->pencils = 0;
        if (ctx->backend.leave) {
            ctx->backend.leave(ctx->backend.state);
        }
    }
    ctx->depth--;
    return ctx->status;
}

egp_status egp_fail(egp_context *ctx, egp_status status, const char *format, ...) {
    if (ctx->status == EGP_OK) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
        va_end(arguments);
        ctx->status = status;
    }
    return ctx->status;
}

egp_failure egp_failure_of(const egp_context *ctx) {
    egp_failure failure = {.status = ctx->status};
    memcpy(failure.message, ctx->message, sizeof failure.message);
    return failure;
}

egp_status egp_fail_with(egp_context *ctx, const egp_failure *failure) {
    return egp_fail(ctx, failure->status, "%s", failure->message);
}

bool egp_recover(egp_context *ctx, egp_failure *kept) {
    const egp_status status = ctx->status;
    if (status != EGP_NOT_FINITE && status != EGP_NOT_POSITIVE_DEFINITE &&
        status != EGP_NO_CONVERGENCE && status != EGP_OVERFLOW && status != EGP_ZERO_PIVOT) {
        return false;
    }
    if (kept && kept->status == EGP_OK) {
        *kept = egp_failure_of(ctx);
    }
    ctx->status = EGP_OK;
    ctx->message[0] = '\0';
    return true;
}

bool egp_in_batch(const egp_context *ctx) {
    return ctx->pencils > 0;
}

egp_status egp_call_status(const egp_context *ctx) {
    return ctx->status;
}

const char *egp_message(const egp_context *ctx) {
    return ctx ? ctx->message : "there is no context: it is NULL, or there was no memory for it";
}

const egp_device_info *egp_device(const egp_context *ctx) {
    return ctx && ctx->is_open ? &ctx->backend.info : nullptr;
}

void *egp_backend_state(const egp_context *ctx) {
    return ctx->backend.state;
}

egp_status egp_set_stream(egp_context *ctx, void *stream) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    /* Operators queued on the old stream may still be using their scratch. */
    if (egp_synchronize(ctx) == EGP_OK && ctx->backend.set_stream) {
        ctx->backend.set_stream(ctx->backend.state, stream);
    } else if (stream) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "the %s backend has no streams",
                 ctx->backend.info.backend);
    }
    return egp_leave(ctx);
}

void *egp_stream(const egp_context *ctx) {
    return ctx && ctx->backend.stream ? ctx->backend.stream(ctx->backend.state, ctx->queue)
                                      : nullptr;
}

egp_status egp_synchronize(egp_context *ctx) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    if (egp_running(ctx) && ctx->backend.synchronize) {
        ctx->backend.synchronize(ctx);
    }
    return egp_leave(ctx);
}

void egp_use_queue(egp_context *ctx, egp_queue queue) {
    ctx->queue = ctx->backend.join ? queue : EGP_MAIN_QUEUE;
}

void egp_join(egp_context *ctx, egp_queue queue, egp_queue other) {
    if (egp_running(ctx) && ctx->backend.join) {
        ctx->backend.join(ctx, queue, other);
    }
}

void egp_place(egp_context *ctx, egp_operator op, int64_t from, int64_t size) {
    const egp_operator_set bit = UINT64_C(1) << op;
    const bool on_host = ctx->backend.info.memory == EGP_DEVICE && !(ctx->replaced & bit) &&
                         0 < from && from <= size;
    ctx->on_host = on_host ? ctx->on_host | bit : ctx->on_host & ~bit;
}
