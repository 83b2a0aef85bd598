/* The sparse operators, which both host backends use. */
#ifndef EGP_BACKEND_CPU_SPARSE_H
#define EGP_BACKEND_CPU_SPARSE_H

#include "host.h"

#include "sparse/sharing.h"

#include <omp.h>

#define DECLARE_REAL(name) typeof(egp_##name) egp_host_##name##_s, egp_host_##name##_d
DECLARE_REAL(dots);
DECLARE_REAL(combine);
DECLARE_REAL(gather);
DECLARE_REAL(spmv);
DECLARE_REAL(residual);
DECLARE_REAL(sptrsv);
DECLARE_REAL(jacobi);
DECLARE_REAL(iccg);

typeof(egp_survey) egp_host_survey;
typeof(egp_fill_slices) egp_host_fill_slices;
typeof(egp_ic0) egp_host_ic0;

/* An inner loop, with all that it calls. On x86 the loader picks a copy with AVX and FMA if the CPU
 * has them. Both give the same bits, as ISO C lets GCC contract nothing. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define KERNEL [[gnu::flatten, gnu::target_clones("fma", "default")]] static
#else
#define KERNEL [[gnu::flatten, gnu::noinline]] static
#endif

/* Entries are fetched this far ahead, as the CPU's own prefetcher falls behind on several streams
 * among scattered reads. Two groups of CACHED_ENTRIES stay in the cache until they are used. */
enum { FETCH_AHEAD = 384, CACHED_ENTRIES = 8192 };

/* From this length a row pays for a second loop. Up to so many entries, the CPU learns where every
 * row ends. */
enum { LONG_ROW = 24, LEARNED_ENTRIES = 1 << 16 };

static inline bool worth_barriers(const egp_sliced *pattern) {
    return egp_worth_barriers(pattern->columns.rows + pattern->rows, pattern->groups.rows - 1,
                              omp_get_max_threads());
}

/* A sum's parts depend on its size alone, whichever threads take them, so its bits never change. */
enum { SUM_PARTS = 192, LEAST_PART = 1024 };

static inline int64_t part_start(int64_t count, int64_t part, int64_t parts) {
    return parts == 1 ? count * part : count * part / parts; /* a division is slow */
}

static inline double sum_of(const double *parts, int64_t count) {
    double sum = 0;
    for (int64_t part = 0; part < count; part++) {
        sum += parts[part];
    }
    return sum;
}

/* Does the items first ... end − 1 of a job, and returns their share of a sum, if it has one. */
typedef double range_step(const void *job, int64_t first, int64_t end);

/* Runs the step over `count` items, which cost `work` together, and returns the sum. A region that
 * `if` switches off still makes a system call, which is more than a small job costs. */
static inline double share(range_step *step, const void *job, int64_t count, int64_t work) {
    if (work < EGP_THREADS_FROM) {
        return step(job, 0, count);
    }
    const int64_t most = work / LEAST_PART < SUM_PARTS ? work / LEAST_PART : SUM_PARTS;
    const int64_t parts = count < most ? count : most;
    double sums[SUM_PARTS];
#pragma omp parallel for
    for (int64_t part = 0; part < parts; part++) {
        sums[part] = step(job, part_start(count, part, parts), part_start(count, part + 1, parts));
    }
    return sum_of(sums, parts);
}

#endif
