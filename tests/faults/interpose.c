#include "interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A sanitizer allocates before it can run instrumented code. */
#define BARE [[gnu::no_sanitize("address", "undefined")]]
#define CALLER __builtin_return_address(0)

enum { MOST_SEGMENTS = 64, MOST_BLOCKS = 1 << 14 };

static struct {
    uintptr_t start, size;
    owner owner;
} segments[MOST_SEGMENTS];
static int segment_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    void *data;
    size_t bytes;
} blocks[MOST_BLOCKS];
static ledger books;
static int64_t doomed;

static owner owner_named(const char *library) {
    if (strstr(library, "libmetis")) {
        return METIS;
    }
    const bool is_ordering = strstr(library, "libamd.") || strstr(library, "libsuitesparseconfig");
    return is_ordering || strstr(library, "libeigenport") ? EIGENPORT : UNWATCHED;
}

static int add_segments(struct dl_phdr_info *library, size_t, void *) {
    const owner whose = owner_named(basename(library->dlpi_name));
    for (int i = 0; whose && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        if (header->p_type == PT_LOAD && header->p_flags & PF_X) {
            segments[segment_count].start = library->dlpi_addr + header->p_vaddr;
            segments[segment_count].size = header->p_memsz;
            segments[segment_count++].owner = whose;
        }
    }
    return 0;
}

void watch_allocations(void) {
    dl_iterate_phdr(add_segments, nullptr);
}

void fail_allocation(int64_t attempt) {
    doomed = attempt;
    books = (ledger){.live = books.live, .bytes = books.bytes, .peak = books.bytes};
}

ledger read_ledger(void) {
    return books;
}

BARE static owner owner_of(const void *caller) {
    for (int i = 0; i < segment_count; i++) {
        if ((uintptr_t)caller - segments[i].start < segments[i].size) {
            return segments[i].owner;
        }
    }
    return UNWATCHED;
}

BARE static bool passes(const void *caller) {
    const owner whose = owner_of(caller);
    if (!whose) {
        return true;
    }
    pthread_mutex_lock(&lock);
    const bool fails = ++books.attempts == doomed;
    if (fails) {
        books.failed = whose;
        errno = ENOMEM;
    }
    pthread_mutex_unlock(&lock);
    return !fails;
}

BARE static void *enter(const void *caller, void *data, size_t bytes) {
    const owner whose = owner_of(caller);
    if (whose && data) {
        pthread_mutex_lock(&lock);
        if (books.live == MOST_BLOCKS) {
            abort();
        }
        blocks[books.live].data = data;
        blocks[books.live++].bytes = bytes;
        books.bytes += bytes;
        if (books.bytes > books.peak) {
            books.peak = books.bytes;
            books.metis_made_peak |= whose == METIS;
        }
        pthread_mutex_unlock(&lock);
    }
    return data;
}

BARE static void strike(const void *data) {
    if (segment_count == 0) {
        return;
    }
    pthread_mutex_lock(&lock);
    for (int64_t i = books.live - 1; i >= 0; i--) {
        if (blocks[i].data == data) {
            books.bytes -= blocks[i].bytes;
            blocks[i] = blocks[--books.live];
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

/* The ledger finds leaks. LeakSanitizer could not tell the loader's blocks by their caller. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __lsan_is_turned_off(void) {
    return 1;
}

/* Declares `real`: the function `name` as `library` finds it. */
#define FIND_REAL(name, library)                                                                   \
    static typeof(name) *real;                                                                     \
    if (!real) {                                                                                   \
        real = (typeof(real))dlsym(library, #name);                                                \
    }

/* ---- The C library ---- */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
BARE void *malloc(size_t bytes) {
    FIND_REAL(malloc, RTLD_NEXT)
    return passes(CALLER) ? enter(CALLER, real(bytes), bytes) : nullptr;
}

BARE void *calloc(size_t count, size_t size) {
    FIND_REAL(calloc, RTLD_NEXT)
    return passes(CALLER) ? enter(CALLER, real(count, size), count * size) : nullptr;
}

BARE static void *resize(const void *caller, void *data, size_t bytes) {
    FIND_REAL(realloc, RTLD_NEXT)
    if (!passes(caller)) {
        return nullptr;
    }
    strike(data);
    return enter(caller, real(data, bytes), bytes);
}

BARE void *realloc(void *data, size_t bytes) {
    return resize(CALLER, data, bytes);
}

BARE void *reallocarray(void *data, size_t count, size_t size) {
    return resize(CALLER, data, count * size);
}

BARE int posix_memalign(void **data, size_t alignment, size_t bytes) {
    FIND_REAL(posix_memalign, RTLD_NEXT)
    const int error = passes(CALLER) ? real(data, alignment, bytes) : ENOMEM;
    enter(CALLER, error ? nullptr : *data, bytes);
    return error;
}

/* dlsym frees its last error message, so a call during the search is dropped. */
BARE void free(void *data) {
    static void (*real)(void *);
    static volatile bool searched;
    if (!searched) {
        searched = true;
        real = (void (*)(void *))dlsym(RTLD_NEXT, "free");
    }
    if (real) {
        strike(data);
        real(data);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* ---- The GPU runtimes, which only the module that calls them can see ---- */

static int note_module(struct dl_phdr_info *library, size_t, void *path) {
    *(const char **)path = library->dlpi_name;
    return strstr(basename(library->dlpi_name), "libeigenport-") != nullptr;
}

/* Not found by the return address, which a tail call takes out of the module. */
static void *backend_module(void) {
    const char *path = nullptr;
    dl_iterate_phdr(note_module, &path);
    return dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
}

enum { RUNTIME_LACKS_MEMORY = 2, HIPBLAS_LACKS_MEMORY = 2, CUBLAS_LACKS_MEMORY = 3 };

#define MAKER(name, shortage, bytes, parameters, arguments)                                        \
    int name parameters {                                                                          \
        FIND_REAL(name, backend_module())                                                          \
        const int error = passes(CALLER) ? real arguments : (shortage);                            \
        enter(CALLER, error ? nullptr : *made, bytes);                                             \
        return error;                                                                              \
    }

#define DESTROYER(name)                                                                            \
    int name(void *made) {                                                                         \
        FIND_REAL(name, backend_module())                                                          \
        strike(made);                                                                              \
        return real(made);                                                                         \
    }

#define RUNTIME(prefix, allocate_pinned, free_pinned)                                              \
    MAKER(prefix##Malloc, RUNTIME_LACKS_MEMORY, bytes, (void **made, size_t bytes), (made, bytes)) \
    MAKER(allocate_pinned, RUNTIME_LACKS_MEMORY, bytes,                                            \
          (void **made, size_t bytes, unsigned flags), (made, bytes, flags))                       \
    MAKER(prefix##EventCreate, RUNTIME_LACKS_MEMORY, 0, (void **made), (made))                     \
    MAKER(prefix##EventCreateWithFlags, RUNTIME_LACKS_MEMORY, 0, (void **made, unsigned flags),    \
          (made, flags))                                                                           \
    MAKER(prefix##StreamCreateWithPriority, RUNTIME_LACKS_MEMORY, 0,                               \
          (void **made, unsigned flags, int priority), (made, flags, priority))                    \
    DESTROYER(prefix##Free)                                                                        \
    DESTROYER(free_pinned)                                                                         \
    DESTROYER(prefix##EventDestroy)                                                                \
    DESTROYER(prefix##StreamDestroy)

RUNTIME(cuda, cudaHostAlloc, cudaFreeHost)
MAKER(cublasCreate_v2, CUBLAS_LACKS_MEMORY, 0, (void **made), (made))
DESTROYER(cublasDestroy_v2)

RUNTIME(hip, hipHostMalloc, hipHostFree)
MAKER(hipblasCreate, HIPBLAS_LACKS_MEMORY, 0, (void **made), (made))
DESTROYER(hipblasDestroy)
