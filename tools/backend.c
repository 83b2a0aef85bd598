/* The context that a command line chose. */
#include "cli.h"

#include <eigenport/plugin.h>
#include <stdio.h>

egp_context_options chosen_options(const backend_choice *choice, bool gpu_repaid) {
    egp_context_options options = choice->options;
    if (!options.backend && choice->plugin) {
        const char *backend = egp_plugin_backend(choice->plugin);
        options.backend = backend ? backend : "cpu"; /* where loading it will say what is wrong */
    } else if (!options.backend && !choice->device_named && !gpu_repaid) {
        options.backend = "cpu";
    }
    return options;
}

void apply_choice(egp_context *ctx, const backend_choice *choice) {
    for (int i = 0; i < choice->tuning_count; i++) {
        require(ctx, egp_set_setting(ctx, choice->tunings[i].name, choice->tunings[i].value));
    }
    use_plugin(ctx, choice->plugin);
}

egp_context *open_backend(const backend_choice *choice, bool gpu_repaid) {
    egp_context_options options = chosen_options(choice, gpu_repaid);
    egp_context *ctx = nullptr;
    egp_status status = egp_create(&ctx, &options);
    require(ctx, status);
    apply_choice(ctx, choice);
    return ctx;
}

void use_plugin(egp_context *ctx, const char *plugin) {
    require(ctx,
            plugin ? egp_load_plugin(ctx, plugin) : egp_replace_operators(ctx, nullptr, nullptr));
}

void report_backend(const egp_context *ctx, const backend_choice *choice) {
    fprintf(stderr, " on %s%s (%s)%s%s\n", egp_device(ctx)->backend,
            choice->options.portable_kernels ? " with portable kernels" : "",
            egp_device(ctx)->device, choice->plugin ? " with " : "",
            choice->plugin ? choice->plugin : "");
}
