/* What all subcommands share: exit statuses, options, and memory that is there or ends the run. */
#ifndef EIGENPORT_TOOLS_CLI_H
#define EIGENPORT_TOOLS_CLI_H

#include <eigenport.h>
#include <getopt.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { EXIT_NUMERICAL = 1, EXIT_BAD_INPUT = 2, EXIT_UNAVAILABLE = 3 };

int eig_command(int argc, char **argv);
int modes_command(int argc, char **argv);
int solve_command(int argc, char **argv);
int gen_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int check_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int info_command(int argc, char **argv);

/* Prints the message and ends the program, through the handlers of at_quick_exit. */
[[noreturn, gnu::format(printf, 2, 3)]]
void fail(int exit_status, const char *format, ...);
/* If set, it takes the place of all that. */
extern void (*fail_instead)(int exit_status, const char *message);
int exit_status_of(egp_status status);
/* The context's message, or the status's name where it holds none. */
const char *explain(const egp_context *ctx, egp_status status);
/* Fails unless the status is EGP_OK. */
void require(const egp_context *ctx, egp_status status);
/* Fails if anything written to standard output was lost. */
void flush_output(void);
double wall_seconds(void);

/* A symbol of libeigenport_NAME.so; null if there is no such module. */
const void *load_module(const char *name, const char *symbol);
/* How many ranks an MPI launcher has started on this command; 1 without one. */
int launched_ranks(void);
/* Runs a subcommand as one of several such ranks, or refuses to. */
int run_on_ranks(int argc, char **argv);
#define OWN_JOB_HINT "if each rank has a job of its own, set EIGENPORT_MPI=0"

/* ---- options.c ---- */

/* getopt_long that serves --help, which each table lists as 'h', and fails on a bad option. */
int next_option(int argc, char **argv, const struct option *options, const char *help);
int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most);
/* The position of text among the words of `choices`, which are separated by '|'. */
int parse_choice(const char *option, const char *text, const char *choices);
/* The word at that position. */
typedef struct choice_word {
    char text[32];
} choice_word;
choice_word choice_name(const char *choices, int index);
/* A finite number above 0. */
double parse_positive(const char *option, const char *text);
/* Fails if an option is given where it does not apply. */
void require_use(bool given, bool applies, const char *option, const char *owner);
egp_type parse_type(const char *text);
egp_reduction parse_reduction(const char *text);
/* Of one that has run. */
const char *reduction_name(egp_reduction reduction);
/* Cuts text at the separator, and returns what follows it. */
char *split_pair(const char *option, char *text, char separator, const char *form);

typedef enum precision { FROM_FILES, SINGLE, DOUBLE } precision;

/* For a problem whose files have the types a and b. */
egp_type working_type(precision wanted, egp_type a, egp_type b);

enum { MAX_TUNINGS = 32 };

typedef struct backend_choice {
    egp_context_options options;
    bool device_named;
    const char *plugin; /* its path, or null */
    int tuning_count;
    struct {
        const char *name;
        int64_t value;
    } tunings[MAX_TUNINGS];
} backend_choice;

/* What eig, solve and modes all take. */
typedef struct run_options {
    backend_choice backend;
    precision precision;
    bool profile;
} run_options;

enum {
    OPTION_BACKEND = 256,
    OPTION_DEVICE,
    OPTION_PORTABLE,
    OPTION_PLUGIN,
    OPTION_TUNE,
    OPTION_PRECISION,
    OPTION_PROFILE
};

// clang-format off
#define BACKEND_OPTIONS                                   \
    {"backend", required_argument, nullptr, OPTION_BACKEND}, \
    {"device", required_argument, nullptr, OPTION_DEVICE},   \
    {"portable", no_argument, nullptr, OPTION_PORTABLE},     \
    {"plugin", required_argument, nullptr, OPTION_PLUGIN},   \
    {"tune", required_argument, nullptr, OPTION_TUNE}

#define RUN_OPTIONS                                           \
    {"precision", required_argument, nullptr, OPTION_PRECISION}, \
    {"profile", no_argument, nullptr, OPTION_PROFILE},           \
    BACKEND_OPTIONS
// clang-format on

#define REDUCTION_HELP                                                                             \
    "  --reduction R       to tridiagonal form: auto (default), one-stage or two-stage\n"

#define BACKEND_HELP                                                                               \
    "  --backend NAME      auto (default: a GPU for large problems, else the CPU), cpu, cuda,\n"   \
    "                      hip, reference, or the path of a backend module\n"                      \
    "  --device N          which GPU, from 0\n"                                                    \
    "  --portable          no vendor BLAS and no vendor-only instructions\n"                       \
    "  --plugin FILE       replace operators by those of a plug-in, on the backend it is for\n"    \
    "  --tune NAME=VALUE   change a setting that 'eigenport info' lists; may be repeated\n"

#define RUN_HELP                                                                                   \
    "  --precision P       single or double (default: single if every file is)\n"                  \
    "  --profile           time the reading, and each stage and operator\n" BACKEND_HELP

void take_backend_option(backend_choice *choice, int option, char *argument);
void take_run_option(run_options *run, int option, char *argument);

/* ---- backend.c ---- */

/* The context for work that a GPU's start is known to repay, or not to. */
egp_context *open_backend(const backend_choice *choice, bool gpu_repaid);
/* Its two parts. */
egp_context_options chosen_options(const backend_choice *choice, bool gpu_repaid);
void apply_choice(egp_context *ctx, const backend_choice *choice);
/* null restores the built-in operators, so that a plug-in does not judge its own results. */
void use_plugin(egp_context *ctx, const char *plugin);
/* Ends a report's line with " on BACKEND (DEVICE)". */
void report_backend(const egp_context *ctx, const backend_choice *choice);

/* ---- memory.c ---- */

/* Fails at once where the machine cannot hold that much, instead of being killed later. */
void require_memory(double bytes, const char *purpose);
double matrix_bytes(egp_type type, int64_t rows, int64_t cols);
/* Filled with zeros; released by free. */
void *new_array(int64_t count, size_t size);
/* Filled with zeros; released by free(view.data). */
egp_view new_matrix(egp_type type, int64_t rows, int64_t cols);
egp_view converted_copy(egp_view a, egp_type type);
/* `a` itself if it has the type, and else a copy, for which `a` is released. */
egp_view converted(egp_view a, egp_type type);

#endif
