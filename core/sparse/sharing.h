/* When the host's threads share a sweep over groups of rows. The core orders the rows to suit. */
#ifndef EGP_SPARSE_SHARING_H
#define EGP_SPARSE_SHARING_H

#include <stdint.h>

/* Threads share work from this many entries of a matrix. Below it, moving the vectors between their
 * caches costs more than it saves. A barrier costs as much as so many entries, and more for each
 * thread. */
enum { EGP_THREADS_FROM = 1 << 16, EGP_BARRIER_WORTH = 1024, EGP_BARRIER_WORTH_A_THREAD = 512 };

/* `work` counts a triangle's entries and rows. */
static inline bool egp_worth_barriers(int64_t work, int64_t groups, int64_t threads) {
    const int64_t barrier = EGP_BARRIER_WORTH + EGP_BARRIER_WORTH_A_THREAD * threads;
    return threads > 1 && work >= EGP_THREADS_FROM && work / barrier >= groups;
}

#endif
