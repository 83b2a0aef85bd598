// The emulated device. One GPU thread runs at a time, until it must wait for another.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>

#define EGP_EMULATED 1

inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int lanes = __AMDGCN_WAVEFRONT_SIZE;
constexpr int max_threads = 1024;
constexpr size_t max_shared_bytes = size_t{64} << 10;
constexpr size_t memory_bytes = size_t{4} << 30;
// Fills whatever a kernel may not rely on. It reads as NaN, and as the integer -1.
constexpr int poison_byte = 0xff;

// Each holds one block of a cooperative launch.
int compute_units();

// Keeps the error for hipGetLastError, and its explanation for hipGetErrorString.
hipError_t fail(hipError_t error, const std::string &explanation);

struct Launch {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
    bool cooperative;
};

struct Kernel {
    void (*call)(const void *closure);
    const void *closure;
};

hipError_t run_grid(const Launch &launch, Kernel kernel);

template <typename Closure>
hipError_t launch(const Launch &shape, const Closure &closure) {
    const auto call = [](const void *erased) { (*static_cast<const Closure *>(erased))(); };
    return run_grid(shape, {call, &closure});
}

// The rest is called by GPU threads.

// As a default argument, the caller's place in the source.
struct Site {
    const char *file;
    int line;
    Site(const char *file = __builtin_FILE(), int line = __builtin_LINE()) noexcept
        : file(file), line(line) {}
};

void *dynamic_shared();
void block_barrier(Site site);
uint64_t wave_vote(bool vote, Site site);
uint64_t wave_exchange(uint64_t bits, int source_lane, Site site);
// Lets every other resident thread run.
void sleep(Site site);
// Something happened that a polling thread may be waiting for.
void note_progress();

inline int lane() {
    return static_cast<int>(threadIdx.x % lanes);
}

template <typename T>
T read_lane(T value, int source_lane, Site site) {
    static_assert(std::is_arithmetic_v<T> && sizeof value <= sizeof(uint64_t));
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    bits = wave_exchange(bits, source_lane, site);
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

} // namespace emulator
