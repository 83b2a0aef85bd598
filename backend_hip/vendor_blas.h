// Large products on hipBLAS or cuBLAS.
#pragma once

#include "gpu.h"

namespace gpu::vendor {

#ifdef EGP_VENDOR_BLAS
constexpr bool BUILT = true;
#else
constexpr bool BUILT = false; // call the rest under `if constexpr`
#endif

// False if it leaves the shape to our kernels.
bool gemm(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a,
          egp_view b, double beta, egp_view c);
void close(State &state);

} // namespace gpu::vendor
