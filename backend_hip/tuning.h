// Every tuning constant of the GPU backends that is not a kernel's own shape.
// Measured on an H100; docs/performance.md gives the method.
#pragma once

#include <eigenport/backend.h>

namespace gpu::tuning {

// The settings that the core reads.
inline egp_tuning settings(bool matrix_unit) {
    egp_tuning settings{};
    settings.cholesky_block = 384;
    settings.cholesky_leaf = EGP_MAX_POTRF_ORDER;
    settings.standard_form_leaf = 1024;
    settings.tridiagonal_block = 32;
    settings.leaf_width = 8;
    settings.back_transform_block = 512;
    settings.small_eig_up_to = 32;
    settings.two_stage_values_from = 1100;
    settings.batch_up_to = 1024;
    settings.batch_block = 64;
    // Without a matrix unit, the second back-transformation costs more than two stages save.
    settings.two_stage_vectors_from = matrix_unit ? 1500 : 0;
    settings.band_look_ahead_from = 2000;
    settings.most_resident_blocks = 0;
    // In place, the host must wait for the estimate of B's condition before it goes on.
    settings.in_place_from = 1500;
    settings.host_potrf_from = 0;
    settings.host_leaves_from = 0;
    settings.host_deflate_from = 0;
    return settings;
}

// symv takes large tiles once there are this many of them for each compute unit.
constexpr int SYMV_LARGE_TILES_PER_UNIT = 8;

// gemv: fewest elements that a thread sums before blocks share an output.
constexpr int GEMV_LEAST_RUN = 16;
// Transposed: the most columns that share a block, unless they are short.
constexpr int64_t GEMV_MOST_LONG_COLUMNS = 8;
// Bytes of a column that a block reads together: at least, and for matrices from this many bytes.
constexpr int64_t GEMV_SHORTEST_READ = 64;
constexpr int64_t GEMV_LONG_READ = 512;
constexpr int64_t GEMV_STREAMS_FROM = int64_t{200} << 20;

// Products: an inner dimension beyond the first may be split, in parts no shorter than the second.
constexpr int PRODUCT_UNSPLIT_DEPTH = 256;
constexpr int PRODUCT_LEAST_DEPTH = 32;
// The vendor's BLAS takes a gemm from this many multiply-adds.
constexpr double VENDOR_GEMM_FROM = 1e8;
// syrk and syr2k from this rank are halved, at a multiple of the unit, while a half has this order.
constexpr int64_t VENDOR_TRIANGLE_RANK = 256;
constexpr int64_t VENDOR_TRIANGLE_UNIT = 128;
constexpr int64_t VENDOR_TRIANGLE_HALF = 2048;

// On-chip tridiagonalization: the order up to which one block does it all, and beyond that the
// fewest columns for a block.
constexpr int ONE_BLOCK_ORDER = 96;
constexpr int LEAST_RESIDENT_COLUMNS = 8;

// Eigenvalues alone come from bisection up to this order, and from divide and conquer beyond.
constexpr int64_t BISECTION_UP_TO = 384;

// chase_back: groups of eight sweeps that a block applies in one launch.
constexpr int CHASE_BACK_RUN = 32;

// The sparse formats count on this many lanes at work in a compute unit.
constexpr int LANES_PER_UNIT = 1024;

// dots: the most rows that one block sums, to save a second launch.
constexpr int64_t ONE_BLOCK_DOT = 12288;

// sptrsv: one block with the unknowns in LDS does this many slices in the time that a grid takes
// for a level, and a grid takes so many levels' time to start.
constexpr int64_t ON_CHIP_SLICES_PER_LEVEL = 16;
constexpr int64_t GRID_START_LEVELS = 8;
// A grid has wavefronts for this many average levels, and these besides.
constexpr int64_t SPTRSV_LEVELS_AHEAD = 12;
constexpr int64_t SPTRSV_LEAST_WAVES = 16;

// iccg, by the slices of an average colour: up to so many are left to one block, which needs no
// barrier across the grid; beyond that, a block for every so many.
constexpr int64_t ICCG_ONE_BLOCK_SLICES = 32;
constexpr int64_t ICCG_SLICES_PER_BLOCK = 8;

// Beyond this, one system is left to sptrsv, whose colours cost a fifth of a barrier each.
constexpr int64_t ICCG_MOST_COLOURS = 16;

// Pageable host memory is copied through pinned buffers of this size, from this many bytes.
constexpr size_t STAGING_BYTES = size_t{16} << 20;
constexpr size_t STAGING_FROM = size_t{1} << 20;

} // namespace gpu::tuning
