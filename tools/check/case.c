/* The shared contexts, and the resources of the running case. A failing case jumps out, so it
 * cannot free anything itself. */
#include "check/case.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

thread_local egp_context *tested, *cpu, *reference;
egp_operator_set judged_operators;

enum { MOST_RESOURCES = 4096 };

static thread_local saved_settings default_settings;
static thread_local const char *running;
static thread_local char notes[1024];

/* What has a function to release it, or else a matrix of the context `owner`. */
static thread_local struct resource {
    void (*release)(void *);
    void *owner;
    egp_view matrix;
} resources[MOST_RESOURCES];
static thread_local int resource_count;

void note_for_failure(const char *format, ...) {
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t length = strlen(notes);
    snprintf(notes + length, sizeof notes - length, "\n  %s", line);
}

void fail_case(const char *file, int line, const char *format, ...) {
    char message[2 * sizeof notes];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof notes, format, arguments);
    va_end(arguments);
    memcpy(message + strlen(message), notes, sizeof notes);
    end_failed_case(file, line, message);
}

static void hold(struct resource resource) {
    EXPECT(resource_count < MOST_RESOURCES, "the case holds too many matrices");
    resources[resource_count++] = resource;
}

void release_after_case(void (*release)(void *), void *resource) {
    hold((struct resource){.release = release, .owner = resource});
}

void expect_status(egp_status status, egp_context *const *ctx, egp_status wanted, const char *words,
                   const char *call, const char *file, int line) {
    const char *message = egp_message(*ctx);
    if (status != wanted) {
        fail_case(file, line, "%s gave \"%s\", not \"%s\": %s", call, egp_status_name(status),
                  egp_status_name(wanted), message);
    }
    if (status == EGP_OK ? *message != '\0' : !strstr(message, words)) {
        fail_case(file, line, "%s left the message \"%s\", not one with \"%s\"", call, message,
                  words);
    }
}

bool tested_on_device(void) {
    return egp_device(tested)->memory == EGP_DEVICE;
}

static struct sigaction earlier_actions[NSIG];

static void name_fatal_case(int number) {
    static const char prefix[] = "\nStopped in the case: ";
    if (running && write(STDERR_FILENO, prefix, sizeof prefix - 1) > 0 &&
        write(STDERR_FILENO, running, strlen(running)) > 0) {
        (void)!write(STDERR_FILENO, "\n", 1);
    }
    sigaction(number, &earlier_actions[number], nullptr);
    if (number != SIGSEGV) { /* which recurs by itself, with its address intact */
        raise(number);
    }
}

static void prepare_process(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGINT, SIGTERM};
    for (int i = 0; i < COUNT(fatal); i++) {
        sigaction(fatal[i], &(struct sigaction){.sa_handler = name_fatal_case},
                  &earlier_actions[fatal[i]]);
    }
    /* Keeps freed memory, since faulting it in again would take longer than most cases do. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
}

egp_status open_contexts(egp_context *ctx) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    tested = ctx;
    default_settings = settings_of(tested);
    const bool opened =
        egp_create(&cpu, &(egp_context_options){.backend = "cpu"}) == EGP_OK &&
        egp_create(&reference, &(egp_context_options){.backend = "reference"}) == EGP_OK;
    return opened ? EGP_OK : EGP_NO_MEMORY;
}

void close_contexts(void) {
    start_case(nullptr);
    egp_destroy(tested);
    egp_destroy(cpu);
    egp_destroy(reference);
}

void start_case(const char *name) {
    running = name;
    notes[0] = '\0';
    seed_random(name ? hash_name(name) : 0);
    egp_set_stream(tested, nullptr);
    egp_replace_operators(tested, nullptr, nullptr);
    egp_reset_profile(tested, false);
    restore_settings(tested, &default_settings);
    while (resource_count > 0) {
        const struct resource last = resources[--resource_count];
        if (last.release) {
            last.release(last.owner);
        } else {
            egp_free(last.owner, last.matrix);
        }
    }
}

saved_settings settings_of(egp_context *ctx) {
    saved_settings now = {};
    for (int i = 0; i < COUNT(now.values) && egp_setting_name(i); i++) {
        egp_get_setting(ctx, egp_setting_name(i), &now.values[i]);
    }
    return now;
}

void restore_settings(egp_context *ctx, const saved_settings *saved) {
    for (int i = 0; i < COUNT(saved->values) && egp_setting_name(i); i++) {
        egp_set_setting(ctx, egp_setting_name(i), saved->values[i]);
    }
}

void apply_settings(egp_context *ctx, const char *settings) {
    char name[64];
    int length = 0;
    while (sscanf(settings, " %63[^=]=%n", name, &length) == 1) {
        char *end = nullptr;
        EXPECT_OK(ctx, egp_set_setting(ctx, name, strtoll(settings + length, &end, 10)));
        settings = end;
    }
}

egp_view case_matrix(egp_context *ctx, egp_type type, int64_t rows, int64_t cols) {
    egp_view a;
    EXPECT_OK(ctx, egp_allocate(ctx, type, rows, cols, &a));
    hold((struct resource){.owner = ctx, .matrix = a});
    return a;
}

egp_view copy_to(egp_context *ctx, egp_view a) {
    if (a.batch == 0) {
        return a;
    }
    const egp_view copy = case_matrix(ctx, a.type, a.rows, a.cols);
    EXPECT_OK(tested, egp_transfer(tested, a, copy));
    return copy;
}

void add_check_cases(void) {
    add_blas_cases();
    add_step_cases();
    add_band_cases();
    add_merge_cases();
    add_batch_operator_cases();
    add_vector_cases();
    add_sparse_format_cases();
    add_sparse_step_cases();
    add_whole_solve_cases();
}
