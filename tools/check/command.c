/* eigenport check: runs each case as it is added, and keeps a score for each operator. */
#include "check/case.h"
#include "cli.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "Usage: eigenport check [OP...] [OPTION...]\n\n"
    "Tests operators against plain reference loops on awkward shapes, and shows each one's first\n"
    "wrong case. OP is an operator of eigenport/operators.h, such as symv, or 'solves' for a few\n"
    "whole ones. Without OP it tests a plug-in's operators, or else all, and then the solves.\n"
    "It takes a GPU if there is one.\n\n"
    "  --max-order N       leave out cases with a matrix of more than N x N elements\n"
    "  --one-in K          run about one case in K (default: all that are named or replaced;\n"
    "                      of the rest, all small cases and a sample of the large)\n" BACKEND_HELP;

/* Large cases take nearly all of the time, most of it in the oracle. */
enum { SMALL_UP_TO = 130, LARGE_ONE_IN = 8, ROWS = WHOLE_SOLVES + 1 };

typedef struct score {
    int passed;
    int called, replaced; /* the cases in which the operator, or its replacement, took a call */
} score;

static struct {
    const char *plugin;
    egp_operator_set wanted, replaced, failed;
    int64_t max_order, one_in, large_one_in;
    bool adding_skipped, broken;
    int left_out;
    score scores[ROWS];
    char name[160]; /* of the running case */
    jmp_buf escape;
} check;

static bool has(egp_operator_set set, int row) {
    return set >> row & 1;
}

static const char *row_name(int row) {
    return row == WHOLE_SOLVES ? "solves" : egp_operator_timing(tested, row)->name;
}

/* An empty text clears the line. */
static void show_progress(const char *text) {
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r\033[K%.78s", text);
    }
}

/* ---- What check/case.h asks of a runner ---- */

void skip_added_cases(const char *reason) {
    check.adding_skipped = reason != nullptr;
}

/* The profile already tells that the operator took no call. */
void skip_this_case(const char *) {}

egp_reduction required_reduction(void) {
    return EGP_AUTOMATIC;
}

bool oracle_solve(egp_problem problem, bool vectors, egp_view a, egp_view b, egp_view w) {
    const egp_eig_options options = {.problem = problem};
    return egp_eig(reference, a, b, w, vectors ? a : egp_none(), &options, nullptr) == EGP_OK;
}

void end_failed_case(const char *, int, const char *message) {
    show_progress("");
    printf("WRONG: %s\n  %s\n\n", strchr(check.name, ' ') + 1, message);
    flush_output();
    longjmp(check.escape, 1);
}

static void run_case(case_function *function, const void *parameters) {
    show_progress(check.name);
    start_case(check.name);
    use_plugin(tested, check.plugin);
    if (setjmp(check.escape)) {
        check.failed |= judged_operators;
        check.broken = egp_synchronize(tested) != EGP_OK;
        return;
    }
    function(parameters);
    for (int row = 0; row < ROWS; row++) {
        const egp_timing *timing = egp_operator_timing(tested, row);
        if (has(judged_operators, row)) {
            check.scores[row].passed++;
            check.scores[row].called += !timing || timing->calls > 0;
            check.scores[row].replaced += timing && timing->replaced_calls > 0;
        }
    }
}

void add_case(case_function *function, const void *parameters, size_t, int64_t order,
              const char *format, ...) {
    const bool whole = has(judged_operators, WHOLE_SOLVES);
    /* A solve made of a wrong operator would tell nothing more, and might never end. */
    if (!(judged_operators & check.wanted) ||
        (whole ? check.failed : judged_operators & check.failed) || check.adding_skipped ||
        check.broken) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(check.name, sizeof check.name, format, arguments);
    va_end(arguments);
    const int64_t one_in = order > SMALL_UP_TO && !whole ? check.large_one_in : check.one_in;
    if (order > check.max_order || hash_name(check.name) % (uint64_t)one_in != 0) {
        check.left_out++;
    } else {
        run_case(function, parameters);
    }
}

/* ---- The command ---- */

static egp_operator_set find_row(const char *name) {
    for (int row = 0; row < ROWS; row++) {
        if (strcmp(name, row_name(row)) != 0) {
            continue;
        }
        if (check.plugin && row != WHOLE_SOLVES && !has(check.replaced, row)) {
            fail(EXIT_BAD_INPUT, "%s does not replace %s", check.plugin, name);
        }
        return UINT64_C(1) << row;
    }
#define LISTED(name) " " #name
    fail(EXIT_BAD_INPUT, "'%s' is not one of:%s solves", name, EGP_OPERATORS(LISTED));
}

/* Returns whether it passed. */
static bool print_score(int row) {
    const score s = check.scores[row];
    printf("%-19s", row_name(row));
    if (has(check.failed, row)) {
        printf("WRONG after %d right cases\n", s.passed);
        return false;
    }
    if (has(check.replaced, row)) {
        printf("%s %4d cases, of which the plug-in took %d\n", s.replaced ? "ok" : "NOT TESTED in",
               s.passed, s.replaced);
        return s.replaced > 0;
    }
    if (s.called > 0) {
        printf("ok %4d cases\n", s.passed);
    } else {
        puts(s.passed ? "-  the backend composes it from other operators" : "-  not run");
    }
    return true;
}

static backend_choice parse_options(int argc, char **argv) {
    static const struct option options[] = {{"max-order", required_argument, nullptr, 'n'},
                                            {"one-in", required_argument, nullptr, 'k'},
                                            {"help", no_argument, nullptr, 'h'},
                                            BACKEND_OPTIONS,
                                            {}};
    backend_choice backend = {};
    check.max_order = INT64_MAX;
    check.one_in = 1;
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        if (option == 'n') {
            check.max_order = parse_integer("--max-order", optarg, 1, INT32_MAX);
        } else if (option == 'k') {
            check.one_in = check.large_one_in = parse_integer("--one-in", optarg, 1, INT32_MAX);
        } else {
            take_backend_option(&backend, option, optarg);
        }
    }
    if (!check.large_one_in) {
        check.large_one_in = optind == argc && !backend.plugin ? LARGE_ONE_IN : 1;
    }
    return backend;
}

int check_command(int argc, char **argv) {
    const backend_choice backend = parse_options(argc, argv);
    require(nullptr, open_contexts(open_backend(&backend, true)));
    check.plugin = backend.plugin;
    check.replaced = egp_replaced_operators(tested);
    for (int i = optind; i < argc; i++) {
        check.wanted |= find_row(argv[i]);
    }
    if (!check.wanted) {
        check.wanted = (check.plugin ? check.replaced : UINT64_MAX) | UINT64_C(1) << WHOLE_SOLVES;
    }
    fprintf(stderr, "eigenport %s", egp_version());
    report_backend(tested, &backend);

    const double start = wall_seconds();
    add_check_cases();
    show_progress("");
    bool passed = true;
    for (int row = 0; row < ROWS; row++) {
        if (has(check.wanted, row)) {
            passed &= print_score(row);
        }
    }
    if (check.broken) {
        printf("The rest could not run: %s\n", egp_message(tested));
    }
    printf("%s in %.1f s", passed ? "Passed" : "FAILED", wall_seconds() - start);
    printf(check.left_out ? "; --max-order and --one-in left out %d cases\n" : "\n",
           check.left_out);
    close_contexts();
    return passed ? EXIT_SUCCESS : EXIT_NUMERICAL;
}
