#include "cli.h"

#include "element.h"
#include "formats/number.h"

#include <eigenport/plugin.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <time.h>

void (*fail_instead)(int exit_status, const char *message);

void fail(int exit_status, const char *format, ...) {
    char message[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fflush(stdout);
    if (fail_instead) {
        fail_instead(exit_status, message);
    }
    fprintf(stderr, "eigenport: %s\n", message);
    quick_exit(exit_status);
}

int exit_status_of(egp_status status) {
    switch (status) {
    case EGP_OK:
        return EXIT_SUCCESS;
    case EGP_INVALID_ARGUMENT:
    case EGP_NOT_FINITE:
        return EXIT_BAD_INPUT;
    case EGP_NOT_POSITIVE_DEFINITE:
    case EGP_NO_CONVERGENCE:
    case EGP_OVERFLOW:
    case EGP_ZERO_PIVOT:
        return EXIT_NUMERICAL;
    default:
        return EXIT_UNAVAILABLE;
    }
}

const char *explain(const egp_context *ctx, egp_status status) {
    return ctx && *egp_message(ctx) ? egp_message(ctx) : egp_status_name(status);
}

void require(const egp_context *ctx, egp_status status) {
    if (status != EGP_OK) {
        fail(exit_status_of(status), "%s", explain(ctx, status));
    }
}

void flush_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail(EXIT_BAD_INPUT, "cannot write to standard output: %s", strerror(errno));
    }
}

double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int next_option(int argc, char **argv, const struct option *options, const char *help) {
    int option = getopt_long(argc, argv, "h", options, NULL);
    if (option == '?') {
        fail(EXIT_BAD_INPUT, "see '%s --help'", argv[0]);
    }
    if (option == 'h') {
        fputs(help, stdout);
        flush_output();
        quick_exit(EXIT_SUCCESS);
    }
    return option;
}

int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most) {
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most) {
        fail(EXIT_BAD_INPUT, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
             option, least, most, text);
    }
    return value;
}

int parse_choice(const char *option, const char *text, const char *choices) {
    const char *word = choices;
    for (int index = 0; *word; index++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(text) && strncasecmp(word, text, length) == 0) {
            return index;
        }
        word += length + (word[length] == '|');
    }
    fail(EXIT_BAD_INPUT, "%s takes %s, not '%s'", option, choices, text);
}

choice_word choice_name(const char *choices, int index) {
    for (; index > 0; index--) {
        choices = strchr(choices, '|') + 1;
    }
    choice_word word;
    snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(choices, "|"), choices);
    return word;
}

double parse_positive(const char *option, const char *text) {
    double value = 0;
    if (!parse_number(text, &value) || !isfinite(value) || value <= 0) {
        fail(EXIT_BAD_INPUT, "%s takes a number above 0, not '%s'", option, text);
    }
    return value;
}

void require_use(bool given, bool applies, const char *option, const char *owner) {
    if (given && !applies) {
        fail(EXIT_BAD_INPUT, "%s belongs to %s", option, owner);
    }
}

egp_type parse_type(const char *text) {
    return (egp_type)parse_choice("--type", text, "s|d|c|z");
}

egp_reduction parse_reduction(const char *text) {
    return (egp_reduction)parse_choice("--reduction", text, "auto|one-stage|two-stage");
}

const char *reduction_name(egp_reduction reduction) {
    return reduction == EGP_TWO_STAGE   ? "two-stage"
           : reduction == EGP_ONE_STAGE ? "one-stage"
                                        : "unreduced";
}

char *split_pair(const char *option, char *text, char separator, const char *form) {
    char *at = strchr(text, separator);
    if (!at) {
        fail(EXIT_BAD_INPUT, "%s takes %s, not '%s'", option, form, text);
    }
    *at = '\0';
    return at + 1;
}

precision parse_precision(const char *text) {
    return (precision)(SINGLE + parse_choice("--precision", text, "single|double"));
}

egp_type working_type(precision wanted, egp_type a, egp_type b) {
    bool single = wanted == FROM_FILES ? is_single(a) && is_single(b) : wanted == SINGLE;
    if (egp_is_complex(a) || egp_is_complex(b)) {
        return single ? EGP_C32 : EGP_C64;
    }
    return single ? EGP_F32 : EGP_F64;
}

void take_backend_option(backend_choice *choice, int option, char *argument) {
    switch (option) {
    case OPTION_BACKEND:
        choice->options.backend = strcmp(argument, "auto") == 0 ? NULL : argument;
        break;
    case OPTION_DEVICE:
        choice->options.device = (int)parse_integer("--device", argument, 0, INT_MAX);
        choice->device_named = true;
        break;
    case OPTION_PORTABLE:
        choice->options.portable_kernels = true;
        break;
    case OPTION_PLUGIN:
        if (choice->plugin) {
            fail(EXIT_BAD_INPUT, "--plugin may be given once; one file may hold several operators");
        }
        choice->plugin = argument;
        break;
    default:
        if (choice->tuning_count == MAX_TUNINGS) {
            fail(EXIT_BAD_INPUT, "--tune may be given at most %d times", MAX_TUNINGS);
        }
        const char *value = split_pair("--tune", argument, '=', "NAME=VALUE");
        choice->tunings[choice->tuning_count].name = argument;
        choice->tunings[choice->tuning_count++].value =
            parse_integer(argument, value, 0, INT64_MAX);
    }
}

egp_context_options chosen_options(const backend_choice *choice, bool gpu_repaid) {
    egp_context_options options = choice->options;
    if (!options.backend && choice->plugin) {
        const char *backend = egp_plugin_backend(choice->plugin);
        options.backend = backend ? backend : "cpu"; /* where loading it will say what is wrong */
    } else if (!options.backend && !choice->device_named && !gpu_repaid) {
        options.backend = "cpu";
    }
    return options;
}

void apply_choice(egp_context *ctx, const backend_choice *choice) {
    for (int i = 0; i < choice->tuning_count; i++) {
        require(ctx, egp_set_setting(ctx, choice->tunings[i].name, choice->tunings[i].value));
    }
    use_plugin(ctx, choice->plugin);
}

egp_context *open_backend_for(const backend_choice *choice, bool gpu_repaid) {
    egp_context_options options = chosen_options(choice, gpu_repaid);
    egp_context *ctx = NULL;
    egp_status status = egp_create(&ctx, &options);
    require(ctx, status);
    apply_choice(ctx, choice);
    return ctx;
}

void use_plugin(egp_context *ctx, const char *plugin) {
    require(ctx, plugin ? egp_load_plugin(ctx, plugin) : egp_replace_operators(ctx, NULL, NULL));
}

void report_backend(const egp_context *ctx, const backend_choice *choice) {
    fprintf(stderr, " on %s%s (%s)%s%s\n", egp_device(ctx)->backend,
            choice->options.portable_kernels ? " with portable kernels" : "",
            egp_device(ctx)->device, choice->plugin ? " with " : "",
            choice->plugin ? choice->plugin : "");
}

void require_memory(double bytes, const char *purpose) {
    struct sysinfo machine = {0};
    sysinfo(&machine);
    double held = ((double)machine.totalram + (double)machine.totalswap) * machine.mem_unit;
    if (bytes > held) {
        fail(EXIT_UNAVAILABLE, "%s needs %.3g GB of memory, and this machine has %.3g GB", purpose,
             bytes / 1e9, held / 1e9);
    }
}

double matrix_bytes(egp_type type, int64_t rows, int64_t cols) {
    return (double)rows * (double)cols * (double)egp_type_size(type);
}

/* Faulting in gigabytes 4 KB at a time takes as long as a GPU's solve. Only advice. */
static void prefer_huge_pages(char *data, size_t bytes) {
    const size_t huge_page = (size_t)2 << 20;
    if (bytes >= 2 * huge_page) {
        size_t skipped = -(uintptr_t)data % huge_page;
        madvise(data + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
}

static void *allocate(double bytes, const char *purpose) {
    require_memory(bytes, purpose);
    void *data = calloc((size_t)bytes + 1, 1);
    if (!data) {
        fail(EXIT_UNAVAILABLE, "no memory for %s", purpose);
    }
    prefer_huge_pages(data, (size_t)bytes);
    return data;
}

void *new_array(int64_t count, size_t size) {
    return allocate((double)count * (double)size, "the problem");
}

egp_view new_matrix(egp_type type, int64_t rows, int64_t cols) {
    char purpose[80];
    snprintf(purpose, sizeof purpose, "a %" PRId64 " x %" PRId64 " matrix", rows, cols);
    void *data = allocate(matrix_bytes(type, rows, cols), purpose);
    return egp_host_matrix(type, rows, cols, data, larger(rows, 1));
}

egp_view converted_copy(egp_view a, egp_type type) {
    egp_view copy = new_matrix(type, a.rows, a.cols);
#pragma omp parallel for if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            set_element(copy, i, j, element(a, i, j));
        }
    }
    return copy;
}

egp_view converted(egp_view a, egp_type type) {
    if (a.type == type) {
        return a;
    }
    egp_view copy = converted_copy(a, type);
    free(a.data);
    return copy;
}
