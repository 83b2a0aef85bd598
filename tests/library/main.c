/* eigenport-tests [PATTERN...]
 *
 * Runs the cases whose names, or leading words, match a shell pattern; all, if there is none.
 * The first word is the suite: operators, formats, whole, solves, hard, files, large, sparse,
 * sparse-hard, sparse-properties, batches, modes, factor, singular, properties or api.
 *
 *   EIGENPORT_TEST_BACKEND    a backend's name, or a module's path; the default is cpu
 *   EIGENPORT_TEST_PORTABLE   1 selects the portable kernels
 *   EIGENPORT_TEST_VECTOR_BITS, EIGENPORT_TEST_BLAS   set vector_bits, and blas_products to 1
 *   EIGENPORT_TEST_DATA       the directory of reference matrices
 *   EIGENPORT_TEST_MAX_ORDER  skips cases with a matrix of more than this squared elements
 *   EIGENPORT_TEST_ONE_IN     runs a fixed sample of about one case in this many
 *   EIGENPORT_TEST_PARTS      deals the cases out among this many processes, of which this is
 *   EIGENPORT_TEST_PART       the one with this number, from 1
 *   EIGENPORT_TEST_LONG       adds the large cases that take minutes in all
 *   EIGENPORT_TEST_SLOW       names the cases that take more than this many milliseconds
 *
 * test_properties.c names a few more. The exit status is 77 if the backend has no device, or if
 * every case was skipped. */
#include "harness.h"
#include "lapack_oracle.h"

#include <fnmatch.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct algorithm {
    const char *suffix, *settings;
    egp_reduction reduction;
    bool in_panels; /* without the on-chip tridiagonalization */
    bool unreduced; /* by small_eig */
} algorithm;

#define TWO_STAGES_FROM(n)                                                                         \
    "in_place_from=0 small_eig_up_to=0 two_stage_values_from=" #n " two_stage_vectors_from=" #n

/* Every whole solve runs under each of these. */
static const algorithm algorithms[] = {
    {" one-stage", TWO_STAGES_FROM(0), EGP_ONE_STAGE, false, false},
    {" in-panels", TWO_STAGES_FROM(0) " most_resident_blocks=1", EGP_ONE_STAGE, true, false},
    {" two-stage", TWO_STAGES_FROM(1) " band_look_ahead_from=64", EGP_TWO_STAGE, false, false},
    {" unreduced", "", EGP_AUTOMATIC, false, true},
};
static const algorithm any_algorithm = {"", "", EGP_AUTOMATIC, false, false};
static const algorithm two_stages_by_default = {"", "", EGP_TWO_STAGE, false, false};

enum { FITS_ONE_BLOCK = 100 }; /* so that limiting the blocks is not enough */
enum { MOST_CASES = 1 << 15, NAME_SIZE = 160, PARAMETER_SIZE = 192, EXIT_SKIPPED = 77 };

typedef struct test_case {
    alignas(max_align_t) char parameters[PARAMETER_SIZE];
    char name[NAME_SIZE];
    case_function *function;
    const algorithm *algorithm;
    int64_t order;
} test_case;

static test_case cases[MOST_CASES];
static int case_count;

static char **patterns;
static const algorithm *current = &any_algorithm;
static const char *skip_reason;

static struct {
    const char *reason;
    int count;
} skipped[16];

int64_t environment_number(const char *name, int64_t unset) {
    const char *text = getenv(name);
    const int64_t value = text ? strtoll(text, nullptr, 10) : 0;
    return value > 0 ? value : unset;
}

/* ---- Collecting ---- */

egp_reduction required_reduction(void) {
    return current->reduction;
}

bool is_long_run(void) {
    return getenv("EIGENPORT_TEST_LONG") != nullptr;
}

void skip_added_cases(const char *reason) {
    skip_reason = reason;
}

void skip_this_case(const char *reason) {
    int i = 0;
    while (i + 1 < COUNT(skipped) && skipped[i].reason && strcmp(skipped[i].reason, reason) != 0) {
        i++;
    }
    skipped[i].reason = reason;
    skipped[i].count++;
}

static bool is_selected(const char *name) {
    for (char **pattern = patterns; *pattern; pattern++) {
        char leading[NAME_SIZE + 2];
        snprintf(leading, sizeof leading, "%s *", *pattern);
        if (fnmatch(*pattern, name, 0) == 0 || fnmatch(leading, name, 0) == 0) {
            return true;
        }
    }
    return !*patterns;
}

/* Each kind of device draws its own sample, so that together they cover more. */
static bool is_sampled(const char *name) {
    const uint64_t draw = hash_name(name) ^ hash_name(egp_device(tested)->device);
    return draw % (uint64_t)environment_number("EIGENPORT_TEST_ONE_IN", 1) == 0;
}

static bool is_dealt_here(void) {
    static int64_t dealt;
    return dealt++ % environment_number("EIGENPORT_TEST_PARTS", 1) + 1 ==
           environment_number("EIGENPORT_TEST_PART", 1);
}

void add_case(case_function *function, const void *parameters, size_t size, int64_t order,
              const char *format, ...) {
    if (case_count == MOST_CASES || size > PARAMETER_SIZE) {
        fprintf(stderr, "no room for the case \"%s\"\n", format);
        exit(EXIT_FAILURE);
    }
    test_case *added = &cases[case_count];
    *added = (test_case){.function = function, .algorithm = current, .order = order};
    memcpy(added->parameters, parameters, size);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added->name, NAME_SIZE, format, arguments);
    va_end(arguments);
    const size_t length = strlen(added->name);
    snprintf(added->name + length, NAME_SIZE - length, "%s", current->suffix);

    int64_t small = 0;
    egp_get_setting(tested, "small_eig_up_to", &small);
    if (current->unreduced && order > small) {
        return; /* it would repeat another algorithm's case */
    }
    if (!is_selected(added->name) || !is_dealt_here()) {
        return;
    }
    if (skip_reason) {
        skip_this_case(skip_reason);
    } else if (current->in_panels && (!egp_builtin_operators(tested)->tridiagonalize ||
                                      (!tested_on_device() && order > FITS_ONE_BLOCK))) {
        skip_this_case("in-panels is the same as one-stage on this backend");
    } else if (order > environment_number("EIGENPORT_TEST_MAX_ORDER", INT64_MAX)) {
        skip_this_case("above EIGENPORT_TEST_MAX_ORDER");
    } else if (order > 0 && !is_sampled(added->name)) {
        skip_this_case("not in the sample of EIGENPORT_TEST_ONE_IN");
    } else {
        case_count++;
    }
}

static void collect_cases(void) {
    add_check_cases();
    for (int i = 0; i < COUNT(algorithms); i++) {
        current = &algorithms[i];
        add_solve_cases();
        add_hard_input_cases();
        add_matrix_file_cases();
    }
    current = &two_stages_by_default;
    add_large_cases();
    current = &any_algorithm;
    add_batch_cases();
    add_sparse_solve_cases();
    add_sparse_hard_input_cases();
    add_sparse_preconditioner_cases();
    add_sparse_property_cases();
    add_modes_cases();
    add_modes_pencil_cases();
    add_modes_property_cases();
    add_factor_cases();
    add_singular_cases();
    add_property_cases();
    add_argument_cases();
    add_context_cases();
    add_replacement_cases();
}

/* ---- Running ---- */

void end_failed_case(const char *file, int line, const char *message) {
    leave_failed_seed(message);
    ck_abort_msg("%s:%d: %s", file, line, message);
}

bool oracle_solve(egp_problem problem, bool vectors, egp_view a, egp_view b, egp_view w) {
    return lapack_solve(problem, vectors, a, b, w);
}

static egp_status decline(egp_context *, egp_view, egp_view) {
    return EGP_DECLINED;
}

static void use_algorithm(const test_case *c) {
    current = c->algorithm;
    apply_settings(tested, current->settings);
    if (current->in_panels && c->order <= FITS_ONE_BLOCK) {
        EXPECT_OK(tested, egp_replace_operators(tested, &(egp_operators){.tridiagonalize = decline},
                                                nullptr));
    }
}

START_TEST(run) {
    const test_case *running = &cases[_i];
    start_case(running->name);
    use_algorithm(running);
    const double start = omp_get_wtime();
    running->function(running->parameters);
    const double milliseconds = 1000 * (omp_get_wtime() - start);
    if (milliseconds > (double)environment_number("EIGENPORT_TEST_SLOW", INT64_MAX)) {
        printf("%6.0f ms  %s\n", milliseconds, running->name);
    }
}
END_TEST

/* Returns how many failed. */
static int run_cases(const char *program) {
    Suite *suite = suite_create(egp_device(tested)->backend);
    for (int i = 0; i < case_count; i++) {
        TCase *one = tcase_create(cases[i].name);
        tcase_add_loop_test(one, run, i, i + 1);
        suite_add_tcase(suite, one);
    }
    SRunner *runner = srunner_create(suite);
    /* Neither a GPU context nor an OpenMP team survives a fork. */
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    start_case(nullptr);

    const int failed = srunner_ntests_failed(runner);
    if (failed > 0) {
        TestResult **failures = srunner_failures(runner);
        printf("To run one alone: %s '%s'\n", program, tr_tcname(failures[0]));
        free(failures);
    }
    srunner_free(runner);
    return failed;
}

egp_status open_tested(egp_context **ctx) {
    const egp_context_options options = tested_options();
    const egp_status status = egp_create(ctx, &options);
    if (status != EGP_OK) {
        return status;
    }
    const char *bits = getenv("EIGENPORT_TEST_VECTOR_BITS");
    if (bits) {
        egp_set_setting(*ctx, "vector_bits", strtoll(bits, nullptr, 10));
    }
    if (getenv("EIGENPORT_TEST_BLAS")) {
        egp_set_setting(*ctx, "blas_products", 1);
    }
    return open_contexts(*ctx);
}

int main(int, char **argv) {
    patterns = argv + 1;
    setvbuf(stdout, nullptr, _IOLBF, 0);
    egp_context *ctx = nullptr;
    const egp_status status = open_tested(&ctx);
    if (status != EGP_OK) {
        printf("%s: %s\n", egp_status_name(status), egp_message(ctx));
        egp_destroy(ctx);
        /* A module named by its path was just built, so it has to load. */
        const bool absent = status == EGP_NO_BACKEND && !strchr(tested_options().backend, '/');
        return absent ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    printf("%s; %s\n", egp_device(tested)->device, egp_device(tested)->libraries);

    collect_cases();
    const int failed = run_cases(argv[0]);
    for (int i = 0; i < COUNT(skipped) && skipped[i].reason; i++) {
        printf("Skipped %d: %s\n", skipped[i].count, skipped[i].reason);
    }
    close_contexts();
    if (case_count == 0) {
        return skipped[0].reason ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    return failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
