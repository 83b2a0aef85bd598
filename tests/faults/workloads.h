/* Short programs that between them make every public call that solves or allocates. The tests here
 * run them under stress, and compare the bits of their results with those of a quiet run.
 *
 * Each test takes shell patterns for their names. Of the variables that tests/library/main.c lists,
 * they read _BACKEND, _ONE_IN and _LONG. EIGENPORT_TEST_ORDER sets the size of the problems. */
#ifndef EIGENPORT_TESTS_WORKLOADS_H
#define EIGENPORT_TESTS_WORKLOADS_H

#include <eigenport/sparse.h>

enum { MOST_WORKLOADS = 64 };

typedef struct outcome {
    uint64_t bits; /* a hash of every result */
    int shortages; /* calls that found no memory, and were made again */
} outcome;

/* Inputs, and room for results, so that a workload allocates nothing itself. For one thread. */
typedef struct fixture fixture;

/* Dense problems have that order by default. Sparse ones have its square root for a cube's edge. */
fixture *new_fixture(int64_t order);
void free_fixture(fixture *f);

/* Returns how many workloads match; all do if the list, which ends in null, is empty. */
int select_workloads(char **patterns);
const char *workload_name(int index);
/* Ends the program if a call fails twice, or for any other cause than memory. */
outcome run_workload(int index, egp_context *ctx, fixture *f);

/* Exits with 77 if the backend has no device. */
egp_context *open_tested(void);
int64_t environment_number(const char *name, int64_t unset);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : end_failed(__VA_ARGS__))
[[noreturn, gnu::format(printf, 1, 2)]]
void end_failed(const char *format, ...);

#endif
