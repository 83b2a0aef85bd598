/* METIS 5.1 seeds and draws from rand(), traps SIGABRT and SIGTERM as its exceptions, and prints
 * when it finds no memory. So calls take turns, room is looked for first, and the program gets its
 * generator and its handlers back. */
#ifndef EGP_SPARSE_METIS_GUARD_H
#define EGP_SPARSE_METIS_GUARD_H

#include "context.h"

#include <metis.h>

/* Each edge is listed from both of its ends. */
typedef struct egp_graph {
    idx_t vertices, *starts, *neighbours;
} egp_graph;

/* These do nothing once the context has failed. */
void egp_metis_partition(egp_context *ctx, egp_graph g, idx_t parts, idx_t *part_of);
/* Nested dissection: vertex order[i] comes i-th, and `place` is the inverse. */
void egp_metis_dissect(egp_context *ctx, egp_graph g, idx_t *order, idx_t *place);

#endif
