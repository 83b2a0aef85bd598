/* Stands between the library and its allocators: the C library's, and CUDA's or HIP's. The emulator
 * takes its memory, streams and events from the C library. */
#ifndef EIGENPORT_TESTS_INTERPOSE_H
#define EIGENPORT_TESTS_INTERPOSE_H

#include <stddef.h>
#include <stdint.h>

/* Whose allocation it is. Those of OpenMP, BLAS and a GPU's driver always pass. SuiteSparse's
 * count as ours, since it fails as quietly. */
typedef enum owner { UNWATCHED, EIGENPORT, METIS } owner;

typedef struct ledger {
    int64_t attempts;     /* since fail_allocation */
    owner failed;         /* whose allocation was failed since then, if any */
    int64_t live;         /* blocks, streams, events and handles */
    size_t bytes, peak;   /* in host and device memory together; the peak is since then too */
    bool metis_made_peak; /* so a limit on memory could have stopped METIS, and not its caller */
} ledger;

/* Call it once the backend is loaded. */
void watch_allocations(void);
/* Fails the attempt with that number from now, counted from 1. 0 fails none. */
void fail_allocation(int64_t attempt);
ledger read_ledger(void);

#endif
