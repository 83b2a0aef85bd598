// Launches of blocks that wait on each other, and so must all be running at once.
#pragma once

#include "gpu.h"

namespace gpu {

// How many blocks of the kernel can run at once, and so may wait on each other; at least 1.
template <class Kernel>
int64_t resident_blocks(egp_context *ctx, Kernel kernel, int threads, size_t lds_bytes) {
    const State &state = state_of(ctx);
    int per_unit = 0;
    check(ctx, hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, kernel, threads, lds_bytes),
          "sizing a launch");
    const int64_t fit = state.cooperative ? std::max(per_unit * state.units, 1) : 1;
    const int64_t most = egp_current_tuning(ctx)->most_resident_blocks;
    return most > 0 ? std::min(fit, most) : fit;
}

// Starts all blocks together, or none: false if a shared device has less room than it reported.
template <class Job>
bool launch_together(egp_context *ctx, void (*kernel)(Job), int64_t blocks, int threads,
                     size_t lds_bytes, Job job, int64_t members = 1) {
    const dim3 grid = grid_of(blocks, 1, members);
    if (blocks == 1 || egp_call_status(ctx) != EGP_OK) {
        launch_with_lds(ctx, kernel, grid, threads, lds_bytes, job);
        return true;
    }
    void *arguments[] = {&job};
    const hipError_t error = hipLaunchCooperativeKernel(kernel, grid, grid_of(threads), arguments,
                                                        lds_bytes, stream_of(ctx));
    if (error == hipErrorCooperativeLaunchTooLarge) {
        (void)hipGetLastError();
        return false;
    }
    check(ctx, error, "launching a kernel");
    return true;
}

// For a kernel that works with any number of blocks.
template <class Job>
void launch_at_most(egp_context *ctx, void (*kernel)(Job), int64_t blocks, int threads, Job job) {
    while (!launch_together(ctx, kernel, blocks, threads, 0, job)) {
        blocks = ceil_div(blocks, 2);
    }
}

// Calls launcher(T{}), which says whether it took the job.
template <class Launcher>
egp_status with_type_or_decline(egp_context *ctx, egp_type type, Launcher launcher) {
    bool taken = false;
    const egp_status status = with_type(ctx, type, [&](auto zero) { taken = launcher(zero); });
    return status == EGP_OK && !taken ? EGP_DECLINED : status;
}

} // namespace gpu
