/* Cases that test a backend, and what they use: the context under test, and host matrices. They
 * have two runners, `eigenport check` and the test program. */
#ifndef EIGENPORT_TOOLS_CHECK_CASE_H
#define EIGENPORT_TOOLS_CHECK_CASE_H

#include "element.h"

#include <eigenport/plugin.h>
#include <inttypes.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* ---- What a runner defines ---- */

typedef void case_function(const void *parameters);

/* Adds a case that calls `function` on a copy of the parameters. Its name seeds its random numbers.
 * `order` is the square root of the number of elements in its largest matrix. */
#define ADD_CASE(function, parameters, order, ...)                                                 \
    add_case(function, &(parameters), sizeof(parameters), order, __VA_ARGS__)
[[gnu::format(printf, 5, 6)]]
void add_case(case_function *function, const void *parameters, size_t size, int64_t order,
              const char *format, ...);

/* Until it is called with null, added cases are only counted as skipped, for this reason. */
void skip_added_cases(const char *reason);
/* Counts the running case as skipped. It should then return. */
void skip_this_case(const char *reason);

/* What each solve must use, in the case being added or run; EGP_AUTOMATIC if that is left open. */
egp_reduction required_reduction(void);
/* Does not return to the case. */
[[noreturn]] void end_failed_case(const char *file, int line, const char *message);
/* An independent solver, called as lapack_solve in tests/library/lapack_oracle.h is. */
bool oracle_solve(egp_problem problem, bool vectors, egp_view a, egp_view b, egp_view w);

/* ---- What a runner calls ---- */

/* Makes ctx, as it is set now, the tested context, and opens the others. Each thread that runs
 * cases has its own, and its own resources and random numbers. */
egp_status open_contexts(egp_context *ctx);
void close_contexts(void);
/* Frees what the last case took, undoes what it did to the tested context, and seeds the case of
 * that name. The name is kept, and shown if a signal ends the program. null starts none. */
void start_case(const char *name);
/* Every operator's cases, and a few whole solves. */
void add_check_cases(void);
/* What the cases that are being added judge. */
extern egp_operator_set judged_operators;
enum { WHOLE_SOLVES = EGP_OPERATOR_COUNT }; /* one more member of that set */

/* ---- Cases ---- */

void add_blas_cases(void);
void add_step_cases(void);
void add_band_cases(void);
void add_merge_cases(void);
void add_batch_operator_cases(void);
void add_vector_cases(void);
void add_sparse_format_cases(void);
void add_sparse_step_cases(void);
void add_whole_solve_cases(void);

#define FAIL(...) fail_case(__FILE__, __LINE__, __VA_ARGS__)
[[noreturn, gnu::format(printf, 3, 4)]]
void fail_case(const char *file, int line, const char *format, ...);
#define EXPECT(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))
/* Adds a line to the message of the running case, should it fail. */
[[gnu::format(printf, 1, 2)]]
void note_for_failure(const char *format, ...);

/* The call must give that status, and a message that holds those words. */
#define EXPECT_FAILURE(ctx, call, status, words)                                                   \
    expect_status(call, &(ctx), status, words, #call, __FILE__, __LINE__)
#define EXPECT_OK(ctx, call) EXPECT_FAILURE(ctx, call, EGP_OK, "")
void expect_status(egp_status status, egp_context *const *ctx, egp_status wanted, const char *words,
                   const char *call, const char *file, int line);

/* ---- Contexts ---- */

/* Shared by a thread's cases. Its settings and operators are restored after each. */
extern thread_local egp_context *tested;
/* The host backends, as oracles. */
extern thread_local egp_context *cpu, *reference;

bool tested_on_device(void);

typedef struct saved_settings {
    int64_t values[64];
} saved_settings;

saved_settings settings_of(egp_context *ctx);
void restore_settings(egp_context *ctx, const saved_settings *saved);
/* Applies a list like "leaf_width=4 cholesky_block=8". */
void apply_settings(egp_context *ctx, const char *settings);

/* ---- Resources that last until the running case ends ---- */

/* Uninitialized, in ctx's memory. */
egp_view case_matrix(egp_context *ctx, egp_type type, int64_t rows, int64_t cols);
/* Resources are released in the opposite order. */
void release_after_case(void (*release)(void *), void *resource);
/* A copy of a host or tested matrix, in ctx's memory. */
egp_view copy_to(egp_context *ctx, egp_view a);

/* ---- Host matrices of any type ---- */

static const egp_type floating_types[] = {EGP_F32, EGP_F64, EGP_C32, EGP_C64};

static inline void *address(egp_view a, int64_t i, int64_t j) {
    return (char *)a.data + (i + j * a.ld) * egp_type_size(a.type);
}

/* element and set_element, for EGP_I32 too. */
static inline double complex get(egp_view a, int64_t i, int64_t j) {
    return a.type == EGP_I32 ? *(const int32_t *)address(a, i, j) : element(a, i, j);
}

static inline void put(egp_view a, int64_t i, int64_t j, double complex value) {
    if (a.type == EGP_I32) {
        *(int32_t *)address(a, i, j) = (int32_t)value;
    } else {
        set_element(a, i, j, value);
    }
}

/* The real matrix of A's real and imaginary parts. */
egp_view parts(egp_view a);
double column_norm(egp_view a, int64_t j);
void scale_matrix(egp_view a, double factor);
egp_view zeros(egp_type type, int64_t rows, int64_t cols);
bool same_bits(egp_view a, egp_view b);

/* Fills with signalling NaNs. Arithmetic turns one into a quiet NaN, so that even a stray update
 * in place shows in the bits. */
void poison(egp_view a);
/* Poisons what an operator may not read of a symmetric matrix held in that triangle. */
void poison_unread(egp_view a, egp_triangle triangle);

/* ---- Random numbers, the same whenever a case of that name runs ---- */

uint64_t hash_name(const char *name);
void seed_random(uint64_t seed);
/* In (−1, 1). */
double uniform(void);
/* In 0 ... count − 1. */
int64_t pick(int64_t count);
/* Every real and imaginary part in (−scale, scale). */
void fill_random(egp_view a, double scale);

#endif
