/* From the words of a command line to values. */
#include "cli.h"

#include "element.h"
#include "formats/number.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int next_option(int argc, char **argv, const struct option *options, const char *help) {
    int option = getopt_long(argc, argv, "h", options, nullptr);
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
    char *end = nullptr;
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
        choice->options.backend = strcmp(argument, "auto") == 0 ? nullptr : argument;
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

void take_run_option(run_options *run, int option, char *argument) {
    if (option == OPTION_PRECISION) {
        run->precision =
            (precision)(SINGLE + parse_choice("--precision", argument, "single|double"));
    } else if (option == OPTION_PROFILE) {
        run->profile = true;
    } else {
        take_backend_option(&run->backend, option, argument);
    }
}
