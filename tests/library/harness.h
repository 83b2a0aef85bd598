/* What the test program adds to check/case.h. */
#ifndef EIGENPORT_TESTS_HARNESS_H
#define EIGENPORT_TESTS_HARNESS_H

#include "check/case.h"

#include <check.h>

/* The suites. */
void add_batch_cases(void);
void add_sparse_solve_cases(void);
void add_sparse_hard_input_cases(void);
void add_sparse_preconditioner_cases(void);
void add_sparse_property_cases(void);
void add_solve_cases(void);
void add_hard_input_cases(void);
void add_large_cases(void);
void add_matrix_file_cases(void);
void add_modes_cases(void);
void add_modes_pencil_cases(void);
void add_modes_property_cases(void);
void add_factor_cases(void);
void add_singular_cases(void);
void add_property_cases(void);
void add_argument_cases(void);
void add_context_cases(void);
void add_replacement_cases(void);

/* Returns only if this thread is not running a seed of the properties. */
void leave_failed_seed(const char *message);

/* The variable's value, if it is a positive number. */
int64_t environment_number(const char *name, int64_t unset);
/* Opens this thread's contexts. After a failure, *ctx holds the message. */
egp_status open_tested(egp_context **ctx);

/* Whether EIGENPORT_TEST_LONG is set. */
bool is_long_run(void);

/* What opens another context like the tested one. */
egp_context_options tested_options(void);
/* A context on the tested backend with no workspace yet, and the tested one's settings. It lasts
 * until the running case ends. */
egp_context *fresh_context(size_t memory_limit);

/* ---- Files under EIGENPORT_TEST_DATA, by a stem such as "sparse/nos1" or "pencils/bcsst07_A" ----
 */

/* null if it is not set. */
const char *data_directory(void);
/* null, or the reason to give skip_added_cases. */
const char *missing_data(void);
/* The path of STEM.mtx or STEM.mtx.gz, or null. Valid until the next call. */
const char *find_matrix(const char *stem);
egp_csr data_csr(const char *stem, egp_type type);
/* The first n values of STEM.eig, as EGP_F64. */
egp_view data_spectrum(const char *stem, int64_t n);

#endif
