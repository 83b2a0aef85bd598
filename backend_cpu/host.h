/* What the files of the two host backends, "cpu" and "reference", share. */
#ifndef EGP_BACKEND_CPU_HOST_H
#define EGP_BACKEND_CPU_HOST_H

#include "tuning.h"

#include <omp.h>

#define PASTE_TOKENS(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_TOKENS(a, b, c)

egp_backend_opener egp_open_cpu, egp_open_reference;

/* These keep no state, so a GPU context can run them for the steps that it places on the host.
 * None of those takes scratch. */
extern const egp_operators egp_cpu_operators, egp_reference_operators;

typedef void small_solver(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results);
small_solver egp_cpu_solve_small;

/* The builds of kernels/, by the width of their vectors. */
typedef enum kernel_build { PORTABLE_BUILD, AVX2_BUILD, AVX512_BUILD } kernel_build;

/* The widest that the processor runs, and the setting vector_bits allows. */
kernel_build egp_kernel_build(int64_t vector_bits);

static inline int64_t at_most(int64_t value, int64_t limit) {
    return value < limit ? value : limit;
}

static inline int64_t at_least(int64_t value, int64_t limit) {
    return value > limit ? value : limit;
}

static inline int64_t round_up(int64_t value, int64_t unit) {
    return (value + unit - 1) / unit * unit;
}

/* The scratch of chase has this many rows: the band, the bulges, and a vector of padding. */
enum { CHASE_ROWS = 2 * EGP_BANDWIDTH + 17, CACHE_LINE = 64 };

static inline int64_t chase_columns(int64_t n) {
    return n + EGP_BANDWIDTH + 1;
}

/* The scratch of tridiagonalize is a square of at most this order. */
static inline int64_t unblocked_order(int64_t n) {
    return n + 32;
}

static inline int64_t thread_bytes(egp_type type) {
    return THREAD_WORDS * at_most(egp_type_size(type), 8);
}

/* For operands with no side above `extent`. Their scratch stays within a tenth of its square. */
static inline int most_threads(egp_type type, int64_t extent) {
    const int64_t affordable = extent * extent / 10 / (thread_bytes(type) / egp_type_size(type));
    return (int)at_most(omp_get_max_threads(), at_least(affordable, ANY_SIZE_THREADS));
}

/* For that many multiply-adds, on operands with no side above `extent`. */
static inline int threads_for(egp_type type, int64_t extent, double work) {
    static const int64_t unshared[] = UNSHARED_UP_TO;
    const double wanted = work * (egp_is_complex(type) ? 8 : 2) / FLOPS_PER_THREAD;
    if (wanted < 2 || extent <= unshared[type]) {
        return 1;
    }
    const int most = most_threads(type, extent);
    return wanted > most ? most : (int)wanted;
}

static inline bool worth_threads(egp_view a) {
    return a.rows * a.cols >= ELEMENTS_FOR_THREADS;
}

#endif
