// Each kernel has one fault that machine_code.py must find.
#include <hip/hip_runtime.h>

extern "C" __global__ void global_atomic(double *sum) {
    atomicAdd(sum, 1.0);
}

extern "C" __global__ void lds_atomic(float *x) {
    __shared__ float sum;
    sum = 0;
    __syncthreads();
    atomicAdd(&sum, x[threadIdx.x]);
    __syncthreads();
    x[threadIdx.x] = sum;
}

// An array indexed at run time cannot live in registers.
extern "C" __global__ void scratch(double *x, int index) {
    double values[512];
    for (int i = 0; i < 512; i++) {
        values[i] = x[i] + 1;
    }
    x[0] = values[index];
}

// A block of 1024 threads leaves each of them 64 registers.
extern "C" __global__ __launch_bounds__(1024) void spill(volatile double *x) {
    double values[64];
#pragma unroll
    for (int i = 0; i < 64; i++) {
        values[i] = x[threadIdx.x];
    }
#pragma unroll
    for (int i = 0; i < 64; i++) {
        x[threadIdx.x] = values[i];
    }
}
