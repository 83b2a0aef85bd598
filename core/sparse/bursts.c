/* How many iterations to queue before the host looks, and what it then does with them. */
#include "iteration.h"

#include "scalar/judge.h"

/* Half of what the rate so far predicts, since convergence tends to speed up, and never more than
 * have been done. */
static double likely_need(const egp_round *round) {
    const egp_progress *now = round->progress;
    const egp_burst goal = round->burst;
    const double b_squares = *round->host_b_squares;
    const double done = (double)(round->earlier + now->iteration);
    const double wanted = fmax(goal.tolerance * goal.tolerance * b_squares,
                               goal.reduction * goal.reduction * now->first_squares);
    const double gained = log(fmax(b_squares, now->first_squares) / now->squares);
    return gained > 0 ? done * fmin(0.5 * log(now->squares / wanted) / gained, 1) : done;
}

bool egp_next_burst(egp_round *round, int32_t longest) {
    const egp_progress *now = round->progress;
    if (!egp_running(round->ctx) || now->outcome != EGP_RUNNING ||
        now->iteration >= round->budget) {
        return false;
    }
    const double most = fmin(longest, round->budget - now->iteration);
    round->burst.first = now->iteration + 1;
    round->burst.count = most == 1 ? 1 : (int32_t)fmax(fmin(likely_need(round), most), 1);
    return true;
}

bool egp_next_composed_burst(egp_round *round) {
    const bool waits = round->ctx->backend.info.memory == EGP_DEVICE;
    return egp_next_burst(round, waits ? EGP_LONGEST_BURST : 1);
}

static void report(const egp_round *round, int32_t k, double squares) {
    if (round->monitor) {
        round->monitor(round->monitor_data, round->earlier + k,
                       sqrt(squares / *round->host_b_squares));
    }
}

void egp_record(egp_round *round, int32_t k, double squares) {
    if (round->progress->outcome == EGP_RUNNING) {
        egp_judge(round->progress, round->burst, *round->host_b_squares, k, squares);
    }
    round->progress->iteration = k;
    report(round, k, squares);
}

void egp_collect(egp_round *round, egp_view progress, egp_view history) {
    egp_context *ctx = round->ctx;
    const egp_mark mark = egp_mark_scratch(ctx);
    const double *squares = egp_is_present(history) ? egp_queue_download(ctx, history) : nullptr;
    const egp_progress *fetched = egp_download(ctx, progress);
    for (int64_t j = 0; fetched && j < progress.cols; j++) {
        round->progress[j] = fetched[j];
    }
    const int32_t first = round->burst.first;
    for (int32_t k = first > 0 ? first : 1; fetched && squares && k <= fetched->iteration; k++) {
        report(round, k, squares[k - first]);
    }
    egp_release(ctx, mark);
}
