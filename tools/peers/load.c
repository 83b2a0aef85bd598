#include "cli.h"
#include "peers/peer.h"
#include "peers/sparse_peer.h"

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

static void require_started(const char *name, const char *problem) {
    if (problem) {
        fail(EXIT_UNAVAILABLE, "cannot start the %s peer: %s", name, problem);
    }
}

const void *load_module(const char *name, const char *symbol) {
    /* Modules lie beside the program in a build tree, and beside the library once installed. */
    char path[PATH_MAX];
    Dl_info library;
    if (!find_beside("/proc/self/exe", name, path) &&
        !(dladdr(egp_version(), &library) && find_beside(library.dli_fname, name, path))) {
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *loaded = module ? dlsym(module, symbol) : NULL;
    if (!loaded) {
        fail(EXIT_UNAVAILABLE, "cannot load a module: %s", dlerror());
    }
    return loaded;
}

static const void *load_symbol(const char *peer_name, const char *symbol) {
    char name[NAME_MAX];
    snprintf(name, sizeof name, "peer_%s", peer_name);
    const void *loaded = load_module(name, symbol);
    if (!loaded) {
        fail(EXIT_UNAVAILABLE, "libeigenport_%s.so is not beside the program or its library", name);
    }
    return loaded;
}

const peer *load_peer(const char *name, int device) {
    const peer *loaded = load_symbol(name, "eigenport_peer");
    require_started(name, loaded->open(device));
    loaded->close();
    return loaded;
}

const sparse_peer *load_sparse_peer(const char *name, int device, int threads) {
    const sparse_peer *loaded = load_symbol(name, "eigenport_sparse_peer");
    require_started(name, loaded->open(device, threads));
    loaded->close();
    return loaded;
}
