// Opens a device, and gives the core its memory, queues and clock.
#include "gpu.h"
#include "vendor_blas.h"

#include <cstdio>
#include <cstdlib>

namespace gpu {

egp_status check(egp_context *ctx, hipError_t error, const char *doing) {
    if (error != hipSuccess) {
        (void)hipGetLastError();
        egp_fail(ctx, error == hipErrorOutOfMemory ? EGP_NO_MEMORY : EGP_DEVICE_FAILURE,
                 "%s failed while %s: %s", RUNTIME_NAME, doing, hipGetErrorString(error));
    }
    return egp_call_status(ctx);
}

namespace {

State &cast(void *state) {
    return *static_cast<State *>(state);
}

void enter(void *opaque) {
    State &state = cast(opaque);
    (void)hipGetDevice(&state.callers_device);
    (void)hipSetDevice(state.device);
    (void)hipGetLastError(); // an earlier error is not this call's
}

void leave(void *opaque) {
    const State &state = cast(opaque);
    if (state.callers_device != state.device) {
        (void)hipSetDevice(state.callers_device);
    }
}

void *allocate(void * /*state*/, egp_memory memory, size_t bytes) {
    void *data = nullptr;
    if ((memory == EGP_HOST ? hipHostMalloc(&data, bytes, 0) : hipMalloc(&data, bytes)) !=
        hipSuccess) {
        (void)hipGetLastError();
        return nullptr;
    }
    return data;
}

void release(void * /*state*/, egp_memory memory, void *data) {
    (void)(memory == EGP_HOST ? hipHostFree(data) : hipFree(data));
}

bool can_reach(void * /*state*/, egp_memory memory, const void *data) {
    return residence_of(data) != (memory == EGP_HOST ? Residence::Device : Residence::Pageable);
}

void set_stream(void *opaque, void *stream) {
    State &state = cast(opaque);
    state.streams[EGP_MAIN_QUEUE] =
        stream ? static_cast<hipStream_t>(stream) : state.own_streams[EGP_MAIN_QUEUE];
}

void *stream(void *state, egp_queue queue) {
    return cast(state).streams[queue];
}

egp_status join(egp_context *ctx, egp_queue queue, egp_queue other) {
    const State &state = state_of(ctx);
    check(ctx, hipEventRecord(state.joins[other], state.streams[other]), "joining streams");
    return check(ctx, hipStreamWaitEvent(state.streams[queue], state.joins[other], 0),
                 "joining streams");
}

egp_status synchronize(egp_context *ctx) {
    for (hipStream_t queue : state_of(ctx).streams) {
        check(ctx, hipStreamSynchronize(queue), "running queued work");
    }
    return egp_call_status(ctx);
}

egp_status stamp(egp_context *ctx, size_t slot) {
    State &state = state_of(ctx);
    while (state.stamp_count <= slot) {
        void *stamps = std::realloc(state.stamps, (slot + 1) * sizeof(hipEvent_t));
        if (!stamps) {
            return egp_fail(ctx, EGP_NO_MEMORY, "out of host memory for the profile");
        }
        state.stamps = static_cast<hipEvent_t *>(stamps);
        if (check(ctx, hipEventCreate(&state.stamps[state.stamp_count]), "timing") != EGP_OK) {
            return egp_call_status(ctx);
        }
        state.stamp_count++;
    }
    return check(ctx, hipEventRecord(state.stamps[slot], stream_of(ctx)), "timing");
}

double seconds_between(void *opaque, size_t start_slot, size_t stop_slot) {
    const State &state = cast(opaque);
    float milliseconds = 0;
    (void)hipEventElapsedTime(&milliseconds, state.stamps[start_slot], state.stamps[stop_slot]);
    return milliseconds / 1e3;
}

size_t operator_scratch(void *state, egp_queue queue, egp_type type, int64_t n) {
    constexpr int64_t ALIGNMENT_SLACK = 2048;
    const int64_t size = egp_type_size(type);
    // The side queue also solves with the Cholesky factor for two columns, in split products.
    const int64_t thin_sums = partial_sums_scratch(cast(state), n) / 16; // tiles are 32 wide
    int64_t bytes = std::max(band_panel_scratch(type, n), thin_sums * size);
    if (queue == EGP_MAIN_QUEUE) {
        bytes = std::max({bytes, partial_sums_scratch(cast(state), n) * size,
                          panel_scratch(n) * size, tridiagonalize_scratch(cast(state), type, n),
                          chase_scratch(type, n), chase_back_scratch(type, n)});
    }
    return static_cast<size_t>(bytes + ALIGNMENT_SLACK);
}

void close(void *opaque) {
    State &state = cast(opaque);
    enter(opaque);
    if constexpr (vendor::BUILT) {
        vendor::close(state);
    }
    close_staging(state.staging);
    for (size_t i = 0; i < state.stamp_count; i++) {
        (void)hipEventDestroy(state.stamps[i]);
    }
    for (int queue = 0; queue < EGP_QUEUE_COUNT; queue++) {
        if (state.joins[queue]) {
            (void)hipEventDestroy(state.joins[queue]);
        }
        if (state.own_streams[queue]) {
            (void)hipStreamDestroy(state.own_streams[queue]);
        }
    }
    leave(opaque);
    std::free(state.stamps);
    std::free(opaque);
}

// The main stream is ordered with the default stream, where callers often prepare their data.
// The side stream carries the critical path of look-ahead, so it goes first.
void create_queues(egp_context *ctx, State &state) {
    int lowest = 0, highest = 0;
    check(ctx, hipDeviceGetStreamPriorityRange(&lowest, &highest), "opening the device");
    for (int queue = 0; queue < EGP_QUEUE_COUNT; queue++) {
        const bool is_main = queue == EGP_MAIN_QUEUE;
        check(ctx,
              hipStreamCreateWithPriority(&state.own_streams[queue],
                                          is_main ? hipStreamDefault : hipStreamNonBlocking,
                                          queue == EGP_SIDE_QUEUE ? highest : 0),
              "opening the device");
        check(ctx, hipEventCreateWithFlags(&state.joins[queue], hipEventDisableTiming),
              "opening the device");
        state.streams[queue] = state.own_streams[queue];
    }
}

__global__ void probe() {}

void describe(egp_context *ctx, State &state, egp_device_info &info) {
    hipDeviceProp_t device{};
    int runtime = 0, driver = 0;
    check(ctx, hipGetDeviceProperties(&device, state.device), "opening the device");
    check(ctx, hipRuntimeGetVersion(&runtime), "opening the device");
    check(ctx, hipDriverGetVersion(&driver), "opening the device");
    state.units = device.multiProcessorCount;
    state.lanes = device.warpSize;
    state.lds_bytes = lds_capacity(device);
    state.cooperative = device.cooperativeLaunch != 0;
    state.matrix_unit = !state.portable && has_matrix_unit(device);

    info.backend = EGP_BACKEND_NAME;
    info.memory = EGP_DEVICE;
    info.memory_bytes = device.totalGlobalMem;
    info.compute_units = state.units;
    (void)std::snprintf(info.device, sizeof info.device, "%.127s", device.name);
    (void)std::snprintf(info.libraries, sizeof info.libraries, "%s runtime %d, driver %d, %s",
                        RUNTIME_NAME, runtime, driver,
                        vendor::BUILT && !state.portable ? BLAS_NAME : "portable kernels");

    int blocks = 0;
    if (hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, probe, 1, 0) != hipSuccess) {
        (void)hipGetLastError();
        egp_fail(ctx, EGP_NO_BACKEND, "this build has no kernels for the architecture of the %s",
                 info.device);
    }
}

void fill_table(egp_backend &backend) {
#define EGP_INSTALL(name) backend.operators.name = name;
    EGP_OPERATORS(EGP_INSTALL)
    for (const egp_operator op : {EGP_OP_axpby,
                                  EGP_OP_adjoint,
                                  EGP_OP_clear_upper,
                                  EGP_OP_mirror,
                                  EGP_OP_scale_in,
                                  EGP_OP_scale_out,
                                  EGP_OP_gemm,
                                  EGP_OP_syrk,
                                  EGP_OP_syr2k,
                                  EGP_OP_trsm,
                                  EGP_OP_trmm,
                                  EGP_OP_potrf,
                                  EGP_OP_real_tridiagonal,
                                  EGP_OP_apply_phase,
                                  EGP_OP_solve_leaves,
                                  EGP_OP_deflate,
                                  EGP_OP_secular,
                                  EGP_OP_merge_vectors,
                                  EGP_OP_tridiagonalize,
                                  EGP_OP_small_eig}) {
        backend.batched |= egp_operator_set{1} << op;
    }
    backend.allocate = allocate;
    backend.release = release;
    backend.transfer = transfer;
    backend.close = close;
    backend.operator_scratch = operator_scratch;
    backend.solve_small = solve_small;
    backend.enter = enter;
    backend.leave = leave;
    backend.can_reach = can_reach;
    backend.set_stream = set_stream;
    backend.stream = stream;
    backend.join = join;
    backend.synchronize = synchronize;
    backend.stamp = stamp;
    backend.seconds_between = seconds_between;
    backend.push_range = push_range;
    backend.pop_range = pop_range;
}

} // namespace
} // namespace gpu

egp_status egp_open_backend(egp_context *ctx, const egp_context_options *options,
                            egp_backend *backend) {
    int count = 0;
    const hipError_t error = hipGetDeviceCount(&count);
    if (error != hipSuccess) {
        return egp_fail(ctx, EGP_NO_BACKEND, "the %s backend finds no device: %s", EGP_BACKEND_NAME,
                        hipGetErrorString(error));
    }
    if (options->device < 0 || options->device >= count) {
        return egp_fail(ctx, EGP_NO_BACKEND, "the %s backend has no device %d: it finds %d",
                        EGP_BACKEND_NAME, options->device, count);
    }
    auto *state = static_cast<gpu::State *>(std::calloc(1, sizeof(gpu::State)));
    if (!state) {
        return egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
    }
    state->device = options->device;
    state->portable = options->portable_kernels;
    backend->state = state;
    backend->info.device_count = count;
    gpu::fill_table(*backend);

    gpu::enter(state);
    gpu::create_queues(ctx, *state);
    gpu::describe(ctx, *state, backend->info);
    gpu::leave(state);
    backend->wave_lanes = state->lanes;
    backend->device_lanes = int64_t{state->units} * gpu::tuning::LANES_PER_UNIT;
    backend->tuning = gpu::tuning::settings(state->matrix_unit);
    return egp_call_status(ctx);
}
