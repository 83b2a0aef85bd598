// What eigenport/plugin.h gives a plug-in that hipcc or nvcc compiles.
#ifndef EIGENPORT_LAUNCH_H
#define EIGENPORT_LAUNCH_H

#include <eigenport/operators.h>

#ifdef __CUDACC__
#define EGP_COMPILERS_BACKEND "cuda"
#elif defined(__HIPCC__)
#define EGP_COMPILERS_BACKEND "hip"
#include <hip/hip_runtime.h>
#endif

#ifdef EGP_COMPILERS_BACKEND
#ifndef EGP_PLUGIN_BACKEND
#define EGP_PLUGIN_BACKEND EGP_COMPILERS_BACKEND
#endif

// Queues a kernel on the operator's stream, under either vendor. Returns what the operator should.
template <typename... Parameters, typename... Arguments>
egp_status egp_launch(egp_context *ctx, void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
                      Arguments... arguments) {
#ifdef __CUDACC__
    kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(egp_stream(ctx))>>>(arguments...);
    const cudaError_t error = cudaGetLastError();
    const char *reason = cudaGetErrorString(error);
#else
    hipLaunchKernelGGL(kernel, blocks, threads, 0, static_cast<hipStream_t>(egp_stream(ctx)),
                       arguments...);
    const hipError_t error = hipGetLastError();
    const char *reason = hipGetErrorString(error);
#endif
    return error ? egp_fail(ctx, EGP_DEVICE_FAILURE, "cannot launch the kernel: %s", reason)
                 : EGP_OK;
}
#endif

#endif
