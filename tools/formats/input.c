#include "formats/input.h"

#include "cli.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void require_read(const matrix_file *file, bool succeeded) {
    if (!succeeded) {
        fail(EXIT_BAD_INPUT, "%s", file->message);
    }
}

static void require_square(const matrix_file *file) {
    if (file->rows != file->cols) {
        fail(EXIT_BAD_INPUT, "%s: the matrix is %" PRId64 " x %" PRId64 ", not square%s",
             file->path, file->rows, file->cols,
             file->is_stack ? "; a stack has the shape (count, n, n)" : "");
    }
}

void open_square(matrix_file *file, const char *path) {
    require_read(file, open_matrix_file(file, path));
    require_square(file);
}

void open_squares(matrix_file *file, const char *path) {
    require_read(file, open_matrix_or_stack(file, path));
    require_square(file);
}

egp_view read_matrix(matrix_file *file) {
    egp_view a = new_matrix(file->type, file->rows, file->cols);
    require_read(file, read_dense(file, a));
    close_matrix_file(file);
    return a;
}

description describe(const matrix_file *file, const char *name, matrix_entry entry) {
    int digits = is_single(file->type) ? FLT_DIG + 1 : DBL_DIG + 1;
    char imaginary[40] = "";
    if (egp_is_complex(file->type)) {
        snprintf(imaginary, sizeof imaginary, "%+.*gi", digits, cimag(entry.value));
    }
    description d;
    snprintf(d.text, sizeof d.text, "%s(%" PRId64 ", %" PRId64 ") = %.*g%s", name,
             entry.row + !file->is_npy, entry.col + !file->is_npy, digits, creal(entry.value),
             imaginary);
    return d;
}

const char *index_base(const matrix_file *file) {
    return file->is_npy ? "row and column count from 0" : "row and column count from 1";
}

complaint complain(const char *format, ...) {
    complaint made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

void require_no_complaint(complaint found) {
    if (found.text[0]) {
        fail(EXIT_BAD_INPUT, "%s", found.text);
    }
}

bool is_in_range(const matrix_file *file, double size, egp_type type) {
    bool narrowed = is_single(type) && !is_single(file->type);
    return narrowed ? size == 0 || (size >= FLT_MIN && size <= FLT_MAX) : isfinite(size);
}

complaint check_range(const matrix_file *file, const char *name, matrix_entry largest,
                      egp_type type) {
    double size = largest_part(largest.value);
    if (is_in_range(file, size, type)) {
        return (complaint){""};
    }
    description it = describe(file, name, largest);
    if (!isfinite(size)) {
        return complain("%.700s: %s is not finite (%s)", file->path, it.text, index_base(file));
    }
    return complain(
        "%.700s: the largest element, %s, %s single precision (%s); use --precision double",
        file->path, it.text, size > 1 ? "overflows" : "underflows", index_base(file));
}
