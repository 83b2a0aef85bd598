// Errors, the one device, streams and events.
#include "device.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <optional>
#include <utility>

using emulator::fail;

struct EmulatedStream {};

struct EmulatedEvent {
    bool timed;
    std::optional<std::chrono::steady_clock::time_point> recorded;
};

namespace {

thread_local hipError_t last_error, explained_error;
thread_local char last_explanation[512];

hipError_t check_event(hipEvent_t event) {
    return event ? hipSuccess : fail(hipErrorInvalidHandle, "no such event");
}

// Streams and events come from malloc, so that a test can deny one, or find one that is leaked.
template <typename T>
hipError_t create(T **handle, const T &value) {
    void *room = std::malloc(sizeof value);
    *handle = room ? new (room) T(value) : nullptr;
    return room ? hipSuccess : fail(hipErrorOutOfMemory, "out of memory");
}

} // namespace

hipError_t emulator::fail(hipError_t error, const std::string &explanation) {
    std::snprintf(last_explanation, sizeof last_explanation, "%s", explanation.c_str());
    return last_error = explained_error = error;
}

hipError_t hipGetLastError() {
    return std::exchange(last_error, hipSuccess);
}

const char *hipGetErrorString(hipError_t error) {
    if (error == hipSuccess) {
        return "no error";
    }
    return error == explained_error ? last_explanation : "an earlier error";
}

hipError_t hipRuntimeGetVersion(int *version) {
    *version = 50200000;
    return hipSuccess;
}

hipError_t hipDriverGetVersion(int *version) {
    return hipRuntimeGetVersion(version);
}

hipError_t hipGetDeviceCount(int *count) {
    *count = 1;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
    *device = 0;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    return device == 0 ? hipSuccess : fail(hipErrorInvalidDevice, "invalid device ordinal");
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    *properties = {};
    std::snprintf(properties->name, sizeof properties->name, "%d-lane emulator", emulator::lanes);
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "emulated");
    properties->totalGlobalMem = emulator::memory_bytes;
    properties->sharedMemPerBlock = emulator::max_shared_bytes;
    properties->warpSize = emulator::lanes;
    properties->multiProcessorCount = emulator::compute_units();
    properties->cooperativeLaunch = 1;
    return hipSetDevice(device);
}

hipError_t hipFuncSetAttribute(const void * /*kernel*/, hipFuncAttribute /*attribute*/, int value) {
    if (static_cast<size_t>(value) > emulator::max_shared_bytes) {
        return fail(hipErrorInvalidValue, "more shared memory than the device has");
    }
    return hipSuccess;
}

hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 1;
    *greatest = -1;
    return hipSuccess;
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned /*flags*/, int /*priority*/) {
    return create(stream, {});
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    if (!stream) {
        return fail(hipErrorInvalidHandle, "the default stream cannot be destroyed");
    }
    std::free(stream);
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t /*stream*/) {
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t /*stream*/, hipEvent_t event, unsigned /*flags*/) {
    return check_event(event);
}

hipError_t hipEventCreate(hipEvent_t *event) {
    return hipEventCreateWithFlags(event, hipEventDefault);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    return create(event, {(flags & hipEventDisableTiming) == 0, {}});
}

hipError_t hipEventDestroy(hipEvent_t event) {
    const hipError_t status = check_event(event);
    std::free(event);
    return status;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t /*stream*/) {
    if (event && event->timed) {
        event->recorded = std::chrono::steady_clock::now();
    }
    return check_event(event);
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    return check_event(event);
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
    if (!start || !stop || !start->recorded || !stop->recorded) {
        return fail(hipErrorInvalidHandle, "an event has no recorded time");
    }
    const std::chrono::duration<float, std::milli> elapsed = *stop->recorded - *start->recorded;
    *milliseconds = elapsed.count();
    return hipSuccess;
}
