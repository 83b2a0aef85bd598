/* Index arithmetic on views, and their validation. */
#ifndef EGP_VIEW_H
#define EGP_VIEW_H

#include <eigenport/backend.h>

#include <inttypes.h>

#define EGP_SHAPE "%" PRId64 " x %" PRId64

static inline int64_t egp_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t egp_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t egp_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* Where to cut n > unit in two so that the first part is a multiple of unit. */
static inline int64_t egp_split(int64_t n, int64_t unit) {
    return egp_ceil_div(n, 2 * unit) * unit;
}

static inline size_t egp_saturating_add(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline egp_view egp_matrix(egp_memory memory, egp_type type, int64_t rows, int64_t cols,
                                  const void *data, int64_t ld) {
    return (egp_view){(void *)data, rows, cols, ld, 1, 0, type, memory};
}

static inline bool egp_is_present(egp_view a) {
    return a.batch != 0;
}

static inline bool egp_is_empty(egp_view a) {
    return a.rows == 0 || a.cols == 0 || a.batch == 0;
}

static inline egp_view egp_rows(egp_view a, int64_t first, int64_t count) {
    return egp_block(a, first, 0, count, a.cols);
}

static inline egp_view egp_columns(egp_view a, int64_t first, int64_t count) {
    return egp_block(a, 0, first, a.rows, count);
}

/* Rows from `row` down, of `cols` columns. */
static inline egp_view egp_below(egp_view a, int64_t row, int64_t col, int64_t cols) {
    return egp_block(a, row, col, a.rows - row, cols);
}

/* A(k:, k:) */
static inline egp_view egp_trailing(egp_view a, int64_t k) {
    return egp_block(a, k, k, a.rows - k, a.cols - k);
}

/* The diagonal of a square matrix, as a row. */
static inline egp_view egp_diagonal(egp_view a) {
    a.rows = 1;
    a.ld++;
    return a;
}

/* The storage of a scratch matrix, seen with another shape. */
static inline egp_view egp_reshape(egp_view a, int64_t rows, int64_t cols) {
    a.rows = rows;
    a.cols = cols;
    a.ld = egp_max(rows, 1);
    return a;
}

/* The real matrix of one matrix's real and imaginary parts. */
static inline egp_view egp_parts(egp_view a) {
    const int64_t parts = egp_is_complex(a.type) ? 2 : 1;
    return egp_matrix(a.memory, egp_real_type(a.type), parts * a.rows, a.cols, a.data,
                      parts * a.ld);
}

static inline egp_view egp_members(egp_view a, int64_t first, int64_t count) {
    return egp_is_present(a) ? egp_batch(egp_member(a, first), count, a.stride) : a;
}

/* `count` blocks like a, each `cols` further right than the last. */
static inline egp_view egp_repeat(egp_view a, int64_t count, int64_t cols) {
    return egp_batch(a, count, cols * a.ld);
}

/* The four blocks of a square matrix cut after row and column h. */
typedef struct egp_quadrants {
    egp_view a11, a21, a12, a22;
} egp_quadrants;

static inline egp_quadrants egp_partition(egp_view a, int64_t h) {
    const int64_t rest = a.rows - h;
    return (egp_quadrants){egp_block(a, 0, 0, h, h), egp_block(a, h, 0, rest, h),
                           egp_block(a, 0, h, h, rest), egp_trailing(a, h)};
}

/* SIZE_MAX if it overflows. */
size_t egp_bytes(egp_type type, int64_t rows, int64_t cols);
/* Whether the address ranges of two single matrices meet. */
bool egp_overlap(egp_view a, egp_view b);
const char *egp_type_name(egp_type type);
/* Fails the call unless the view's fields make sense; its data may be null only while sizing. */
void egp_check_view(egp_context *ctx, const char *call, const char *name, egp_view a);
/* The same for a caller's argument, which must also be one matrix, of that type, where it says. */
void egp_check_argument(egp_context *ctx, const char *call, const char *name, egp_view a,
                        egp_type type);

/* Fails the call and returns null if there is no memory. */
void *egp_allocate_from(egp_context *ctx, const egp_backend *backend, egp_memory memory,
                        size_t bytes);
/* A packed host copy in scratch; null unless the context is running. */
void *egp_download(egp_context *ctx, egp_view a);
/* These do not wait: they are complete after a later download on the same queue, or
 * egp_synchronize. Host memory must be scratch, unless both sides are on the host. */
void *egp_queue_download(egp_context *ctx, egp_view a);
void egp_queue_transfer(egp_context *ctx, egp_view from, egp_view to);

#endif
