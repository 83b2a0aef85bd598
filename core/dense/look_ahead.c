/* Look-ahead, for a factorization that goes panel by panel: the next panel is updated and factored
 * on the side queue, or the host, while the main queue updates the rest. */
#include "dense.h"

static void subtract(egp_context *ctx, egp_view v, egp_view w, egp_view a) {
    const int64_t top = v.rows - a.rows;
    if (egp_is_present(w)) {
        egp_syr2k(ctx, -1, egp_rows(v, top, a.rows), egp_rows(w, top, a.rows), 1, a);
    } else {
        egp_syrk(ctx, -1, egp_rows(v, top, a.rows), 1, a);
    }
}

void egp_begin_look_ahead(egp_context *ctx, egp_view v, egp_view w, egp_view a, int64_t width) {
    egp_join(ctx, EGP_SIDE_QUEUE, EGP_MAIN_QUEUE);
    /* The rest is queued first, because a step on the host holds up this thread. */
    subtract(ctx, v, w, egp_trailing(a, width));
    egp_use_queue(ctx, EGP_SIDE_QUEUE);
    subtract(ctx, v, w, egp_columns(a, 0, width));
}

void egp_end_look_ahead(egp_context *ctx) {
    egp_use_queue(ctx, EGP_MAIN_QUEUE);
    egp_join(ctx, EGP_MAIN_QUEUE, EGP_SIDE_QUEUE);
}
