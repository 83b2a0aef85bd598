/* Jacobi iteration, x += ω D⁻¹ (b − A x): in the fused jacobi, or composed from operators. */
#include "iteration.h"

enum { FUSED_BURST = 1024, LEAST_PATIENCE = 64 };

/* ‖r‖² has plainly grown once it is this many times what it was. */
constexpr double plain_growth = 100;

typedef struct best_iterate {
    int32_t iteration;
    double squares;
} best_iterate;

/* The residual is computed, not updated, so rounding keeps it from falling for ever. The next round
 * then starts from a more accurate one. */
static bool has_levelled_off(const egp_progress *now, best_iterate *best) {
    if (now->squares < best->squares) {
        *best = (best_iterate){now->iteration, now->squares};
    }
    return now->iteration - best->iteration > egp_max(LEAST_PATIENCE, best->iteration / 4) &&
           now->squares <= plain_growth * best->squares &&
           plain_growth * best->squares <= now->first_squares;
}

static void compose(egp_round *round) {
    egp_context *ctx = round->ctx;
    const egp_view x = round->d, r = egp_take_vector(round), z = egp_take_vector(round);
    const egp_view squares = egp_take_scalars(ctx, 1);
    best_iterate best = {0, round->progress->squares};
    egp_clear_vectors(ctx, x);
    egp_copy_vectors(ctx, round->r, r);
    while (!has_levelled_off(round->progress, &best) && egp_next_composed_burst(round)) {
        for (int32_t k = round->burst.first; k < egp_burst_end(round); k++) {
            egp_apply_inverse(ctx, round->m, r, z);
            egp_combine(ctx, egp_times(round->m->options.damping), z, egp_times(1), x);
            egp_copy_vectors(ctx, round->r, r);
            egp_spmv(ctx, -1, round->a, x, 1, r);
            egp_dots(ctx, r, r, egp_scalar(squares, 0, k));
        }
        const egp_mark mark = egp_mark_scratch(ctx);
        const double *copy = egp_download(ctx, squares);
        for (int32_t k = round->burst.first; copy && k < egp_burst_end(round); k++) {
            egp_record(round, k, *egp_scalars_in(copy, squares, k));
        }
        egp_release(ctx, mark);
    }
}

/* Returns false if the operator declines. */
static bool fuse(egp_round *round) {
    egp_context *ctx = round->ctx;
    const egp_view x = egp_aligned_scratch(ctx, round->r.type, round->r.rows, 2);
    const egp_view progress = egp_scratch(ctx, EGP_F64, EGP_PROGRESS_ROWS, 1);
    const egp_view history =
        round->monitor ? egp_scratch(ctx, EGP_F64, FUSED_BURST, 1) : egp_none();
    best_iterate best = {0, round->progress->squares};
    round->burst.first = 0;
    round->burst.count = (int32_t)egp_min(EGP_LONGEST_BURST, round->budget + 1);
    do {
        if (egp_jacobi(ctx, round->a, round->diagonal, round->m->options.damping, round->burst,
                       round->b_squares, round->r, x, progress, history) == EGP_DECLINED) {
            if (round->burst.first == 0) {
                return false;
            }
            break;
        }
        egp_collect(round, progress, history);
    } while (!has_levelled_off(round->progress, &best) && egp_next_burst(round, FUSED_BURST));
    egp_copy_vectors(ctx, egp_columns(x, round->progress->iteration % 2, 1), round->d);
    return true;
}

void egp_jacobi_iteration(egp_round *round) {
    if (round->m->options.unconsolidated || !fuse(round)) {
        compose(round);
    }
    egp_progress *last = round->progress;
    if (last->squares > plain_growth * last->first_squares) {
        last->outcome = EGP_DIVERGED;
    }
}
