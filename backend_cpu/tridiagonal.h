/* The operators of divide and conquer, on the host. */
#ifndef EGP_CPU_TRIDIAGONAL_H
#define EGP_CPU_TRIDIAGONAL_H

#include <eigenport/operators.h>

egp_status egp_cpu_solve_leaves(egp_context *ctx, egp_view d, egp_view e, egp_view q,
                                egp_view info);
egp_status egp_cpu_deflate(egp_context *ctx, int64_t width, egp_view d, egp_view e, egp_view top,
                           egp_view bottom, egp_view merge, egp_view info);
egp_status egp_cpu_secular(egp_context *ctx, int64_t width, egp_view merge, egp_view d,
                           egp_view info);
egp_status egp_cpu_merge_vectors(egp_context *ctx, int64_t width, egp_view merge, int64_t first,
                                 egp_view u);

#endif
