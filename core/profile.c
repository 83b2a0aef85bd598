#include "context.h"

#include <stdlib.h>

enum { MOST_UNREAD_SPANS = 2048 };

struct egp_span {
    egp_timing *timing; /* null if it does not count */
    size_t outer;       /* `innermost` when it was opened */
};

void egp_reset_profile(egp_context *ctx, bool timed) {
    static const char *const stages[EGP_STAGE_COUNT] = {
        [EGP_STAGE_LOAD] = "load",
        [EGP_STAGE_CHOLESKY] = "cholesky",
        [EGP_STAGE_STANDARD_FORM] = "standard-form",
        [EGP_STAGE_SMALL_EIG] = "small-eig",
        [EGP_STAGE_TRIDIAGONALIZE] = "tridiagonalize",
        [EGP_STAGE_BAND] = "band",
        [EGP_STAGE_CHASE] = "chase",
        [EGP_STAGE_DIVIDE_CONQUER] = "divide-conquer",
        [EGP_STAGE_CHASE_BACK] = "chase-back",
        [EGP_STAGE_BACK_TRANSFORM] = "back-transform",
        [EGP_STAGE_BACK_SUBSTITUTE] = "back-substitute",
        [EGP_STAGE_STORE] = "store",
        [EGP_STAGE_ANALYSE] = "analyse",
        [EGP_STAGE_FACTOR] = "factor",
        [EGP_STAGE_ITERATE] = "iterate",
    };
#define NAME(name) #name,
    static const char *const operators[] = {EGP_OPERATORS(NAME)};
    if (!ctx || ctx->depth > 0) {
        return;
    }
    for (int i = 0; i < EGP_STAGE_COUNT; i++) {
        ctx->profile.stages[i] = (egp_timing){.name = stages[i]};
    }
    for (int i = 0; i < EGP_OPERATOR_COUNT; i++) {
        ctx->profile.operators[i] = (egp_timing){.name = operators[i]};
    }
    ctx->profile.timed = timed && ctx->backend.stamp;
}

const egp_timing *egp_stage_timing(const egp_context *ctx, int index) {
    return ctx && index >= 0 && index < EGP_STAGE_COUNT ? &ctx->profile.stages[index] : nullptr;
}

const egp_timing *egp_operator_timing(const egp_context *ctx, int index) {
    return ctx && index >= 0 && index < EGP_OPERATOR_COUNT ? &ctx->profile.operators[index]
                                                           : nullptr;
}

static void add_timings(egp_timing *total, const egp_timing *part, int count, double share) {
    for (int i = 0; i < count; i++) {
        total[i].calls += part[i].calls;
        total[i].seconds += share * part[i].seconds;
    }
}

void egp_add_profile(egp_profile *total, const egp_profile *part, double share) {
    add_timings(total->stages, part->stages, EGP_STAGE_COUNT, share);
    add_timings(total->operators, part->operators, EGP_OPERATOR_COUNT, share);
}

/* Adds up and forgets the spans inside the innermost open one. */
static void read_closed_spans(egp_context *ctx) {
    egp_profile *profile = &ctx->profile;
    if (profile->count > profile->innermost && egp_synchronize(ctx) == EGP_OK) {
        for (size_t i = profile->innermost; i < profile->count; i++) {
            egp_timing *timing = profile->spans[i].timing;
            if (timing) {
                timing->seconds +=
                    ctx->backend.seconds_between(ctx->backend.state, 2 * i, 2 * i + 1);
            }
        }
    }
    profile->count = profile->innermost;
}

void egp_open_span(egp_context *ctx, egp_timing *timing) {
    egp_profile *profile = &ctx->profile;
    if (ctx->backend.push_range) {
        ctx->backend.push_range(timing->name);
    }
    if (!profile->timed || !egp_running(ctx)) {
        return;
    }
    if (profile->count == profile->capacity) {
        const size_t capacity = 2 * profile->capacity + MOST_UNREAD_SPANS;
        struct egp_span *spans = realloc(profile->spans, capacity * sizeof *spans);
        if (!spans) {
            egp_fail(ctx, EGP_NO_MEMORY, "out of host memory for the profile");
            return;
        }
        profile->spans = spans;
        profile->capacity = capacity;
    }
    ctx->backend.stamp(ctx, 2 * profile->count);
    profile->spans[profile->count++] = (struct egp_span){nullptr, profile->innermost};
    profile->innermost = profile->count;
}

void egp_close_span(egp_context *ctx, egp_timing *timing, bool counts) {
    egp_profile *profile = &ctx->profile;
    timing->calls += counts;
    if (ctx->backend.pop_range) {
        ctx->backend.pop_range();
    }
    if (!profile->timed || !egp_running(ctx)) {
        return;
    }
    const size_t index = profile->innermost - 1;
    ctx->backend.stamp(ctx, 2 * index + 1);
    profile->spans[index].timing = counts ? timing : nullptr;
    profile->innermost = profile->spans[index].outer;
    if (profile->count - profile->innermost >= MOST_UNREAD_SPANS) {
        read_closed_spans(ctx);
    }
}

static void end_stage(egp_context *ctx) {
    if (ctx->profile.stage) {
        egp_close_span(ctx, ctx->profile.stage, true);
        ctx->profile.stage = nullptr;
    }
}

void egp_begin_stage(egp_context *ctx, egp_stage stage) {
    if (ctx->sizing) {
        return;
    }
    end_stage(ctx);
    if (egp_running(ctx)) {
        ctx->profile.stage = &ctx->profile.stages[stage];
        egp_open_span(ctx, ctx->profile.stage);
    }
}

void egp_finish_profile(egp_context *ctx) {
    end_stage(ctx);
    ctx->profile.innermost = 0;
    read_closed_spans(ctx);
}
