// Copies between host and device. The runtime moves pageable memory with one thread, at a sixth of
// the link's speed, so large copies go through pinned buffers that all host threads fill or drain.
#include "gpu.h"

namespace gpu {
namespace {

void queue_copy(egp_context *ctx, egp_view from, egp_view to) {
    const auto size = static_cast<size_t>(egp_type_size(to.type));
    const size_t column = size * to.rows;
    const bool contiguous = to.cols == 1 || (from.ld == to.rows && to.ld == to.rows);
    if (egp_call_status(ctx) == EGP_OK) {
        check(ctx,
              contiguous ? hipMemcpyAsync(to.data, from.data, column * to.cols, hipMemcpyDefault,
                                          stream_of(ctx))
                         : hipMemcpy2DAsync(to.data, size * to.ld, from.data, size * from.ld,
                                            column, to.cols, hipMemcpyDefault, stream_of(ctx)),
              "copying");
    }
}

// A block on its way through one of the buffers.
struct Parcel {
    egp_view staged, host;
    hipEvent_t last_use;
};

Parcel next_parcel(egp_context *ctx, egp_view host) {
    Staging &staging = state_of(ctx).staging;
    const int slot = staging.next;
    staging.next = (slot + 1) % Staging::COUNT;
    if (!staging.buffers[slot]) {
        check(ctx, hipHostMalloc(&staging.buffers[slot], tuning::STAGING_BYTES, 0),
              "allocating pinned memory");
    }
    if (!staging.last_use[slot]) {
        check(ctx, hipEventCreateWithFlags(&staging.last_use[slot], hipEventDisableTiming),
              "copying");
    }
    if (egp_call_status(ctx) == EGP_OK) {
        check(ctx, hipEventSynchronize(staging.last_use[slot]), "copying");
    }
    return {egp_host_matrix(host.type, host.rows, host.cols, staging.buffers[slot], host.rows),
            host, staging.last_use[slot]};
}

void deliver(egp_context *ctx, const Parcel &parcel) {
    if (parcel.last_use) {
        check(ctx, hipEventSynchronize(parcel.last_use), "running queued work");
        egp_transfer(ctx, parcel.staged, parcel.host);
    }
}

// The link moves one parcel while the host packs the next, or unpacks the last.
void stage(egp_context *ctx, egp_view host, egp_view device, bool upload) {
    const int64_t room = static_cast<int64_t>(tuning::STAGING_BYTES) / egp_type_size(host.type);
    const int64_t height = std::min(host.rows, room), width = room / height;
    const int64_t down = ceil_div(host.rows, height), parcels = down * ceil_div(host.cols, width);
    Parcel arriving{};
    for (int64_t k = 0; k < parcels; k++) {
        const int64_t i = k % down * height, j = k / down * width;
        const int64_t rows = std::min(height, host.rows - i), cols = std::min(width, host.cols - j);
        const Parcel parcel = next_parcel(ctx, egp_block(host, i, j, rows, cols));
        if (egp_call_status(ctx) != EGP_OK) {
            break;
        }
        const egp_view there = egp_block(device, i, j, rows, cols);
        if (upload) {
            egp_transfer(ctx, parcel.host, parcel.staged);
        }
        queue_copy(ctx, upload ? parcel.staged : there, upload ? there : parcel.staged);
        check(ctx, hipEventRecord(parcel.last_use, stream_of(ctx)), "copying");
        if (!upload) {
            deliver(ctx, arriving);
            arriving = parcel;
        }
    }
    deliver(ctx, arriving);
}

} // namespace

egp_status transfer(egp_context *ctx, egp_view from, egp_view to, bool waits) {
    const bool upload = from.memory == EGP_HOST;
    const egp_view host = upload ? from : to;
    const auto column = static_cast<size_t>(egp_type_size(host.type) * host.rows);
    if (host.memory != EGP_HOST || !waits) {
        queue_copy(ctx, from, to);
    } else if (column * host.cols >= tuning::STAGING_FROM &&
               residence_of(host.data) == Residence::Pageable) {
        stage(ctx, host, upload ? to : from, upload);
    } else {
        queue_copy(ctx, from, to);
        check(ctx, hipStreamSynchronize(stream_of(ctx)), "running queued work");
    }
    return egp_call_status(ctx);
}

void set_bytes(egp_context *ctx, egp_view a, int byte) {
    const auto size = static_cast<size_t>(egp_type_size(a.type));
    if (egp_call_status(ctx) == EGP_OK) {
        check(ctx,
              a.cols == 1 || a.ld == a.rows
                  ? hipMemsetAsync(a.data, byte, size * a.rows * a.cols, stream_of(ctx))
                  : hipMemset2DAsync(a.data, size * a.ld, byte, size * a.rows, a.cols,
                                     stream_of(ctx)),
              "clearing memory");
    }
}

void close_staging(Staging &staging) {
    for (int slot = 0; slot < Staging::COUNT; slot++) {
        if (staging.last_use[slot]) {
            (void)hipEventSynchronize(staging.last_use[slot]);
            (void)hipEventDestroy(staging.last_use[slot]);
        }
        (void)hipHostFree(staging.buffers[slot]);
    }
}

} // namespace gpu
