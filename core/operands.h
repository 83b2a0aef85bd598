/* How an operator's entry point states its operands and the rule on their shapes. */
#ifndef EGP_OPERANDS_H
#define EGP_OPERANDS_H

#include "dispatch.h"
#include "view.h"

#define OPERAND(view, rule, written, optional) {#view, &(view), EGP_##rule, written, optional}
#define IN(view, rule) OPERAND(view, rule, false, false)
#define OUT(view, rule) OPERAND(view, rule, true, false)
#define MAYBE_IN(view, rule) OPERAND(view, rule, false, true)
#define MAYBE_OUT(view, rule) OPERAND(view, rule, true, true)

/* The body of egp_NAME, after its `operands`: checks `rule`, and calls NAME(ctx, ...). */
#define DISPATCH(name, rule, ...)                                                                  \
    if (ctx && ctx->sizing) {                                                                      \
        return egp_sized_call(ctx, EGP_OP_##name);                                                 \
    }                                                                                              \
    egp_view whole[EGP_MOST_OPERANDS];                                                             \
    egp_call call = {.ctx = ctx,                                                                   \
                     .whole = whole,                                                               \
                     .op = EGP_OP_##name,                                                          \
                     .operands = operands,                                                         \
                     .count = sizeof operands / sizeof *operands};                                 \
    egp_begin_call(&call, rule, #rule);                                                            \
    while (egp_next_call(&call)) {                                                                 \
        call.status = call.table->name(ctx, __VA_ARGS__);                                          \
    }                                                                                              \
    return egp_end_call(&call)

static inline bool shaped(egp_view a, int64_t rows, int64_t cols) {
    return a.rows == rows && a.cols == cols;
}

static inline bool square(egp_view a) {
    return a.rows == a.cols;
}

static inline bool vector(egp_view a, int64_t length) {
    return shaped(a, length, 1);
}

#endif
