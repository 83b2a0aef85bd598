/* EIGENPORT_FUZZ names the target, so that one program holds them all. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

const char *as_file(const uint8_t *data, size_t size, bool gzipped) {
    static char path[32];
    if (!*path) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("input", 0));
    }
    gzFile file = gzopen(path, gzipped ? "wb1" : "wbT");
    gzfwrite(data, 1, size, file);
    int status = gzclose(file);
    assert(status == Z_OK);
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *target = getenv("EIGENPORT_FUZZ");
    assert(target);
    (strcmp(target, "results") == 0  ? fuzz_results
     : strcmp(target, "number") == 0 ? fuzz_number
                                     : fuzz_matrix)(data, size);
    return 0;
}
