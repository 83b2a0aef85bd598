#include "formats/matrix_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NPY_FIRST_BYTE = 0x93, MOST_DEFLATE_RATIO = 1032, STREAM_BUFFER = 1 << 17 };
/* An array without elements takes no room in a file, but each of its columns or members costs. */
enum { LONGEST_EMPTY_ARRAY = 1 << 16 };
/* One thread's share of a long read, which is mostly the cost of fresh pages. */
enum { SLICE_BYTES = 1 << 22 };

bool refuse(matrix_file *file, const char *format, ...) {
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    for (char *c = cause; *c; c++) {
        if (*c < ' ' || *c > '~') {
            *c = '?'; /* a quotation from the file must not drive the terminal */
        }
    }
    char line[24] = "";
    if (file->line > 0) {
        snprintf(line, sizeof line, ":%" PRId64, file->line);
    }
    snprintf(file->message, sizeof file->message, "%.700s%s: %s", file->path, line, cause);
    return false;
}

static bool stream_is_sound(matrix_file *file) {
    int error = Z_OK;
    gzerror(file->stream, &error);
    if (error == Z_OK) {
        return true;
    }
    file->line = 0;
    return refuse(file, "%s",
                  error == Z_ERRNO       ? strerror(errno)
                  : error == Z_BUF_ERROR ? "the gzip data is cut short"
                                         : "the gzip data is damaged");
}

/* Fails without a word, and then leaves the stream where it was. */
static bool read_in_slices(matrix_file *file, char *to, int64_t bytes) {
    const off_t start = gztell(file->stream);
    bool whole = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : whole)
    for (int64_t at = 0; at < bytes; at += SLICE_BYTES) {
        int64_t length = smaller(SLICE_BYTES, bytes - at);
        whole = whole && pread(file->descriptor, to + at, (size_t)length, start + at) == length;
    }
    return whole && gzseek(file->stream, bytes, SEEK_CUR) >= 0;
}

bool read_bytes(matrix_file *file, void *to, size_t wanted, size_t *count) {
    bool sliced =
        wanted > SLICE_BYTES && gzdirect(file->stream) && read_in_slices(file, to, (int64_t)wanted);
    *count = sliced ? wanted : gzfread(to, 1, wanted, file->stream);
    return stream_is_sound(file);
}

static bool open_array(matrix_file *file, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    *file = (matrix_file){.path = path, .members = 1, .descriptor = descriptor};
    struct stat status;
    file->stream = descriptor < 0 ? nullptr : gzdopen(descriptor, "rb");
    if (!file->stream || fstat(descriptor, &status) != 0) {
        return refuse(file, "%s", strerror(errno));
    }
    gzbuffer(file->stream, STREAM_BUFFER);
    int first = gzgetc(file->stream);
    if (first < 0) {
        return stream_is_sound(file) && refuse(file, "the file is empty");
    }
    gzungetc(first, file->stream);
    file->most_bytes = S_ISREG(status.st_mode) ? (double)status.st_size : INFINITY;
    file->most_bytes *= gzdirect(file->stream) ? 1 : MOST_DEFLATE_RATIO;
    file->is_npy = first == NPY_FIRST_BYTE;
    if (!(file->is_npy ? npy_read_header(file) : mm_read_header(file))) {
        return false;
    }
    return smaller(smaller(file->rows, file->cols), file->members) > 0 ||
           larger(larger(file->rows, file->cols), file->members) <= LONGEST_EMPTY_ARRAY ||
           refuse(file, "declares an empty array with a dimension above %d", LONGEST_EMPTY_ARRAY);
}

static bool refuse_vector(matrix_file *file) {
    return !file->is_vector || refuse(file, "holds a 1-D array, not a matrix");
}

bool open_matrix_or_vector(matrix_file *file, const char *path) {
    return open_array(file, path) &&
           (!file->is_stack || refuse(file, "holds a 3-D array, and only eig takes a stack"));
}

bool open_matrix_or_stack(matrix_file *file, const char *path) {
    return open_array(file, path) && refuse_vector(file);
}

bool open_matrix_file(matrix_file *file, const char *path) {
    return open_matrix_or_vector(file, path) && refuse_vector(file);
}

bool read_dense(matrix_file *file, egp_view a) {
    return file->is_npy ? npy_read_dense(file, a) : mm_read_dense(file, a);
}

bool require_real(matrix_file *file) {
    if (!egp_is_complex(file->type)) {
        return true;
    }
    file->line = 0;
    return refuse(file, "holds complex numbers, and the sparse methods take only real ones");
}

bool read_csr(matrix_file *file, egp_csr *a) {
    *a = (egp_csr){};
    return require_real(file) && (file->is_npy ? npy_read_csr(file, a) : mm_read_csr(file, a));
}

void close_matrix_file(matrix_file *file) {
    gzclose(file->stream);
    free(file->mm.block.bytes);
    file->stream = nullptr;
    file->mm.block.bytes = nullptr;
}
