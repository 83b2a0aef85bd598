#include "metis_guard.h"

#include "pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* The indices that METIS takes, with a margin: random graphs need the most for each edge, and the
 * smallest parts the most for each vertex. */
enum { ROOM_AN_EDGE = 20, ROOM_A_VERTEX = 40, ROOM_AT_LEAST = 1 << 16 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

typedef struct programs_state {
    struct sigaction on_abort, on_terminate;
    char *generator;
    alignas(int32_t) char our_generator[128];
} programs_state;

static bool begin_turn(egp_context *ctx, egp_graph g, programs_state *saved) {
    egp_pool trial = {};
    if (egp_running(ctx)) {
        const int64_t vertices = g.vertices, edges = g.starts[vertices];
        EGP_TAKE(ctx, &trial, idx_t,
                 ROOM_AN_EDGE * edges + ROOM_A_VERTEX * vertices + ROOM_AT_LEAST);
    }
    egp_drain(ctx, &trial);
    if (!egp_running(ctx)) {
        return false;
    }
    pthread_mutex_lock(&turn);
    sigaction(SIGABRT, nullptr, &saved->on_abort);
    sigaction(SIGTERM, nullptr, &saved->on_terminate);
    saved->generator = initstate(1, saved->our_generator, sizeof saved->our_generator);
    return true;
}

static void end_turn(egp_context *ctx, const programs_state *saved, int status) {
    setstate(saved->generator);
    sigaction(SIGABRT, &saved->on_abort, nullptr);
    sigaction(SIGTERM, &saved->on_terminate, nullptr);
    pthread_mutex_unlock(&turn);
    if (status != METIS_OK) {
        egp_fail(ctx, EGP_NO_MEMORY, "METIS ran out of memory, or was stopped by a signal");
    }
}

void egp_metis_partition(egp_context *ctx, egp_graph g, idx_t parts, idx_t *part_of) {
    programs_state saved;
    idx_t constraints = 1, cut;
    if (begin_turn(ctx, g, &saved)) {
        end_turn(ctx, &saved,
                 METIS_PartGraphKway(&g.vertices, &constraints, g.starts, g.neighbours, nullptr,
                                     nullptr, nullptr, &parts, nullptr, nullptr, nullptr, &cut,
                                     part_of));
    }
}

void egp_metis_dissect(egp_context *ctx, egp_graph g, idx_t *order, idx_t *place) {
    programs_state saved;
    if (begin_turn(ctx, g, &saved)) {
        end_turn(ctx, &saved,
                 METIS_NodeND(&g.vertices, g.starts, g.neighbours, nullptr, nullptr, order, place));
    }
}
