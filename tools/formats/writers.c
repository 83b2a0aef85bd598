#include "formats/writers.h"

#include "cli.h"
#include "formats/number.h"
#include "formats/transpose.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- .npy ---- */

const char *parse_vectors_path(const char *path) {
    if (!has_suffix(path, ".npy")) {
        fail(EXIT_BAD_INPUT, "%s: --vectors writes a .npy file, and must name one", path);
    }
    return path;
}

static void write_header(output *out, egp_type type, bool fortran_order, const char *shape) {
    /* Magic, version 1.0, and the dictionary's length, which aligns the data to 128 bytes. */
    enum { PREFIX = 10, DICTIONARY = NPY_HEADER_BYTES - PREFIX };
    static const unsigned char prefix[PREFIX] = {0x93, 'N', 'U', 'M',        'P',
                                                 'Y',  1,   0,   DICTIONARY, 0};
    char dictionary[DICTIONARY];
    int length = snprintf(
        dictionary, sizeof dictionary, "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (%s), }",
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>', egp_is_complex(type) ? 'c' : 'f',
        (int)egp_type_size(type), fortran_order ? "True" : "False", shape);
    memset(dictionary + length, ' ', (size_t)(DICTIONARY - length));
    dictionary[DICTIONARY - 1] = '\n';
    write_output(out, prefix, sizeof prefix);
    write_output(out, dictionary, sizeof dictionary);
}

static void write_elements(output *out, egp_view a) {
    write_output(out, a.data, (size_t)(a.rows * a.cols * egp_type_size(a.type)));
}

void write_npy_header(output *out, egp_view a, bool is_stack) {
    char shape[72];
    int length = is_stack ? snprintf(shape, sizeof shape, "%" PRId64 ", ", a.batch) : 0;
    snprintf(shape + length, sizeof shape - (size_t)length, "%" PRId64 ", %" PRId64, a.rows,
             a.cols);
    write_header(out, a.type, !is_stack, shape);
}

void write_npy(output *out, egp_view a) {
    write_npy_header(out, a, false);
    write_elements(out, a);
}

void write_npy_stack(output *out, egp_view a) {
    write_npy_header(out, a, true);
    int64_t run = smaller(PARALLEL_FROM / (a.rows * a.cols + 1) + 1, a.batch);
    egp_view rows = new_matrix(a.type, a.cols, a.rows * run);
    for (int64_t first = 0; first < a.batch; first += run) {
        int64_t count = smaller(run, a.batch - first);
        for (int64_t k = 0; k < count; k++) {
            transpose_into(egp_member(a, first + k),
                           egp_block(rows, 0, k * a.rows, a.cols, a.rows));
        }
        write_elements(out, egp_block(rows, 0, 0, a.cols, a.rows * count));
    }
    free(rows.data);
}

static void write_npy_vector(output *out, egp_view x) {
    char shape[24];
    snprintf(shape, sizeof shape, "%" PRId64 ",", x.rows);
    write_header(out, x.type, true, shape);
    write_elements(out, x);
}

/* ---- Matrix Market ---- */

/* Each of these returns the end of what it wrote. */
static char *put_number(char *text, double value, int digits, char separator) {
    text = format_number(text, value, digits);
    *text = separator;
    return text + 1;
}

static char *put_index(char *text, int64_t index) {
    char *end = text;
    for (int64_t rest = ++index; rest > 0; rest /= 10) {
        end++;
    }
    for (char *at = end; at > text; index /= 10) {
        *--at = (char)('0' + index % 10);
    }
    *end = ' ';
    return end + 1;
}

/* As the type holds it, so that a seed gives one matrix in every format. */
static char *put_value(char *text, egp_type type, double complex value) {
    value = is_single(type) ? (float complex)value : value;
    if (egp_is_complex(type)) {
        text = put_number(text, creal(value), DBL_DECIMAL_DIG, ' ');
    }
    return put_number(text, egp_is_complex(type) ? cimag(value) : creal(value), DBL_DECIMAL_DIG,
                      '\n');
}

/* Writes at most one line for each position from `first` to end − 1. */
typedef char *line_maker(char *text, const void *matrix, int64_t first, int64_t end);

/* The digits take longest, so threads share them. */
static void write_lines(output *out, int64_t positions, line_maker *make, const void *matrix) {
    enum { RUN = 1 << 13, LONGEST_LINE = 4 * LONGEST_NUMBER };
#pragma omp parallel if (positions > PARALLEL_FROM)
    {
        char *text = new_array(RUN, LONGEST_LINE);
#pragma omp for ordered schedule(static, 1)
        for (int64_t first = 0; first < positions; first += RUN) {
            char *end = make(text, matrix, first, smaller(first + RUN, positions));
#pragma omp ordered
            write_output(out, text, (size_t)(end - text));
        }
        free(text);
    }
}

static bool is_banded(const recipe *matrix) {
    return matrix->bandwidth < matrix->rows - 1;
}

/* Positions run down each column of the band, from the diagonal. */
static char *band_lines(char *text, const void *data, int64_t first, int64_t end) {
    const recipe *matrix = data;
    for (int64_t k = first; k < end; k++) {
        int64_t j = k / (matrix->bandwidth + 1), i = j + k % (matrix->bandwidth + 1);
        if (i < matrix->rows) {
            text = is_banded(matrix) ? put_index(put_index(text, i), j) : text;
            text = put_value(text, matrix->type, recipe_element(matrix, i, j));
        }
    }
    return text;
}

void write_matrix_market(output *out, const recipe *matrix) {
    int64_t n = matrix->rows;
    int64_t width = matrix->bandwidth;
    print_output(out, "%%%%MatrixMarket matrix %s %s\n%" PRId64 " %" PRId64,
                 is_banded(matrix) ? "coordinate" : "array",
                 egp_is_complex(matrix->type) ? "complex hermitian" : "real symmetric", n, n);
    if (is_banded(matrix)) {
        print_output(out, " %" PRId64, n * (width + 1) - width * (width + 1) / 2);
    }
    print_output(out, "\n");
    write_lines(out, n * (width + 1), band_lines, matrix);
}

typedef struct stored_part {
    egp_csr a;
    bool lower_only;
} stored_part;

static char *csr_lines(char *text, const void *data, int64_t first, int64_t end) {
    const stored_part *part = data;
    const egp_csr a = part->a;
    for (int64_t k = first, i = row_of_entry(a, first); k < end; k++) {
        while (k >= a.starts[i + 1]) {
            i++;
        }
        if (!part->lower_only || a.columns[k] <= i) {
            text = put_value(put_index(put_index(text, i), a.columns[k]), a.type, csr_value(a, k));
        }
    }
    return text;
}

void write_coordinates(output *out, egp_csr a, bool symmetric) {
    int64_t entries = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            entries += !symmetric || a.columns[k] <= i;
        }
    }
    print_output(
        out, "%%%%MatrixMarket matrix coordinate real %s\n%" PRId64 " %" PRId64 " %" PRId64 "\n",
        symmetric ? "symmetric" : "general", a.rows, a.cols, entries);
    write_lines(out, a.entries, csr_lines, &(stored_part){a, symmetric});
}

static char *array_lines(char *text, const void *data, int64_t first, int64_t end) {
    const egp_view *a = data;
    for (int64_t k = first; k < end; k++) {
        text = put_value(text, a->type, element(*a, k % a->rows, k / a->rows));
    }
    return text;
}

void write_columns(output *out, egp_view a, bool is_vector) {
    if (is_npy_output(out)) {
        (is_vector ? write_npy_vector : write_npy)(out, a);
        return;
    }
    print_output(out, "%%%%MatrixMarket matrix array real general\n%" PRId64 " %" PRId64 "\n",
                 a.rows, a.cols);
    write_lines(out, a.rows * a.cols, array_lines, &a);
}

/* ---- Standard output ---- */

void append_values(egp_view w) {
    int digits = is_single(w.type) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    for (int64_t i = 0; i < w.rows; i++) {
        char line[LONGEST_NUMBER];
        char *end = put_number(line, creal(element(w, i, 0)), digits, '\n');
        (void)fwrite(line, 1, (size_t)(end - line), stdout);
    }
}

void print_values(egp_view w) {
    append_values(w);
    flush_output();
}
