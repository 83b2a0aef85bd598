/* The user's operators in place of the backend's. */
#include "context.h"

#include <eigenport/plugin.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

egp_status egp_replace_operators(egp_context *ctx, const egp_operators *replacements,
                                 void *user_data) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    ctx->operators = ctx->backend.operators;
    ctx->replaced = 0;
    ctx->user_data = user_data;
#define REPLACE(name)                                                                              \
    if (replacements && replacements->name) {                                                      \
        ctx->operators.name = replacements->name;                                                  \
        ctx->replaced |= EGP_OPERATOR_BIT(name);                                                   \
    }
    EGP_OPERATORS(REPLACE)
    return egp_leave(ctx);
}

const egp_operators *egp_builtin_operators(const egp_context *ctx) {
    return ctx ? &ctx->backend.operators : nullptr;
}

void *egp_user_data(const egp_context *ctx) {
    return ctx ? ctx->user_data : nullptr;
}

egp_operator_set egp_replaced_operators(const egp_context *ctx) {
    return ctx ? ctx->replaced : 0;
}

/* ---- Plug-ins, which export one entry for each operator ---- */

typedef struct plugin {
    egp_operators operators;
    const char *backend;
    char problem[256]; /* empty if it can be used */
} plugin;

typedef void any_function(void);

static any_function *find_operator(plugin *p, void *module, const char *symbol) {
    egp_plugin_entry (*describe)(void) = (egp_plugin_entry (*)(void))dlsym(module, symbol);
    if (!describe) {
        return nullptr;
    }
    const egp_plugin_entry entry = describe();
    if (entry.version != EGP_PLUGIN_VERSION) {
        (void)snprintf(p->problem, sizeof p->problem,
                       "it was built for version %d of the operators, and this library has %d; "
                       "build it again",
                       entry.version, EGP_PLUGIN_VERSION);
    } else if (p->backend && strcmp(p->backend, entry.backend) != 0) {
        (void)snprintf(p->problem, sizeof p->problem, "it mixes operators for %s and for %s",
                       p->backend, entry.backend);
    }
    p->backend = entry.backend;
    return entry.function;
}

static plugin read_plugin(const char *path) {
    plugin p = {};
    char file[PATH_MAX + 3];
    /* Without a slash, dlopen would search the system's directories. */
    (void)snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *module = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!module) {
        (void)snprintf(p.problem, sizeof p.problem, "%s", dlerror());
        return p;
    }
#define FIND(name)                                                                                 \
    p.operators.name = (typeof(&egp_##name))find_operator(&p, module, "egp_plugin_entry_" #name);
    EGP_OPERATORS(FIND)
    if (!p.backend) {
        (void)snprintf(p.problem, sizeof p.problem, "it has no EGP_PLUGIN line");
    }
    return p;
}

const char *egp_plugin_backend(const char *path) {
    if (!path) {
        return nullptr;
    }
    const plugin p = read_plugin(path);
    return *p.problem ? nullptr : p.backend;
}

static void load(egp_context *ctx, const char *path) {
    const egp_device_info *device = &ctx->backend.info;
    const plugin p = read_plugin(path);
    if (*p.problem) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "cannot load the plug-in %s: %s", path, p.problem);
    } else if (strcmp(p.backend, device->backend) == 0 ||
               (strcmp(p.backend, "cpu") == 0 && device->memory == EGP_HOST)) {
        egp_replace_operators(ctx, &p.operators, nullptr);
    } else {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "the plug-in %s was built for the %s backend, not for %s", path, p.backend,
                 device->backend);
    }
}

egp_status egp_load_plugin(egp_context *ctx, const char *path) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    if (!path) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "the plug-in's path is NULL");
    } else if (egp_running(ctx)) {
        load(ctx, path);
    }
    return egp_leave(ctx);
}
