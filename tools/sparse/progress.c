#include "sparse/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

constexpr double seconds_between_updates = 0.1;

static void watch(void *data, int64_t iteration, double residual) {
    progress *p = data;
    if (p->history) {
        print_output(p->history, "%" PRId64 " %.6e\n", iteration, residual);
    }
    if (p->on_terminal && wall_seconds() >= p->due) {
        fprintf(stderr, CLEAR_LINE "iteration %" PRId64 ", residual %.2e", iteration, residual);
        p->shown = true;
        p->due = wall_seconds() + seconds_between_updates;
    }
}

progress begin_progress(output *history) {
    bool on_terminal = isatty(STDERR_FILENO);
    return (progress){history || on_terminal ? watch : nullptr, history,
                      .on_terminal = on_terminal};
}

void end_progress(progress *p) {
    if (p->shown) {
        fputs(CLEAR_LINE, stderr);
    }
    p->shown = false;
}

void require_converged(const egp_context *ctx, egp_status status, output *result) {
    if (status == EGP_NO_CONVERGENCE) {
        if (result) {
            discard_output(result);
        }
        commit_outputs();
    }
    require(ctx, status);
}
