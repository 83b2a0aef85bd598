/* What the files of one build, for one type, share. */
#ifndef EGP_BACKEND_CPU_KERNELS_H
#define EGP_BACKEND_CPU_KERNELS_H

#include "vector.h"

/* This build's and type's copy of a symbol. */
#define KERNEL(name) TYPED(PASTE(egp_##name, _, BUILD))
#define DECLARE_KERNEL(name) typeof(egp_##name) KERNEL(name)

DECLARE_KERNEL(gemv);
DECLARE_KERNEL(symv);
DECLARE_KERNEL(gemm);
DECLARE_KERNEL(symm);
DECLARE_KERNEL(syrk);
DECLARE_KERNEL(syr2k);
DECLARE_KERNEL(trsm);
DECLARE_KERNEL(trmm);
DECLARE_KERNEL(potrf);
DECLARE_KERNEL(tridiagonalize);
DECLARE_KERNEL(band_panel);
DECLARE_KERNEL(chase);
DECLARE_KERNEL(chase_back);
DECLARE_KERNEL(solve_leaves);
DECLARE_KERNEL(deflate);
DECLARE_KERNEL(secular);
DECLARE_KERNEL(merge_vectors);
DECLARE_KERNEL(tridiagonal_values);
small_solver KERNEL(solve_small);

/* ---- Threads ---- */

enum {
    WORD = sizeof(scalar) < 8 ? sizeof(scalar) : 8,
    THREAD_BYTES = THREAD_WORDS * WORD,
    PACKED_BYTES = PACKED_WORDS * WORD
};

/* Some threads, with THREAD_BYTES of scratch each. */
typedef struct team {
    int size;
    char *scratch; /* null if there was no memory */
} team;

static inline team new_team(egp_context *ctx, int size) {
    return (team){size, egp_scratch(ctx, EGP_I32, THREAD_BYTES / sizeof(int32_t), size).data};
}

static inline team member_of(team all, int rank) {
    return (team){1, all.scratch + (int64_t)rank * THREAD_BYTES};
}

/* Runs the statement on `size` threads, or on fewer if OpenMP gives fewer, with `rank` and `ranks`
 * set. One thread opens no region, which would cost more than a small operator does. More open a
 * whole one, since GCC's runtime ends the threads that a smaller team leaves out. */
#define ON_THREADS(size, ...)                                                                      \
    if ((size) <= 1) {                                                                             \
        const int rank = 0, ranks = 1;                                                             \
        __VA_ARGS__;                                                                               \
    } else {                                                                                       \
        const int wanted_threads = (size);                                                         \
        _Pragma("omp parallel") {                                                                  \
            const int rank = omp_get_thread_num();                                                 \
            const int ranks = (int)at_most(omp_get_num_threads(), wanted_threads);                 \
            if (rank < ranks) {                                                                    \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
        }                                                                                          \
    }

static inline int threads_if(bool worth) {
    return worth ? omp_get_max_threads() : 1;
}

/* Only where the size is from threads_if. */
static inline void barrier(int ranks) {
    if (ranks > 1) {
#pragma omp barrier
    }
}

typedef struct span {
    int64_t first, end;
} span;

/* One of `parts` nearly equal parts of 0 ... count − 1, cut at multiples of `unit`. */
static inline span share(int64_t count, int64_t unit, int64_t part, int64_t parts) {
    if (parts == 1) {
        return (span){0, count};
    }
    const int64_t units = (count + unit - 1) / unit;
    return (span){at_most(units * part / parts * unit, count),
                  at_most(units * (part + 1) / parts * unit, count)};
}

/* The column of a lower trapezoid that has part / parts of its area to the left. */
static inline int64_t area_cut(egp_view c, int64_t unit, int part, int parts) {
    const double rows = (double)c.rows, spare = (double)(c.rows - c.cols);
    const double left = rows - sqrt(rows * rows - (rows * rows - spare * spare) * part / parts);
    return part == parts ? c.cols : at_most((int64_t)(left / (double)unit + 0.5) * unit, c.cols);
}

/* As share, for its columns. */
static inline span share_area(egp_view c, int64_t unit, int part, int parts) {
    return (span){area_cut(c, unit, part, parts), area_cut(c, unit, part + 1, parts)};
}

/* ---- For the other kernels ---- */

/* A reflector of the chase. */
typedef union band_vector {
    vec vectors[EGP_BANDWIDTH / LANES];
    scalar entries[EGP_BANDWIDTH];
} band_vector;

/* gemm */
void KERNEL(multiply)(team threads, egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a,
                      egp_view b, double beta, egp_view c);
/* y += alpha Aᴴ x */
void KERNEL(add_inner_products)(real alpha, egp_view a, const scalar *x, scalar *y);
/* y += alpha A op(x), where op may conjugate, and the entries of x lie `stride` apart. */
void KERNEL(add_columns)(real alpha, egp_view a, egp_trans trans, const scalar *x, int64_t stride,
                         scalar *y);
/* trsm, or trmm. */
void KERNEL(triangular)(team threads, bool solve, egp_side side, egp_trans trans, egp_view l,
                        egp_view b);

/* to(j, i) = from(i, j) or its conjugate, for i < rows and j < cols. Each column of `to` is filled
 * up to whole vectors with zeros if `padded`. */
void KERNEL(transpose)(bool conjugated, bool padded, int64_t rows, int64_t cols, const scalar *from,
                       int64_t from_ld, scalar *to, int64_t to_ld);

static inline void scale_run(int64_t length, real factor, scalar *x) {
    for (int64_t i = 0; i < length; i += LANES) {
        store_lanes(x + i, 0, length - i, factor * load_lanes(x + i, 0, length - i));
    }
}

#endif
