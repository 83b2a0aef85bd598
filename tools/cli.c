/* How a run ends, and its clock. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
