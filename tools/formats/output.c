#include "formats/output.h"

#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define OPEN_FILES "/proc/self/fd"

struct output {
    const char *path;
    char target[PATH_MAX + NAME_MAX + 1]; /* with links resolved, so that they survive the rename */
    char temporary[2 * PATH_MAX];
    int descriptor; /* keeps a file without a name alive, once the stream is closed */
    gzFile stream;
    bool named, discarded;
};

static output outputs[3];
static atomic_int output_count;

/* ---- Interrupts ---- */

static sigset_t interrupts;
/* Taken to change names, and for good by the handler, which may run on any thread. */
static atomic_flag names_busy = ATOMIC_FLAG_INIT;

static void hold_names(void) {
    pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
    while (atomic_flag_test_and_set(&names_busy)) {
    }
}

static void release_names(void) {
    atomic_flag_clear(&names_busy);
    pthread_sigmask(SIG_UNBLOCK, &interrupts, nullptr);
}

static void remove_temporaries(void) {
    for (int i = 0; i < output_count; i++) {
        unlink(outputs[i].temporary);
    }
}

static void on_interrupt(int number) {
    hold_names();
    remove_temporaries();
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_temporaries(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};
    for (int i = 0; i < COUNT_OF(fatal); i++) {
        sigaddset(&interrupts, fatal[i]);
    }
    for (int i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction old;
        sigaction(fatal[i], nullptr, &old);
        if (old.sa_handler != SIG_IGN) { /* as nohup asked */
            sigaction(fatal[i],
                      &(struct sigaction){.sa_handler = on_interrupt, .sa_mask = interrupts},
                      nullptr);
        }
    }
    signal(SIGXFSZ, SIG_IGN); /* the write then fails with a cause */
    at_quick_exit(remove_temporaries);
    atexit(remove_temporaries); /* OpenMP exits if it cannot start a thread */
}

/* ---- Beginning ---- */

static void require_written(const output *out, bool succeeded) {
    if (!succeeded) {
        fail(EXIT_BAD_INPUT, "cannot write %s: %s", out->path, strerror(errno));
    }
}

bool has_suffix(const char *path, const char *suffix) {
    return strlen(path) >= strlen(suffix) &&
           strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

static void resolve_target(output *out) {
    if (realpath(out->path, out->target)) {
        return;
    }
    char parent[PATH_MAX];
    char resolved[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", out->path);
    require_written(out, errno == ENOENT && realpath(dirname(parent), resolved));
    const char *slash = strrchr(out->path, '/');
    snprintf(out->target, sizeof out->target, "%s/%.*s", resolved, NAME_MAX,
             slash ? slash + 1 : out->path);
}

/* The standard streams may be closed, and what is printed must not end up in an output. */
static int spare_descriptor(int descriptor) {
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* A file without a name vanishes even if the program is killed. Not every file system has them. */
static void create_temporary(output *out) {
    uint64_t unique = 0;
    require_written(out, getrandom(&unique, sizeof unique, 0) > 0);
    char directory[sizeof out->target];
    memcpy(directory, out->target, sizeof directory);
    strrchr(directory, '/')[1] = '\0';
    snprintf(out->temporary, sizeof out->temporary, "%s.eigenport-%016" PRIx64, directory, unique);

    hold_names();
    int file = access(OPEN_FILES, X_OK) ? -1 : open(directory, O_WRONLY | O_TMPFILE, DEFFILEMODE);
    out->named = file < 0;
    if (out->named) {
        file = open(out->temporary, O_WRONLY | O_CREAT | O_EXCL, DEFFILEMODE);
    }
    require_written(out, file >= 0);
    output_count++;
    release_names();
    out->descriptor = spare_descriptor(file);
    close(file);
}

output *begin_output(const char *path) {
    output *out = &outputs[output_count];
    out->path = path;
    resolve_target(out);
    struct stat old;
    const bool replaces = stat(out->target, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode)) {
        fail(EXIT_BAD_INPUT, "cannot write %s: it is not a regular file", path);
    }
    require_written(out, !replaces || access(out->target, W_OK) == 0);
    for (int i = 0; i < output_count; i++) {
        if (strcmp(out->target, outputs[i].target) == 0) {
            fail(EXIT_BAD_INPUT, "%s and %s are the same file", outputs[i].path, path);
        }
    }
    if (output_count == 0) {
        guard_temporaries();
    }
    create_temporary(out);
    require_written(out, !replaces || fchmod(out->descriptor, old.st_mode & ACCESSPERMS) == 0);
    /* Digits hardly compress better at a slower level. T writes plain bytes. */
    out->stream =
        gzdopen(spare_descriptor(out->descriptor), has_suffix(path, ".gz") ? "wb1" : "wbT");
    require_written(out, out->stream);
    return out;
}

output *begin_matrix_output(const char *path) {
    if (!has_suffix(path, ".npy") && !has_suffix(path, ".mtx") && !has_suffix(path, ".mtx.gz")) {
        fail(EXIT_BAD_INPUT, "%s: the name must end in .npy, .mtx or .mtx.gz", path);
    }
    return begin_output(path);
}

bool is_npy_output(const output *out) {
    return has_suffix(out->path, ".npy");
}

void protect_input(const char *path) {
    char resolved[PATH_MAX];
    for (int i = 0; i < output_count; i++) {
        if (realpath(path, resolved) && strcmp(resolved, outputs[i].target) == 0) {
            fail(EXIT_BAD_INPUT, "the output %s would replace an input", outputs[i].path);
        }
    }
}

/* ---- Writing and finishing ---- */

void write_output(output *out, const void *data, size_t bytes) {
    require_written(out, gzfwrite(data, 1, bytes, out->stream) == bytes);
}

void print_output(output *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = gzvprintf(out->stream, format, arguments);
    va_end(arguments);
    require_written(out, written > 0);
}

void discard_output(output *out) {
    out->discarded = true;
}

static void name_temporary(output *out) {
    char link[32];
    snprintf(link, sizeof link, OPEN_FILES "/%d", out->descriptor);
    require_written(out, out->named || linkat(AT_FDCWD, link, AT_FDCWD, out->temporary,
                                              AT_SYMLINK_FOLLOW) == 0);
    out->named = true;
}

const char *temporary_path(output *out) {
    hold_names();
    name_temporary(out);
    release_names();
    return out->temporary;
}

/* All that needs room comes before the first old file is replaced. */
void commit_outputs(void) {
    for (int i = 0; i < output_count; i++) {
        require_written(&outputs[i], gzclose(outputs[i].stream) == Z_OK);
    }
    hold_names();
    for (int i = 0; i < output_count; i++) {
        name_temporary(&outputs[i]);
        close(outputs[i].descriptor);
    }
    for (int i = 0; i < output_count; i++) {
        const output *out = &outputs[i];
        int status = out->discarded ? unlink(out->temporary) : rename(out->temporary, out->target);
        require_written(out, status == 0);
    }
    output_count = 0;
    release_names();
}
