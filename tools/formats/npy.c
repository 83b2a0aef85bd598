/* Reads NumPy's .npy format, versions 1 to 3 (numpy.lib.format). */
#include "cli.h"
#include "formats/matrix_file.h"
#include "formats/transpose.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 16, BUFFER_BYTES = 1 << 20 };

static bool read_exactly(matrix_file *file, void *to, size_t wanted, const char *part) {
    size_t count = 0;
    return read_bytes(file, to, wanted, &count) &&
           (count == wanted || refuse(file, "the file ends inside its %s", part));
}

/* ---- The header: a Python dictionary of descr, fortran_order and shape ---- */

/* The text of the key's value and all that follows; empty if there is no such key. */
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) {
        return "";
    }
    at += strcspn(at, ":");
    return at + strspn(at, ": \t\r\n");
}

static bool parse_descr(matrix_file *file, const char *text) {
    static const char known[] = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 ";
    npy_state *npy = &file->npy;
    if (*text != '\'' && *text != '"') {
        return refuse(file,
                      "the array's type is missing or has fields; it must hold plain numbers");
    }
    const char *name = text + 1;
    char foreign = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
    npy->swapped = *name == foreign;
    name += *name && strchr("<>|=", *name);
    size_t length = strcspn(name, "'\"");
    for (const char *type = known; *type; type += strcspn(type, " ") + 1) {
        if (strcspn(type, " ") == length && strncmp(type, name, length) == 0) {
            npy->kind = *type;
            npy->size = (int)strtol(type + 1, nullptr, 10);
            file->type = npy->kind == 'c'                    ? (npy->size == 8 ? EGP_C32 : EGP_C64)
                         : npy->kind == 'f' && npy->size < 8 ? EGP_F32
                                                             : EGP_F64;
            return true;
        }
    }
    return refuse(file,
                  "the array's type is '%.*s', not bool, an integer, float16 to float64, complex64 "
                  "or complex128",
                  (int)smaller((int64_t)length, 40), name);
}

static bool parse_shape(matrix_file *file, const char *text) {
    int64_t sizes[3] = {0, 1, 1};
    int rank = 0;
    bool opened = *text == '(';
    for (text += opened; *(text += strspn(text, " ")) >= '0' && *text <= '9'; rank++) {
        char *end = nullptr;
        sizes[rank % 3] = strtoll(text, &end, 10);
        text = end + strspn(end, "L "); /* Python 2 marked long integers */
        text += *text == ',';
    }
    if (!opened || *text != ')') {
        return refuse(file, "the .npy header has no valid shape");
    }
    file->is_vector = rank == 1;
    file->is_stack = rank == 3;
    if (rank < 1 || rank > 3) {
        return refuse(file, "holds a %d-D array, not a matrix%s", rank,
                      rank > 3 ? "; reshape a stack to (count, n, n)" : "");
    }
    file->npy.fortran_order |= file->is_vector; /* the same bytes, in one line */
    file->members = file->is_stack ? sizes[0] : 1;
    file->rows = sizes[file->is_stack];
    file->cols = sizes[file->is_stack + 1];
    double bytes = (double)sizes[0] * (double)sizes[1] * (double)sizes[2] * file->npy.size;
    if (larger(larger(sizes[0], sizes[1]), sizes[2]) > INT32_MAX ||
        bytes > file->most_bytes - (double)gztell(file->stream)) {
        char third[24] = "";
        if (file->is_stack) {
            snprintf(third, sizeof third, " x %" PRId64, sizes[2]);
        }
        return refuse(file,
                      "declares %" PRId64 " x %" PRId64 "%s elements, more than the file holds",
                      sizes[0], sizes[1], third);
    }
    return true;
}

bool npy_read_header(matrix_file *file) {
    unsigned char start[8] = {};
    if (!read_exactly(file, start, sizeof start, "header")) {
        return false;
    }
    if (memcmp(start + 1, "NUMPY", 5) != 0) {
        return refuse(file, "neither a .npy file nor Matrix Market");
    }
    if (start[6] < 1 || start[6] > 3) {
        return refuse(file, "is .npy version %d, and only 1 to 3 are known", start[6]);
    }
    unsigned char field[4] = {};
    if (!read_exactly(file, field, start[6] == 1 ? 2 : 4, "header")) {
        return false;
    }
    if (field[2] || field[3]) {
        return refuse(file, "the .npy header is longer than 64 KiB");
    }
    char header[LONGEST_HEADER] = {};
    if (!read_exactly(file, header, field[0] + 256U * field[1], "header")) {
        return false;
    }
    const char *order = find_value(header, "fortran_order");
    file->npy.fortran_order = strncmp(order, "True", 4) == 0;
    if (!file->npy.fortran_order && strncmp(order, "False", 5) != 0) {
        return refuse(file, "the .npy header has no valid fortran_order");
    }
    return parse_descr(file, find_value(header, "descr")) &&
           parse_shape(file, find_value(header, "shape"));
}

/* ---- The data ---- */

static double decode_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, -24)
                                       : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static double decode_integer(const void *data, int64_t at, bool is_signed, int size) {
    switch (size) {
    case 1:
        return is_signed ? (double)((const int8_t *)data)[at] : ((const uint8_t *)data)[at];
    case 2:
        return is_signed ? (double)((const int16_t *)data)[at] : ((const uint16_t *)data)[at];
    case 4:
        return is_signed ? (double)((const int32_t *)data)[at] : ((const uint32_t *)data)[at];
    default:
        return is_signed ? (double)((const int64_t *)data)[at]
                         : (double)((const uint64_t *)data)[at];
    }
}

/* Element (i, j) of a view whose data is still in the file's type. */
static inline double complex decode(npy_state npy, egp_view raw, int64_t i, int64_t j) {
    if (npy.kind != 'f' && npy.kind != 'c') {
        return decode_integer(raw.data, i + j * raw.ld, npy.kind == 'i', npy.size);
    }
    return npy.size == 2 ? decode_half(((const uint16_t *)raw.data)[i + j * raw.ld])
                         : element(raw, i, j);
}

static void order_bytes(npy_state npy, egp_view raw) {
    size_t size = (size_t)(npy.kind == 'c' ? npy.size / 2 : npy.size);
    size_t bytes = npy.swapped ? (size_t)(raw.rows * raw.cols * npy.size) : 0;
    unsigned char *data = raw.data;
    for (unsigned char *number = data; number < data + bytes; number += size) {
        for (size_t k = 0; k < size / 2; k++) {
            unsigned char kept = number[k];
            number[k] = number[size - 1 - k];
            number[size - 1 - k] = kept;
        }
    }
}

/* Each column of raw is a column of the matrix, or in C order a row, from `first` on. */
typedef void line_taker(npy_state npy, egp_view raw, int64_t first, void *matrix);

/* The elements of each line from `skipped` on go into a. */
typedef struct dense_target {
    egp_view a;
    int64_t skipped;
} dense_target;

static void place(npy_state npy, egp_view raw, int64_t first, void *target) {
    const dense_target t = *(const dense_target *)target;
    egp_view to = npy.fortran_order ? egp_block(t.a, 0, first, t.a.rows, raw.cols)
                                    : egp_block(t.a, first, 0, raw.cols, t.a.cols);
#pragma omp parallel for if (to.rows * to.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < to.cols; j++) {
        for (int64_t i = 0; i < to.rows; i++) {
            set_element(to, i, j,
                        npy.fortran_order ? decode(npy, raw, t.skipped + i, j)
                                          : decode(npy, raw, t.skipped + j, i));
        }
    }
}

void npy_place_lines(npy_state npy, egp_view raw, int64_t first, egp_view a) {
    order_bytes(npy, raw);
    place(npy, raw, first, &(dense_target){.a = a});
}

static void list_nonzeros(npy_state npy, egp_view raw, int64_t first, void *list) {
    for (int64_t line = 0; line < raw.cols; line++) {
        for (int64_t k = 0; k < raw.rows; k++) {
            double value = creal(decode(npy, raw, k, line));
            if (value != 0) {
                add_entry(list, npy.fortran_order ? k : first + line,
                          npy.fortran_order ? first + line : k, value);
            }
        }
    }
}

/* The next lines of the file, which `take` sees as columns or else as rows. */
static bool read_lines(matrix_file *file, bool as_columns, int64_t length, int64_t lines,
                       line_taker *take, void *matrix) {
    if (length == 0 || lines == 0) {
        return true;
    }
    npy_state npy = file->npy;
    npy.fortran_order = as_columns;
    int64_t line_bytes = length * npy.size;
    int64_t run = smaller(larger(BUFFER_BYTES / line_bytes, as_columns ? 1 : ROW_TILE), lines);
    void *buffer = new_array(run, (size_t)line_bytes);
    bool sound = true;
    for (int64_t first = 0; sound && first < lines; first += run) {
        egp_view raw =
            egp_host_matrix(file->type, length, smaller(run, lines - first), buffer, length);
        sound = read_exactly(file, buffer, (size_t)(raw.cols * line_bytes), "data");
        if (sound) {
            order_bytes(npy, raw);
            take(npy, raw, first, matrix);
        }
    }
    free(buffer);
    return sound;
}

/* The next elements of the file are those of a, in its own order. */
static bool read_columns(matrix_file *file, egp_view a) {
    npy_state npy = file->npy;
    if ((npy.kind == 'f' || npy.kind == 'c') && npy.size == egp_type_size(a.type) && !npy.swapped &&
        a.ld == a.rows) {
        return read_exactly(file, a.data, (size_t)(a.rows * a.cols * npy.size), "data");
    }
    return read_lines(file, true, a.rows, a.cols, place, &(dense_target){.a = a});
}

/* In C order they arrive as their transposes. */
static bool read_squares(matrix_file *file, egp_view a) {
    bool sound =
        read_columns(file, egp_host_matrix(a.type, a.rows, a.cols * a.batch, a.data, a.ld));
    if (sound) {
        transpose_in_place(a);
    }
    return sound;
}

static bool expect_end(matrix_file *file) {
    char byte = 0;
    size_t extra = 0;
    return read_bytes(file, &byte, 1, &extra) &&
           (extra == 0 || refuse(file, "holds more data than its header declares"));
}

bool npy_read_members(matrix_file *file, int64_t first, egp_view a) {
    int64_t elements = file->rows * file->cols;
    if (file->npy.fortran_order) { /* a line is one element of every member */
        dense_target flat = {egp_host_matrix(a.type, elements, a.batch, a.data, elements), first};
        return read_lines(file, false, file->members, elements, place, &flat) && expect_end(file);
    }
    if (first > 0 && gzseek(file->stream, first * elements * file->npy.size, SEEK_CUR) < 0) {
        return refuse(file, "cannot skip to member %" PRId64, first);
    }
    return read_squares(file, a) && (first + a.batch < file->members || expect_end(file));
}

bool npy_read_dense(matrix_file *file, egp_view a) {
    bool sound = file->npy.fortran_order ? read_columns(file, a)
                 : a.rows == a.cols
                     ? read_squares(file, a)
                     : read_lines(file, false, a.cols, a.rows, place, &(dense_target){.a = a});
    return sound && expect_end(file);
}

bool npy_read_csr(matrix_file *file, egp_csr *a) {
    entry_list list = {};
    bool by_columns = file->npy.fortran_order;
    bool sound = read_lines(file, by_columns, by_columns ? file->rows : file->cols,
                            by_columns ? file->cols : file->rows, list_nonzeros, &list) &&
                 expect_end(file);
    if (sound) {
        *a = csr_from_entries(&list, file->rows, file->cols);
    }
    free(list.entries);
    return sound;
}
