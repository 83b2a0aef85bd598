/* Whether a GPU is worth starting for work that lies in host memory.
 *
 * A gain is the time that a GPU would save over the caller's OpenMP threads, transfers included, in
 * units of the second that it takes to start. So a running GPU wins above 0, and one that must be
 * started from 1. Gains are estimates for an H100 and never timings, so that a program takes the
 * same route, and gets the same bits, in every run. */
#ifndef EIGENPORT_COSTS_H
#define EIGENPORT_COSTS_H

#include <eigenport.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of egp_eig or egp_eig_batch. */
EGP_API double egp_eig_gpu_gain(egp_type type, int64_t n, int64_t pencils, bool has_b,
                                bool all_vectors);
/* Of egp_solve with so many columns, or of egp_modes with so many modes. */
EGP_API double egp_sparse_gpu_gain(int64_t rows, int64_t entries, int64_t vectors);

#ifdef __cplusplus
}
#endif
#endif
