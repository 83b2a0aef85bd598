/* Turns a file into a matrix that the solver may take one triangle of. */
#include "cli.h"
#include "eig/eig.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The largest of some measure over the elements, and where it is first found. */
typedef struct peak {
    double value;
    int64_t row, col;
} peak;

typedef struct survey {
    peak size, asymmetry;
} survey;

static inline void raise_peak(peak *top, peak p) {
    if (p.value > top->value ||
        (p.value == top->value && (p.col < top->col || (p.col == top->col && p.row < top->row)))) {
        *top = p;
    }
}

static survey survey_matrix(egp_view a) {
    survey all = {0};
#pragma omp parallel for schedule(dynamic) if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t top = 0; top < a.rows; top += ROW_TILE) {
        survey tile = {0};
        int64_t end = smaller(top + ROW_TILE, a.rows);
        for (int64_t j = 0; j < end; j++) {
            for (int64_t i = larger(top, j); i < end; i++) {
                double complex lower = element(a, i, j);
                double complex upper = element(a, j, i);
                raise_peak(&tile.size, (peak){largest_part(lower), i, j});
                raise_peak(&tile.size, (peak){largest_part(upper), j, i});
                raise_peak(&tile.asymmetry, (peak){largest_part(lower - conj(upper)), i, j});
            }
        }
#pragma omp critical
        {
            raise_peak(&all.size, tile.size);
            raise_peak(&all.asymmetry, tile.asymmetry);
        }
    }
    return all;
}

typedef struct description {
    char text[160];
} description;

/* Rows and columns count as the file's format does. */
static description describe(const matrix_file *file, const char *name, egp_view a, int64_t i,
                            int64_t j) {
    double complex value = element(a, i, j);
    int digits = is_single(a.type) ? FLT_DIG + 1 : DBL_DIG + 1;
    char imaginary[40] = "";
    if (egp_is_complex(a.type)) {
        snprintf(imaginary, sizeof imaginary, "%+.*gi", digits, cimag(value));
    }
    description d;
    snprintf(d.text, sizeof d.text, "%s(%" PRId64 ", %" PRId64 ") = %.*g%s", name,
             i + !file->is_npy, j + !file->is_npy, digits, creal(value), imaginary);
    return d;
}

static void validate(const matrix_file *file, const char *name, egp_view a, egp_type type) {
    survey found = survey_matrix(a);
    const char *base = file->is_npy ? "row and column count from 0" : "row and column count from 1";
    double size = found.size.value;
    if (size == 0) {
        return;
    }
    description largest = describe(file, name, a, found.size.row, found.size.col);
    if (!isfinite(size)) {
        fail(EXIT_BAD_INPUT, "%s: %s is not finite (%s)", file->path, largest.text, base);
    }
    if (is_single(type) && !is_single(a.type) && (size > FLT_MAX || size < FLT_MIN)) {
        fail(EXIT_BAD_INPUT,
             "%s: the largest element, %s, %s single precision (%s); use --precision double",
             file->path, largest.text, size > 1 ? "overflows" : "underflows", base);
    }
    /* Dropping a triangle must change the matrix no more than the solve itself may. */
    peak worst = found.asymmetry;
    if (worst.value > size * accuracy_bound(is_single(type) ? type : a.type, a.rows)) {
        fail(EXIT_BAD_INPUT, "%s: %s is not %s: %s%s%s (%s)", file->path, name,
             egp_is_complex(a.type) ? "Hermitian" : "symmetric",
             describe(file, name, a, worst.row, worst.col).text,
             worst.row == worst.col ? " is not real" : " but ",
             worst.row == worst.col ? "" : describe(file, name, a, worst.col, worst.row).text,
             base);
    }
}

void open_square(matrix_file *file, const char *path) {
    if (!open_matrix_file(file, path)) {
        fail(EXIT_BAD_INPUT, "%s", file->message);
    }
    if (file->rows != file->cols) {
        fail(EXIT_BAD_INPUT, "%s: the matrix is %" PRId64 " x %" PRId64 ", not square", path,
             file->rows, file->cols);
    }
}

egp_view read_hermitian(matrix_file *file, const char *name, egp_type type) {
    egp_view a = new_matrix(file->type, file->rows, file->cols);
    if (!read_dense(file, a)) {
        fail(EXIT_BAD_INPUT, "%s", file->message);
    }
    close_matrix_file(file);
    validate(file, name, a, type);
    if (a.type == type) {
        return a;
    }
    egp_view converted = converted_copy(a, type);
    free(a.data);
    return converted;
}
