/* Finds and opens backends. GPU backends are modules: linking a vendor's libraries costs every
 * program about 0.1 s at start, and one installation may hold both vendors'. */
#include "config.h"
#include "context.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define NOTHING(name)
#define DECLARE_OPENER(name) egp_backend_opener egp_open_##name;
EGP_BACKENDS(NOTHING, DECLARE_OPENER)

#define MODULE_ENTRY(name) {#name, nullptr},
#define LINKED_ENTRY(name) {#name, egp_open_##name},
static const struct {
    const char *name;
    egp_backend_opener *open; /* null for a module */
} backends[] = {EGP_BACKENDS(MODULE_ENTRY, LINKED_ENTRY)};

enum { BACKEND_COUNT = sizeof backends / sizeof *backends };

const char *egp_backend_name(int index) {
    return index >= 0 && index < BACKEND_COUNT ? backends[index].name : nullptr;
}

/* A module stays loaded: GPU runtimes do not survive being unloaded. */
static egp_backend_opener *load_module(egp_context *ctx, const char *path) {
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, "egp_open_backend") : nullptr;
    if (!symbol) {
        egp_fail(ctx, EGP_NO_BACKEND, "cannot load the backend: %s", dlerror());
    }
    return (egp_backend_opener *)symbol;
}

static egp_backend_opener *load_beside_library(egp_context *ctx, const char *name) {
    Dl_info library;
    char path[PATH_MAX];
    dladdr(backends, &library);
    const char *slash = strrchr(library.dli_fname, '/');
    const int directory = slash ? (int)(slash + 1 - library.dli_fname) : 0;
    (void)snprintf(path, sizeof path, "%.*slibeigenport-%s.so", directory, library.dli_fname, name);
    return load_module(ctx, path);
}

static egp_backend_opener *find_opener(egp_context *ctx, const char *name) {
    if (strchr(name, '/')) {
        return load_module(ctx, name);
    }
    for (int i = 0; i < BACKEND_COUNT; i++) {
        if (strcmp(name, backends[i].name) == 0) {
            return backends[i].open ? backends[i].open : load_beside_library(ctx, name);
        }
    }
#define LIST_NAME(name) " " #name
    egp_fail(ctx, EGP_NO_BACKEND, "no backend '%s' in this build, which has:%s", name,
             EGP_BACKENDS(LIST_NAME, LIST_NAME));
    return nullptr;
}

static egp_status open_named(egp_context *ctx, const char *name,
                             const egp_context_options *options) {
    ctx->status = EGP_OK;
    ctx->message[0] = '\0';
    egp_backend_opener *open = find_opener(ctx, name);
    const egp_status status = open ? open(ctx, options, &ctx->backend) : ctx->status;
    if (status != EGP_OK) {
        egp_fail(ctx, status, "the %s backend did not open: %s", name, egp_status_name(status));
        if (ctx->backend.close) {
            ctx->backend.close(ctx->backend.state);
        }
        ctx->backend = (egp_backend){};
    }
    return status;
}

egp_status egp_open_backends(egp_context *ctx, const egp_context_options *options) {
    if (options->backend) {
        open_named(ctx, options->backend, options);
    } else {
        int i = 0;
        while (open_named(ctx, backends[i].name, options) != EGP_OK && !backends[i].open) {
            i++;
        }
    }
    if (ctx->status == EGP_OK && ctx->backend.info.memory == EGP_DEVICE) {
        EGP_HOST_BACKEND(ctx, &(egp_context_options){}, &ctx->host);
    }
    return ctx->status;
}
