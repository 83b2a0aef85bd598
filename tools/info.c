/* eigenport info */
#include "cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] = "Usage: eigenport info [--backend NAME]\n\n"
                           "Lists each backend of this build with its devices, or why it is\n"
                           "unusable, and its libraries and settings.\n\n"
                           "  --backend NAME   only this one; exit status 3 if it is unusable\n";

static void print_settings(egp_context *ctx) {
    for (int i = 0; egp_setting_name(i); i++) {
        int64_t value = 0;
        require(ctx, egp_get_setting(ctx, egp_setting_name(i), &value));
        printf("  %-12s%s=%" PRId64 "\n", i == 0 ? "settings" : "", egp_setting_name(i), value);
    }
}

/* Returns whether any of its devices is usable. */
static bool print_backend(const char *name) {
    printf("\n%s\n", name);
    bool usable = false;
    for (int device = 0, count = 1; device < count; device++) {
        egp_context *ctx = nullptr;
        egp_status status =
            egp_create(&ctx, &(egp_context_options){.backend = name, .device = device});
        if (status == EGP_OK) {
            const egp_device_info *info = egp_device(ctx);
            printf("  device %-5d%s, %d %s, %.1f GiB\n", device, info->device, info->compute_units,
                   info->memory == EGP_HOST ? "thread(s)" : "compute units",
                   (double)info->memory_bytes / (1 << 30));
            printf("  libraries   %s\n", info->libraries);
            print_settings(ctx);
            count = info->device_count;
            usable = true;
        } else {
            printf("  unusable    %s\n", explain(ctx, status));
        }
        egp_destroy(ctx);
    }
    return usable;
}

int info_command(int argc, char **argv) {
    static const struct option options[] = {
        {"backend", required_argument, nullptr, 'b'}, {"help", no_argument, nullptr, 'h'}, {}};
    const char *only = nullptr;
    while (next_option(argc, argv, options, help) != -1) {
        only = optarg;
    }
    if (optind < argc) {
        fail(EXIT_BAD_INPUT, "info takes no argument, and was given '%s'", argv[optind]);
    }
    printf("eigenport %s\n", egp_version());
    if (only) {
        return print_backend(only) ? EXIT_SUCCESS : EXIT_UNAVAILABLE;
    }
    for (int i = 0; egp_backend_name(i); i++) {
        print_backend(egp_backend_name(i));
    }
    return EXIT_SUCCESS;
}
