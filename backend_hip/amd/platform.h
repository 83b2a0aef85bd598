// What differs between vendors, for AMD. backend_cuda/platform.h has the same names.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>

#ifdef EGP_ROCTX
#include <roctracer/roctx.h>
#endif

#define EGP_BLAS_HEADER <hipblas/hipblas.h>
#define EGP_DYNAMIC_LDS(type, name) HIP_DYNAMIC_SHARED(type, name)

namespace gpu {

// Lanes of a wavefront, for device code. Host code reads State::lanes, since one binary may hold
// code for both widths.
#ifdef __AMDGCN_WAVEFRONT_SIZE
constexpr int WAVE = __AMDGCN_WAVEFRONT_SIZE;
#else
constexpr int WAVE = 64;
#endif

// Every lane of the wavefront must take part in these.
template <class T>
__device__ inline T lane_read(T x, int lane, int width) {
    return __shfl(x, lane, width);
}

template <class T>
__device__ inline T lane_read_xor(T x, int mask) {
    return __shfl_xor(x, mask);
}

// Bit l is lane l's vote.
__device__ inline uint64_t lane_vote(bool vote) {
    return __ballot(vote);
}

// The MI60 has no matrix unit. The 32-lane emulator claims one, to run the kernels shaped for it.
#ifdef EGP_EMULATED
constexpr bool MAY_HAVE_MATRIX_UNIT = WAVE == 32;
#else
constexpr bool MAY_HAVE_MATRIX_UNIT = false;
#endif

inline bool has_matrix_unit(const hipDeviceProp_t & /*device*/) {
    return MAY_HAVE_MATRIX_UNIT;
}

__device__ inline bool native_mma(double (& /*c*/)[4], const double (& /*a*/)[4],
                                  const double (& /*b*/)[2]) {
    return false;
}

// Words that wavefronts exchange while they run: never cached, in no order with other accesses,
// and read and written whole.
template <class Word>
__device__ inline Word load_word(const Word *from) {
    return __hip_atomic_load(from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class Word>
__device__ inline void store_word(Word *to, Word word) {
    __hip_atomic_store(to, word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

struct alignas(16) Packet {
    uint64_t words[2];
};

__device__ inline Packet load_packet(const Packet *from) {
    return {{load_word(&from->words[0]), load_word(&from->words[1])}};
}

__device__ inline void store_packet(Packet *to, Packet packet) {
    store_word(&to->words[0], packet.words[0]);
    store_word(&to->words[1], packet.words[1]);
}

// Releases and acquires ordinary memory, for the whole device.
__device__ inline void fence_device() {
    __threadfence();
}

__device__ inline void pause_polling() {
    __builtin_amdgcn_s_sleep(1);
}

// Copies all, half or none of *from to LDS, and zeros for the rest. It has arrived after the
// thread's next finish_lds_copies().
template <class T>
__device__ inline void start_lds_copy(T *to, const T *from, int bytes = sizeof(T)) {
    T value{};
    if (bytes == sizeof(T)) {
        value = *from;
    } else if (bytes > 0) {
        __builtin_memcpy(&value, from, sizeof(T) / 2);
    }
    *to = value;
}

__device__ inline void finish_lds_copies() {}

// Keeps what depends on x inside its loop, for compilers that would hoist it and spill.
__device__ inline int recomputed(int x) {
    return x;
}

// A load that should not push other data out of the cache.
template <class T>
__device__ inline T load_once(const T *from) {
    return __builtin_nontemporal_load(from);
}

// A hint that the cache line will be read.
__device__ inline void prefetch(const void * /*address*/) {}

// The most LDS that one block can have.
inline size_t lds_capacity(const hipDeviceProp_t &device) {
    return device.sharedMemPerBlock;
}

template <class... Parameters, class... Arguments>
void start_kernel(void (*kernel)(Parameters...), dim3 grid, int threads, size_t lds_bytes,
                  hipStream_t stream, Arguments... arguments) {
    hipLaunchKernelGGL(kernel, grid, dim3(threads), lds_bytes, stream,
                       static_cast<Parameters>(arguments)...);
}

enum class Residence { Pageable, Device, Shared }; // Shared: pinned or managed

inline Residence residence_of(const void *data) {
    hipPointerAttribute_t attributes;
    if (hipPointerGetAttributes(&attributes, data) != hipSuccess) {
        (void)hipGetLastError();
        return Residence::Pageable;
    }
#if defined(HIP_VERSION_MAJOR) && HIP_VERSION_MAJOR >= 6
    const hipMemoryType type = attributes.type;
    if (type == hipMemoryTypeUnregistered) {
        return Residence::Pageable;
    }
#else
    const hipMemoryType type = attributes.memoryType;
#endif
    return type == hipMemoryTypeDevice && !attributes.isManaged ? Residence::Device
                                                                : Residence::Shared;
}

inline void push_range([[maybe_unused]] const char *name) {
#ifdef EGP_ROCTX
    roctxRangePushA(name);
#endif
}

inline void pop_range() {
#ifdef EGP_ROCTX
    roctxRangePop();
#endif
}

constexpr const char *RUNTIME_NAME = "HIP";
constexpr const char *BLAS_NAME = "hipBLAS";

} // namespace gpu
