// The part of HIP 5.2's host API that the emulator provides. Every call completes before it
// returns.
#pragma once

#include <cstddef>

enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorInvalidConfiguration = 9,
    hipErrorInvalidPitchValue = 12,
    hipErrorInvalidDevice = 101,
    hipErrorInvalidHandle = 400,
    hipErrorLaunchFailure = 719,
    hipErrorCooperativeLaunchTooLarge = 720,
};

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z) {}
};

hipError_t hipGetLastError();
const char *hipGetErrorString(hipError_t error);
hipError_t hipRuntimeGetVersion(int *version);
hipError_t hipDriverGetVersion(int *version);

// Devices

struct hipDeviceProp_t {
    char name[256];
    char gcnArchName[256];
    size_t totalGlobalMem, sharedMemPerBlock;
    int warpSize, multiProcessorCount, cooperativeLaunch, major, minor;
};

enum hipFuncAttribute { hipFuncAttributeMaxDynamicSharedMemorySize };

hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDevice(int *device);
hipError_t hipSetDevice(int device);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device);
hipError_t hipFuncSetAttribute(const void *kernel, hipFuncAttribute attribute, int value);

// Streams and events

using hipStream_t = struct EmulatedStream *;
using hipEvent_t = struct EmulatedEvent *;

constexpr unsigned hipStreamDefault = 0, hipStreamNonBlocking = 1;
constexpr unsigned hipEventDefault = 0, hipEventDisableTiming = 2;

hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest);
hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags);

hipError_t hipEventCreate(hipEvent_t *event);
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop);

// Memory

enum hipMemoryType { hipMemoryTypeHost, hipMemoryTypeDevice };

enum hipMemcpyKind {
    hipMemcpyHostToHost,
    hipMemcpyHostToDevice,
    hipMemcpyDeviceToHost,
    hipMemcpyDeviceToDevice,
    hipMemcpyDefault,
};

struct hipPointerAttribute_t {
    hipMemoryType memoryType;
    int device, isManaged;
};

hipError_t hipMalloc(void **data, size_t bytes);
hipError_t hipFree(void *data);
hipError_t hipHostMalloc(void **data, size_t bytes, unsigned flags);
hipError_t hipHostFree(void *data);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *data);
hipError_t hipMemset2DAsync(void *data, size_t pitch, int byte, size_t width, size_t height,
                            hipStream_t stream);
hipError_t hipMemsetAsync(void *data, int byte, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream);
hipError_t hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream);
