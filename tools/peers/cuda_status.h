/* What the CUDA peers share. An outcome is null, or why a call failed. */
#ifndef EIGENPORT_TOOLS_CUDA_STATUS_H
#define EIGENPORT_TOOLS_CUDA_STATUS_H

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

static inline const char *runtime_outcome(cudaError_t error) {
    /* Clears the error, which the backend's next launch would otherwise take for its own. */
    return error ? (cudaGetLastError(), cudaGetErrorString(error)) : nullptr;
}

static inline const char *blas_outcome(cublasStatus_t status) {
    return status ? cublasGetStatusString(status) : nullptr;
}

/* Writes "LIBRARY x.y.z, cuBLAS x.y.z" into the array `name`. */
#define NAME_LIBRARIES(name, library, get_property)                                                \
    do {                                                                                           \
        const libraryPropertyType parts[] = {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};           \
        int v[6] = {};                                                                             \
        for (int i = 0; i < 3; i++) {                                                              \
            get_property(parts[i], &v[i]);                                                         \
            cublasGetProperty(parts[i], &v[3 + i]);                                                \
        }                                                                                          \
        snprintf(name, sizeof name, library " %d.%d.%d, cuBLAS %d.%d.%d", v[0], v[1], v[2], v[3],  \
                 v[4], v[5]);                                                                      \
    } while (0)

#endif
