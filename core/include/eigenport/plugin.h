/* Plug-ins: shared libraries that replace operators. A plug-in is one file of C, HIP or CUDA:
 *
 *     #include <eigenport/plugin.h>
 *     static egp_status my_symv(egp_context *ctx, double alpha, egp_view a, ...) { ... }
 *     EGP_PLUGIN(symv, my_symv)
 *
 * eigenport/operators.h has the contracts, and what a replacement may count on. */
#ifndef EIGENPORT_PLUGIN_H
#define EIGENPORT_PLUGIN_H

#include <eigenport/backend.h>

/* Rises whenever an operator's signature, structures or contract changes. */
#define EGP_PLUGIN_VERSION 1

/* The GPU backends install this, for plug-ins that their compilers build. It has egp_launch. */
#ifdef __cplusplus
#if __has_include(<eigenport/launch.h>)
#include <eigenport/launch.h>
#endif
#endif

/* The backend that the plug-in is for, where "cpu" stands for every one on the host. Define it
 * first if the compiler does not tell, as for C that calls a GPU library. */
#ifndef EGP_PLUGIN_BACKEND
#define EGP_PLUGIN_BACKEND "cpu"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Loading ---- */

/* As egp_replace_operators with the operators of that file, and no user data. The file stays
 * loaded. One that is no plug-in, or is for another backend or version, changes nothing. */
EGP_API egp_status egp_load_plugin(egp_context *ctx, const char *path);
/* The backend to open for that file; NULL if it is no plug-in of this version. */
EGP_API const char *egp_plugin_backend(const char *path);
EGP_API egp_operator_set egp_replaced_operators(const egp_context *ctx);

/* ---- Writing ---- */

/* The same in every version. */
typedef struct egp_plugin_entry {
    int version;
    const char *backend;
    void (*function)(void);
} egp_plugin_entry;

#ifdef __cplusplus
}
#define EGP_PLUGIN_EXPORT extern "C" EGP_API
#define EGP_AS_OPERATOR(name, function) static_cast<decltype(&egp_##name)>(function)
#else
#define EGP_PLUGIN_EXPORT EGP_API
#define EGP_AS_OPERATOR(name, function) _Generic(function, __typeof__(&egp_##name): (function))
#endif

/* Makes `function` the operator `name`; it does not compile with another signature. A file may
 * have one such line for each operator. */
#define EGP_PLUGIN(name, function)                                                                 \
    EGP_PLUGIN_EXPORT egp_plugin_entry egp_plugin_entry_##name(void);                              \
    egp_plugin_entry egp_plugin_entry_##name(void) {                                               \
        const egp_plugin_entry entry = {EGP_PLUGIN_VERSION, EGP_PLUGIN_BACKEND,                    \
                                        (void (*)(void))EGP_AS_OPERATOR(name, function)};          \
        return entry;                                                                              \
    }

#endif
