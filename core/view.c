#include "view.h"

#include "context.h"

#include <stdckdint.h>

egp_view egp_host_matrix(egp_type type, int64_t rows, int64_t cols, const void *data, int64_t ld) {
    return egp_matrix(EGP_HOST, type, rows, cols, data, ld);
}

egp_view egp_device_matrix(egp_type type, int64_t rows, int64_t cols, const void *data,
                           int64_t ld) {
    return egp_matrix(EGP_DEVICE, type, rows, cols, data, ld);
}

egp_view egp_batch(egp_view first, int64_t count, int64_t stride) {
    first.batch = count;
    first.stride = stride;
    return first;
}

egp_view egp_none(void) {
    return (egp_view){};
}

size_t egp_bytes(egp_type type, int64_t rows, int64_t cols) {
    size_t bytes;
    const bool overflows =
        ckd_mul(&bytes, rows, cols) || ckd_mul(&bytes, bytes, egp_type_size(type));
    return overflows ? SIZE_MAX : bytes;
}

static uintptr_t end_of(egp_view a) {
    return (uintptr_t)a.data + egp_bytes(a.type, a.ld, a.cols - 1) + egp_bytes(a.type, a.rows, 1);
}

bool egp_overlap(egp_view a, egp_view b) {
    return a.data && b.data && !egp_is_empty(a) && !egp_is_empty(b) &&
           (uintptr_t)a.data < end_of(b) && (uintptr_t)b.data < end_of(a);
}

const char *egp_type_name(egp_type type) {
    static const char *const names[] = {"EGP_F32", "EGP_F64", "EGP_C32", "EGP_C64", "EGP_I32"};
    return names[type];
}

static const char *fault_of(const egp_context *ctx, egp_view a) {
    if ((unsigned)a.type > EGP_I32) {
        return "has an unknown type";
    }
    if ((unsigned)a.memory > EGP_DEVICE) {
        return "is in an unknown kind of memory";
    }
    if (a.rows < 0 || a.cols < 0 || a.batch < 0 || a.stride < 0) {
        return "has a negative size";
    }
    if (a.ld < a.rows) {
        return "has a leading dimension below its row count";
    }
    if (a.memory == EGP_DEVICE && ctx->backend.info.memory == EGP_HOST) {
        return "is in device memory, but the backend runs on the host";
    }
    if (!a.data && !egp_is_empty(a) && !ctx->sizing) {
        return "has a NULL data pointer";
    }
    /* A GPU loads a complex number whole. */
    const int64_t alignment = egp_type_size(a.memory == EGP_HOST ? egp_real_type(a.type) : a.type);
    if ((uintptr_t)a.data & (uintptr_t)(alignment - 1)) {
        return "has a data pointer that is not aligned for its type";
    }
    return nullptr;
}

void egp_check_view(egp_context *ctx, const char *call, const char *name, egp_view a) {
    const char *fault = fault_of(ctx, a);
    if (fault) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s (" EGP_SHAPE ", ld %" PRId64 ") %s", call, name,
                 a.rows, a.cols, a.ld, fault);
    }
}

void egp_check_argument(egp_context *ctx, const char *call, const char *name, egp_view a,
                        egp_type type) {
    egp_check_view(ctx, call, name, a);
    if (ctx->status != EGP_OK) {
        return;
    }
    const egp_backend *backend = &ctx->backend;
    if (a.batch != 1) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s must be one matrix, not a batch of %" PRId64,
                 call, name, a.batch);
    } else if (a.type != type) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s has the type %s, but the matrix's calls for %s",
                 call, name, egp_type_name(a.type), egp_type_name(type));
    } else if (a.data && !egp_is_empty(a) && backend->can_reach &&
               !backend->can_reach(backend->state, a.memory, a.data)) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s is not in the %s memory that its view names",
                 call, name, a.memory == EGP_HOST ? "host" : "device");
    }
}
