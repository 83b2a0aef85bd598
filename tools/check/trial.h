/* One operator call, checked from all sides. A test makes its operands, may edit their `before`
 * values, and says RUN(t, egp_something(t->ctx, VIEW(a), ...)). That calls the oracle once and the
 * tested backend twice, and fails unless
 *  - each output is within t->tolerance of the oracle's,
 *  - nothing else changed: inputs, other triangles, padding, and guards all round, and
 *  - both runs gave the same bits.
 * Whatever the operator may not read holds NaN. */
#ifndef EIGENPORT_TOOLS_CHECK_TRIAL_H
#define EIGENPORT_TOOLS_CHECK_TRIAL_H

#include "check/case.h"

typedef enum operand_part {
    FULL,
    LOWER,    /* of a symmetric matrix */
    UPPER,    /* of a symmetric matrix */
    DEFINITE, /* the lower triangle of a well-conditioned positive definite matrix */
    FACTOR    /* lower triangular and well-conditioned, with a real diagonal */
} operand_part;

typedef enum operand_role {
    INPUT,
    OUTPUT, /* holds NaN before */
    UPDATED
} operand_role;

typedef struct operand {
    const char *name;
    egp_view view;          /* for the call */
    egp_view before, after; /* on the host */
    operand_role role;
    operand_part written;
    bool unique; /* has one right value, the oracle's; true unless the test clears it */

    /* Whole buffers, as one column. The view starts `offset` elements in. */
    egp_view original, expected, first_result, result, on_backend;
    int64_t offset;
} operand;

typedef enum operand_layout { PACKED, ALIGNED, UNALIGNED, BATCHED } operand_layout;

/* What m, n and k mean is up to each operator's test. */
typedef struct sizes {
    int64_t m, n, k;
} sizes;

/* The alpha and beta that trials take. */
static const double scalar_pairs[][2] = {{1, 0}, {-1, 1}, {0.75, -0.5}, {-0.5, 0}};

enum { MOST_OPERANDS = 8 };

typedef struct trial {
    egp_type type;
    int64_t m, n, k;
    int variant; /* an index into the operator's variants */
    operand_layout layout;
    double alpha, beta;
    double tolerance; /* absolute, in units of ε; 0 unless the test sets it */
    bool declined;    /* set by RUN */

    egp_context *ctx, *oracle; /* a test that judges by properties alone clears the oracle */
    egp_status status;
    int runs, operand_count;
    operand operands[MOST_OPERANDS];
} trial;

/* Random values in (−1, 1). */
operand *new_operand(trial *t, operand_role role, operand_part part, egp_type type, int64_t rows,
                     int64_t cols);
/* Of the trial's type. The result of `... + beta C` is not read if beta = 0. */
operand *input(trial *t, operand_part part, int64_t rows, int64_t cols);
operand *output(trial *t, operand_part part, int64_t rows, int64_t cols);
operand *updated(trial *t, operand_part part, int64_t rows, int64_t cols);
operand *accumulated(trial *t, operand_part part, int64_t rows, int64_t cols);
/* A 1 × 1 EGP_I32 that starts at `value`. */
operand *info_flag(trial *t, int32_t value);

/* Allows for the rounding of sums of this many terms of size about 1. */
void allow_sums(trial *t, int64_t terms);

/* The view for the call. Messages give the operand its variable's name. */
#define VIEW(o) named(o, #o)
static inline egp_view named(operand *o, const char *name) {
    o->name = name;
    return o->view;
}

bool next_run(trial *t);
#define RUN(t, call)                                                                               \
    while (next_run(t)) {                                                                          \
        (t)->status = (call);                                                                      \
    }

/* The arguments after the tolerance say what `got` is, as for printf. */
#define EXPECT_CLOSE(got, wanted, tolerance, ...)                                                  \
    (cabs((double complex)((got) - (wanted))) <= (tolerance)                                       \
         ? (void)0                                                                                 \
         : fail_value(got, wanted, tolerance, __VA_ARGS__))
[[noreturn, gnu::format(printf, 4, 5)]]
void fail_value(double complex got, double complex wanted, double tolerance, const char *format,
                ...);

/* Of the result. */
static inline void expect_element(const operand *o, int64_t i, int64_t j, double complex wanted,
                                  double tolerance) {
    EXPECT_CLOSE(get(o->after, i, j), wanted, tolerance, "%s(%" PRId64 ", %" PRId64 ")", o->name, i,
                 j);
}

/* The first variants of an operator whose blocks wait on each other. Its results are not unique, so
 * it is judged by their properties. */
enum { ALL_BLOCKS, ONE_BLOCK, THREE_BLOCKS, WITH_NAN, WAITING_VARIANT_COUNT };
#define WAITING_VARIANTS "random", "one-block", "three-blocks", "nan"
/* Before RUN. The NaN goes in `entry`. */
void prepare_waiting(trial *t, egp_view entry);
/* After it: whether there are properties to check. There are none if the operator declined, or was
 * given a NaN, which must then show on the diagonal of `a` or in the first column of `other`. */
bool has_result(const trial *t, egp_view a, egp_view other);

typedef struct operator_test {
    const char *name;
    void (*run)(trial *t);
    const sizes *shapes; /* ends with END_OF_SIZES */
    const char *variants[10];
    egp_operator_set operators; /* that it judges, if its name is not an operator's */
    unsigned types;             /* a bit for each egp_type; 0 is the four floating ones */
    bool unbatched, only_batched;
    bool as_update; /* alpha = −1 and beta = 1, in both layouts however large */
} operator_test;

enum { REAL_TYPES = 1 << EGP_F32 | 1 << EGP_F64 };
#define MERGE_OPERATORS                                                                            \
    (EGP_OPERATOR_BIT(deflate) | EGP_OPERATOR_BIT(secular) | EGP_OPERATOR_BIT(merge_vectors))

#define TEST(function, list) .name = #function, .run = (function), .shapes = (list)
#define END_OF_SIZES {-1, 0, 0}

/* Adds every shape, variant and type, each in an aligned and an unaligned layout. */
void add_operator_tests(const operator_test *tests, int count);

#endif
