/* Preloaded into an interpreter, it fails one allocation that Eigenport's libraries make. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Which of them, counted from now. 0 is none, and what is left once it has come. */
_Atomic int shortage_in;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_memalign(size_t, size_t);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool fails(const void *caller) {
    Dl_info file;
    if (shortage_in <= 0 || !dladdr(caller, &file) || !strstr(file.dli_fname, "libeigenport")) {
        return false;
    }
    return --shortage_in == 0;
}

void *malloc(size_t size) {
    return fails(__builtin_return_address(0)) ? nullptr : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return fails(__builtin_return_address(0)) ? nullptr : __libc_calloc(nmemb, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    *memptr = fails(__builtin_return_address(0)) ? nullptr : __libc_memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}
