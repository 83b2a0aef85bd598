#include "cli.h"
#include "peers/peer.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool find_beside(const char *neighbour, const char *name, char path[PATH_MAX]) {
    char resolved[PATH_MAX];
    return realpath(neighbour, resolved) &&
           snprintf(path, PATH_MAX, "%s/libeigenport_%s.so", dirname(resolved), name) > 0 &&
           access(path, F_OK) == 0;
}

const void *load_module(const char *name, const char *symbol) {
    /* Modules lie beside the program in a build tree, and beside the library once installed. */
    char path[PATH_MAX];
    Dl_info library;
    if (!find_beside("/proc/self/exe", name, path) &&
        !(dladdr(egp_version(), &library) && find_beside(library.dli_fname, name, path))) {
        return nullptr;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *loaded = module ? dlsym(module, symbol) : nullptr;
    if (!loaded) {
        fail(EXIT_UNAVAILABLE, "cannot load a module: %s", dlerror());
    }
    return loaded;
}

const peer *load_peer(const char *name, int device) {
    char module[NAME_MAX];
    snprintf(module, sizeof module, "peer_%s", name);
    const peer *loaded = load_module(module, "eigenport_peer");
    if (!loaded) {
        fail(EXIT_UNAVAILABLE, "libeigenport_%s.so is not beside the program or its library",
             module);
    }
    const char *problem = loaded->open(device, 1);
    if (problem) {
        fail(EXIT_UNAVAILABLE, "cannot start the %s peer: %s", name, problem);
    }
    loaded->close();
    return loaded;
}
