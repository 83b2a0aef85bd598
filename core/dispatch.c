#include "dispatch.h"

#include "view.h"

#include <stdio.h>

#define BIT EGP_OPERATOR_BIT

#define PANEL_STEPS (BIT(householder) | BIT(symv) | BIT(gemv) | BIT(adjoint))
#define DENSE_OPERATORS (BIT(dots) - 1)
#define ITERATION_STEPS (BIT(spmv) | BIT(dots) | BIT(combine) | BIT(clear_upper))

/* What each fused operator stands in for; 0 for a required operator. */
static const egp_operator_set bypasses[EGP_OPERATOR_COUNT] = {
    [EGP_OP_tridiagonal_panel] = PANEL_STEPS,
    [EGP_OP_tridiagonalize] = PANEL_STEPS | BIT(tridiagonal_panel) | BIT(syr2k),
    [EGP_OP_band_panel] =
        BIT(householder) | BIT(gemv) | BIT(gemm) | BIT(trsm) | BIT(axpby) | BIT(clear_upper),
    [EGP_OP_small_eig] = DENSE_OPERATORS & ~(BIT(mirror) | BIT(column_max) | BIT(scale_in) |
                                             BIT(scale_out) | BIT(potrf) | BIT(syrk) | BIT(trmm)),
    [EGP_OP_tridiagonal_values] =
        BIT(solve_leaves) | BIT(deflate) | BIT(secular) | BIT(merge_vectors),
    [EGP_OP_jacobi] = ITERATION_STEPS | BIT(apply_phase),
    [EGP_OP_iccg] = ITERATION_STEPS | BIT(sptrsv),
};

static bool is_in(egp_operator_set set, egp_operator op) {
    return (set >> op) & 1;
}

static const char *name_of(const egp_call *call) {
    return call->ctx->profile.operators[call->op].name;
}

static bool exists(const egp_operators *table, egp_operator op) {
#define PRESENT(name)                                                                              \
    case EGP_OP_##name:                                                                            \
        return table->name != nullptr;
    switch (op) {
        EGP_OPERATORS(PRESENT)
    default:
        return false;
    }
}

/* Whether a fused operator exists, and bypasses no replacement. */
static bool can_fuse(const egp_context *ctx, egp_operator op) {
    return exists(&ctx->operators, op) &&
           (is_in(ctx->replaced, op) || !(ctx->replaced & bypasses[op]));
}

static bool is_left_out(const egp_operand *operand) {
    return operand->optional && !egp_is_present(*operand->view);
}

static bool type_fits(egp_type_rule rule, egp_type type, egp_type first) {
    switch (rule) {
    case EGP_LIKE_FIRST:
        return type == first && type != EGP_I32;
    case EGP_REAL_OF_FIRST:
        return type == egp_real_type(first) && type != EGP_I32;
    case EGP_FLOATS:
        return type == EGP_F32;
    case EGP_DOUBLES:
        return type == EGP_F64;
    case EGP_INTEGERS:
        return type == EGP_I32;
    default:
        return true;
    }
}

static void check_operand(const egp_call *call, const egp_operand *operand) {
    egp_context *ctx = call->ctx;
    const egp_view view = *operand->view;
    const egp_view first = *call->operands[0].view;
    if (is_left_out(operand)) {
        return;
    }
    egp_check_view(ctx, name_of(call), operand->name, view);
    if (ctx->status != EGP_OK) {
        return;
    }
    if (!type_fits(operand->rule, view.type, first.type)) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s has the wrong type, %s", name_of(call),
                 operand->name, egp_type_name(view.type));
    } else if (view.memory != ctx->backend.info.memory) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s is in host memory, not the device's",
                 name_of(call), operand->name);
    } else if (view.rows > EGP_MAX_EXTENT || view.cols > EGP_MAX_EXTENT) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s: %s is " EGP_SHAPE ", past the limit of %d rows or columns", name_of(call),
                 operand->name, view.rows, view.cols, EGP_MAX_EXTENT);
    } else if (view.batch != first.batch) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "%s: %s is a batch of %" PRId64 ", not %" PRId64,
                 name_of(call), operand->name, view.batch, first.batch);
    }
}

static void fail_rule(const egp_call *call, const char *rule) {
    char shapes[EGP_MOST_OPERANDS * 64] = "";
    size_t length = 0;
    for (int i = 0; i < call->count; i++) {
        const egp_operand *operand = &call->operands[i];
        length +=
            (size_t)snprintf(shapes + length, sizeof shapes - length, "%s %s is " EGP_SHAPE,
                             i ? "," : "", operand->name, operand->view->rows, operand->view->cols);
    }
    egp_fail(call->ctx, EGP_INVALID_ARGUMENT, "%s:%s, but it needs %s", name_of(call), shapes,
             rule);
}

static bool writes_nothing(const egp_call *call) {
    int i = 0;
    while (!call->operands[i].written) {
        i++;
    }
    return egp_is_empty(*call->operands[i].view);
}

/* The composed path needs at least the fused one's scratch. */
egp_status egp_sized_call(const egp_context *ctx, egp_operator op) {
    return ctx->status == EGP_OK && bypasses[op] ? EGP_DECLINED : ctx->status;
}

void egp_begin_call(egp_call *call, bool holds, const char *rule) {
    egp_context *ctx = call->ctx;
    if (!ctx) {
        return;
    }
    egp_enter(ctx);
    for (int i = 0; i < call->count && egp_running(ctx); i++) {
        check_operand(call, &call->operands[i]);
        call->whole[i] = *call->operands[i].view;
    }
    if (!holds) {
        fail_rule(call, rule);
    }
    if (bypasses[call->op] && !can_fuse(ctx, call->op)) {
        call->status = EGP_DECLINED;
        return;
    }
    if (!egp_running(ctx) || writes_nothing(call)) {
        return;
    }
    if (!exists(&ctx->operators, call->op)) {
        egp_fail(ctx, EGP_NO_BACKEND, "the %s backend has no operator %s",
                 ctx->backend.info.backend, name_of(call));
        return;
    }
    call->on_host = is_in(ctx->on_host, call->op);
    const bool batched = !call->on_host && is_in(ctx->backend.batched & ~ctx->replaced, call->op);
    call->at_once = batched ? EGP_MOST_MEMBERS : 1;
    call->total = egp_ceil_div(call->whole[0].batch, call->at_once);
    egp_open_span(ctx, &ctx->profile.operators[call->op]);
    ctx->operator_depth++;
    call->mark = egp_mark_scratch(ctx);
}

static void select_member(const egp_call *call) {
    const int64_t first = call->done * call->at_once;
    for (int i = 0; (call->total > 1 || call->on_host) && i < call->count; i++) {
        if (is_left_out(&call->operands[i])) {
            continue;
        }
        const egp_view whole = call->whole[i];
        egp_view view = egp_members(whole, first, egp_min(call->at_once, whole.batch - first));
        if (call->on_host) {
            const void *copy = egp_download(call->ctx, view);
            view = egp_host_matrix(view.type, view.rows, view.cols, copy, egp_max(view.rows, 1));
        }
        *call->operands[i].view = view;
    }
}

static void finish_member(const egp_call *call) {
    if (call->status != EGP_OK && !(call->status == EGP_DECLINED && bypasses[call->op])) {
        egp_fail(call->ctx, call->status, "the operator %s failed: %s", name_of(call),
                 egp_status_name(call->status));
    }
    for (int i = 0; call->on_host && i < call->count; i++) {
        if (call->operands[i].written) {
            egp_transfer(call->ctx, *call->operands[i].view,
                         egp_member(call->whole[i], call->done - 1));
        }
    }
    egp_release(call->ctx, call->mark);
}

static bool ran_replacement(const egp_call *call) {
    return call->table == &call->ctx->operators && is_in(call->ctx->replaced, call->op);
}

/* The backend's own operator takes a member that a replacement declines. */
static bool falls_back(egp_call *call) {
    const egp_operators *builtin = &call->ctx->backend.operators;
    if (call->status != EGP_DECLINED || bypasses[call->op] || !ran_replacement(call) ||
        !exists(builtin, call->op) || !egp_running(call->ctx)) {
        return false;
    }
    call->table = builtin;
    return true;
}

bool egp_next_call(egp_call *call) {
    if (call->done > 0) {
        if (falls_back(call)) {
            return true;
        }
        call->replaced |= ran_replacement(call) && call->status != EGP_DECLINED;
        finish_member(call);
    }
    if (call->done == call->total || call->status != EGP_OK) {
        return false;
    }
    select_member(call);
    call->table = call->on_host ? &call->ctx->host.operators : &call->ctx->operators;
    call->done++;
    return egp_running(call->ctx);
}

egp_status egp_end_call(egp_call *call) {
    egp_context *ctx = call->ctx;
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    if (call->total > 0) {
        egp_timing *timing = &ctx->profile.operators[call->op];
        ctx->operator_depth--;
        timing->host_calls += call->on_host;
        timing->replaced_calls += call->replaced;
        egp_close_span(ctx, timing, call->status != EGP_DECLINED);
    }
    const egp_status status = egp_leave(ctx);
    return status == EGP_OK ? call->status : status;
}
