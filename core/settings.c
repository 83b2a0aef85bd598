/* The backend's tuning, by name. */
#include "context.h"

#include <inttypes.h>
#include <string.h>

#define SETTING(name, least, most) {#name, offsetof(egp_tuning, name), least, most}

static const struct setting {
    const char *name;
    size_t offset;
    int64_t least, most;
} settings[] = {
    SETTING(cholesky_block, 1, INT32_MAX),
    SETTING(cholesky_leaf, 1, INT32_MAX),
    SETTING(standard_form_leaf, 1, INT32_MAX),
    SETTING(tridiagonal_block, 1, INT32_MAX),
    SETTING(leaf_width, 1, EGP_MAX_LEAF_WIDTH),
    SETTING(back_transform_block, 1, INT32_MAX),
    SETTING(small_eig_up_to, 0, INT32_MAX),
    SETTING(two_stage_values_from, 0, INT32_MAX),
    SETTING(two_stage_vectors_from, 0, INT32_MAX),
    SETTING(band_look_ahead_from, 0, INT32_MAX),
    SETTING(most_resident_blocks, 0, INT32_MAX),
    SETTING(in_place_from, 0, INT32_MAX),
    SETTING(host_potrf_from, 0, INT64_MAX),
    SETTING(host_leaves_from, 0, INT64_MAX),
    SETTING(host_deflate_from, 0, INT64_MAX),
    SETTING(batch_up_to, 0, INT32_MAX),
    SETTING(batch_block, 1, INT32_MAX),
    SETTING(vector_bits, 0, INT32_MAX),
    SETTING(blas_products, 0, 1),
};

enum { SETTING_COUNT = sizeof settings / sizeof *settings };

const char *egp_setting_name(int index) {
    return index >= 0 && index < SETTING_COUNT ? settings[index].name : nullptr;
}

const egp_tuning *egp_current_tuning(const egp_context *ctx) {
    return &ctx->backend.tuning;
}

static const struct setting *find(egp_context *ctx, const char *name) {
    for (int i = 0; name && i < SETTING_COUNT; i++) {
        if (strcmp(name, settings[i].name) == 0) {
            return &settings[i];
        }
    }
    egp_fail(ctx, EGP_INVALID_ARGUMENT, "there is no setting '%s'", name ? name : "(NULL)");
    return nullptr;
}

static int64_t *field(egp_context *ctx, const struct setting *setting) {
    return (int64_t *)((char *)&ctx->backend.tuning + setting->offset);
}

egp_status egp_get_setting(egp_context *ctx, const char *name, int64_t *value) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    const struct setting *setting = find(ctx, name);
    if (!value) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "egp_get_setting: value is NULL");
    } else if (setting) {
        *value = *field(ctx, setting);
    }
    return egp_leave(ctx);
}

egp_status egp_set_setting(egp_context *ctx, const char *name, int64_t value) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    const struct setting *setting = find(ctx, name);
    if (setting && (value < setting->least || value > setting->most)) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name, setting->least,
                 setting->most, value);
    } else if (setting) {
        *field(ctx, setting) = value;
    }
    return egp_leave(ctx);
}
