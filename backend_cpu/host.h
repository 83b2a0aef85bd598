/* What the files of the two host backends, "cpu" and "reference", share. */
#ifndef EGP_BACKEND_CPU_HOST_H
#define EGP_BACKEND_CPU_HOST_H

#include <eigenport/backend.h>

#define PASTE_TOKENS(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_TOKENS(a, b, c)

egp_backend_opener egp_open_cpu, egp_open_reference;

/* These keep no state, so a GPU context can run them for the steps that it places on the host.
 * Only chase and chase_back take scratch, and those are never placed there. */
extern const egp_operators egp_cpu_operators, egp_reference_operators;

/* The scratch of chase and of chase_back has this many rows, and at most so many columns. */
enum { CHASE_ROWS = 2 * EGP_BANDWIDTH };

static inline int64_t chase_columns(int64_t n) {
    return 2 * (n + EGP_BANDWIDTH);
}

/* Below this many elements, waking the threads costs more than they save. */
static inline bool worth_threads(egp_view a) {
    return a.rows * a.cols >= 65536;
}

#endif
