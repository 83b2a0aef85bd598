/* Host memory that is there, or ends the run. */
#include "cli.h"

#include "element.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

void require_memory(double bytes, const char *purpose) {
    struct sysinfo machine = {};
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    sysinfo(&machine);
    getrlimit(RLIMIT_AS, &limit);
    double held = ((double)machine.totalram + (double)machine.totalswap) * machine.mem_unit;
    double allowed = fmin(held, (double)limit.rlim_cur);
    if (bytes > allowed) {
        fail(EXIT_UNAVAILABLE, "%s needs %.3g GB of memory, and %s %.3g GB", purpose, bytes / 1e9,
             allowed < held ? "ulimit -v allows" : "this machine has", allowed / 1e9);
    }
}

double matrix_bytes(egp_type type, int64_t rows, int64_t cols) {
    return (double)rows * (double)cols * (double)egp_type_size(type);
}

/* Faulting in gigabytes 4 KB at a time takes as long as a GPU's solve. Only advice. */
static void prefer_huge_pages(char *data, size_t bytes) {
    const size_t huge_page = (size_t)2 << 20;
    if (bytes >= 2 * huge_page) {
        size_t skipped = -(uintptr_t)data % huge_page;
        madvise(data + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
}

static void *allocate(double bytes, const char *purpose) {
    require_memory(bytes, purpose);
    void *data = calloc((size_t)bytes + 1, 1);
    if (!data) {
        fail(EXIT_UNAVAILABLE, "no memory for %s", purpose);
    }
    prefer_huge_pages(data, (size_t)bytes);
    return data;
}

void *new_array(int64_t count, size_t size) {
    return allocate((double)count * (double)size, "the problem");
}

egp_view new_matrix(egp_type type, int64_t rows, int64_t cols) {
    char purpose[80];
    snprintf(purpose, sizeof purpose, "a %" PRId64 " x %" PRId64 " matrix", rows, cols);
    void *data = allocate(matrix_bytes(type, rows, cols), purpose);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the view holds it
    return egp_host_matrix(type, rows, cols, data, larger(rows, 1));
}

egp_view converted_copy(egp_view a, egp_type type) {
    egp_view copy = new_matrix(type, a.rows, a.cols);
#pragma omp parallel for if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            set_element(copy, i, j, element(a, i, j));
        }
    }
    return copy;
}

egp_view converted(egp_view a, egp_type type) {
    if (a.type == type) {
        return a;
    }
    egp_view copy = converted_copy(a, type);
    free(a.data);
    return copy;
}
