/* Contexts on the backend that the environment names. */
#include "harness.h"

#include <stdlib.h>

egp_context_options tested_options(void) {
    const char *backend = getenv("EIGENPORT_TEST_BACKEND");
    const char *portable = getenv("EIGENPORT_TEST_PORTABLE");
    return (egp_context_options){.backend = backend ? backend : "cpu",
                                 .portable_kernels = portable && strcmp(portable, "1") == 0};
}

static void destroy_context(void *ctx) {
    egp_destroy(ctx);
}

egp_context *fresh_context(size_t memory_limit) {
    egp_context_options options = tested_options();
    options.memory_limit = memory_limit;
    egp_context *ctx = nullptr;
    EXPECT_OK(ctx, egp_create(&ctx, &options));
    release_after_case(destroy_context, ctx);
    const saved_settings settings = settings_of(tested);
    restore_settings(ctx, &settings);
    return ctx;
}
