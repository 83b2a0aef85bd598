/* Every constant that tunes the cpu backend's dense operators. */
#ifndef EGP_BACKEND_CPU_TUNING_H
#define EGP_BACKEND_CPU_TUNING_H

#include <eigenport/backend.h>

static const egp_tuning host_tuning = {
    .cholesky_block = 256,
    .cholesky_leaf = 64,
    .standard_form_leaf = 128,
    .tridiagonal_block = 32,
    .leaf_width = 16,
    .back_transform_block = 128,
    .small_eig_up_to = 32,
    .batch_up_to = 1024,
    .batch_block = 128,
    .two_stage_values_from = 500,
    .two_stage_vectors_from = 600,
};

/* Operands with no longer side stay on one thread: moving them between caches costs what more would
 * gain. */
#define UNSHARED_UP_TO {[EGP_F32] = 224, [EGP_F64] = 176, [EGP_C32] = 144, [EGP_C64] = 112}

enum {
    /* What a thread works on at a time, in scratch of its own. It should fit the second cache. The
     * unit is 8 bytes, or 4 for EGP_F32. */
    THREAD_WORDS = 96 << 10,
    PACKED_WORDS = 64 << 10,  /* of those: a product's block of A, or chase_back's reflectors */
    PRODUCT_DEPTH = 256,      /* terms that a product sums in registers */
    WIDE_PRODUCT_DEPTH = 128, /* the same for EGP_C64 */
    PRODUCT_CHUNK = 64,       /* columns of Bᴴ that are packed at once */
    PACKING_COST = 24,        /* of an element of A, in multiply-adds */
    STREAMING_COST = 12,      /* of an element of B */
    TRIANGLE_LEAF = 16,       /* trsm and trmm cut at multiples of this */
    UNCUT_TRIANGLE_UP_TO = 28,

    FLOPS_PER_THREAD = 1 << 20,     /* less does not pay for waking one */
    ELEMENTS_FOR_THREADS = 65536,   /* of an element-wise operator */
    LEAF_ROWS_FOR_THREADS = 512,    /* of solve_leaves */
    POLE_PAIRS_FOR_THREADS = 16384, /* of secular and merge_vectors */
    PANEL_ROWS_PER_THREAD = 192,
    LEAST_PANEL_THREADS = 4, /* fewer do not pay for a barrier in each column */
    ANY_SIZE_THREADS = 16,   /* more threads need a matrix beside which their scratch is small */

    SYMV_COLUMNS = 4, /* that are read side by side */
    SYMV_AHEAD = 256, /* bytes */
    SYMV_COST = 4,    /* of an element, in a product's multiply-adds */

    NARROW_GEMV_UP_TO = 128, /* columns */
    GEMV_RUN = 2048,
    GEMV_ROWS_PER_THREAD = 4096,

    /* Orders that solve_small takes. A lone pencil gains little from the lanes. */
    LARGEST_IN_LANES = 36,
    LONE_VECTORS_UP_TO = 25,
    LONE_VALUES_UP_TO = 16,
    LONE_STANDARD_VALUES_UP_TO = 14,
    LONE_COMPLEX_LESS = 4,

    UNBLOCKED_UP_TO = 900, /* order that tridiagonalize takes */

    /* Where BLAS has the products, the chase and its way back are slow beside them. */
    BLAS_TWO_STAGE_VALUES_FROM = 2000,
    BLAS_TWO_STAGE_VECTORS_FROM = 0,

    /* With AVX2, so few threads have bandwidth to spare, and lack the flops for two stages'
       vectors. */
    ONE_STAGE_VECTORS_THREADS = 2,

    NARROW_BISECTION_UP_TO = 64, /* order; with wider vectors than 128 bits there is no limit */

    CHASE_ORDER_PER_THREAD = 256,
    MOST_CHASED_TOGETHER = 8, /* sweeps */
    SPINS_BEFORE_YIELD = 1 << 16,
    STALLS_BEFORE_LEAVING = 16,
    CHASE_BACK_POSITIONS = 8 /* reflectors of each sweep that are applied together */
};

#endif
