// The GPU backend's state, and what every launcher needs.
#pragma once

#include "lanes.h"
#include "tuning.h"

#include <algorithm>

namespace gpu {

// Pinned buffers that pageable host memory passes through, made on first use.
struct Staging {
    static constexpr int COUNT = 2;
    void *buffers[COUNT];
    hipEvent_t last_use[COUNT];
    int next;
};

struct State {
    int device, callers_device;
    int units, lanes;
    size_t lds_bytes;
    bool portable, matrix_unit, cooperative;

    hipStream_t own_streams[EGP_QUEUE_COUNT], streams[EGP_QUEUE_COUNT];
    hipEvent_t joins[EGP_QUEUE_COUNT];
    hipEvent_t *stamps;
    size_t stamp_count;
    Staging staging;
    void *blas[EGP_QUEUE_COUNT]; // vendor_blas.hip's handles, made on first use
};

inline State &state_of(const egp_context *ctx) {
    return *static_cast<State *>(egp_backend_state(ctx));
}

inline hipStream_t stream_of(const egp_context *ctx) {
    return static_cast<hipStream_t>(egp_stream(ctx));
}

inline bool on_side_queue(const egp_context *ctx) {
    return stream_of(ctx) == state_of(ctx).streams[EGP_SIDE_QUEUE];
}

// Fails the running call if `error` is one.
egp_status check(egp_context *ctx, hipError_t error, const char *doing);

// These do nothing once the call has failed, so launchers need not test their scratch.
template <class Kernel, class... Arguments>
void launch_with_lds(egp_context *ctx, Kernel kernel, dim3 grid, int threads, size_t lds_bytes,
                     Arguments... arguments) {
    if (egp_call_status(ctx) == EGP_OK) {
        start_kernel(kernel, grid, threads, lds_bytes, stream_of(ctx), arguments...);
        check(ctx, hipGetLastError(), "launching a kernel");
    }
}

template <class Kernel, class... Arguments>
void launch(egp_context *ctx, Kernel kernel, dim3 grid, int threads, Arguments... arguments) {
    launch_with_lds(ctx, kernel, grid, threads, 0, arguments...);
}

// Host threads share the setting, so every call gives the same `most` for a kernel.
template <class Kernel>
void allow_lds(egp_context *ctx, Kernel kernel, size_t most) {
    check(ctx,
          hipFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                              hipFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(most)),
          "sizing a launch");
}

inline dim3 grid_of(int64_t x, int64_t y = 1, int64_t z = 1) {
    return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

// Blocks of `threads` that give each of `count` items a wavefront.
inline dim3 wave_grid(const egp_context *ctx, int64_t count, int threads, int64_t members = 1) {
    return grid_of(ceil_div(count, threads / state_of(ctx).lanes), 1, members);
}

// Calls launcher(T{}) with the element type, and returns the call's status.
template <class Launcher>
egp_status with_real_type(egp_context *ctx, egp_type type, Launcher launcher) {
    type == EGP_F32 ? launcher(float{}) : launcher(double{});
    return egp_call_status(ctx);
}

template <class Launcher>
egp_status with_type(egp_context *ctx, egp_type type, Launcher launcher) {
    return with_real_type(ctx, egp_real_type(type), [&](auto zero) {
        egp_is_complex(type) ? launcher(Complex<decltype(zero)>{}) : launcher(zero);
    });
}

#define EGP_DECLARE_OPERATOR(name) decltype(egp_##name) name;
EGP_OPERATORS(EGP_DECLARE_OPERATOR)
#undef EGP_DECLARE_OPERATOR

void solve_small(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results);
egp_status transfer(egp_context *ctx, egp_view from, egp_view to, bool waits);
void set_bytes(egp_context *ctx, egp_view a, int byte);
void close_staging(Staging &staging);

// The most elements of scratch that each file's operators take at order n.
int64_t partial_sums_scratch(const State &state, int64_t n);
int64_t symv_scratch(int64_t n);
int64_t panel_scratch(int64_t n);
// These take bytes.
int64_t band_panel_scratch(egp_type type, int64_t n);
int64_t tridiagonalize_scratch(const State &state, egp_type type, int64_t n);
int64_t chase_scratch(egp_type type, int64_t n);
int64_t chase_back_scratch(egp_type type, int64_t n);

} // namespace gpu
