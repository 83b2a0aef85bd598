/* Matrix Market and .npy: plain and gzipped, dense and sparse must agree. */
#include "eig/eig.h"
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 1 << 12 };

static bool same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static bool is_small(const matrix_file *file) {
    return ((double)file->rows + 1) * ((double)file->cols + 1) * ((double)file->members + 1) <
           MOST_ELEMENTS;
}

static void close_checked(matrix_file *file, bool sound) {
    assert(sound || strncmp(file->message, file->path, strlen(file->path)) == 0);
    close_matrix_file(file);
}

/* The matrix, or a stack's members from `first` on. Absent if it is refused or large. */
static egp_view try_dense(const char *path, int64_t first) {
    matrix_file file;
    bool sound = open_matrix_or_stack(&file, path);
    if (!sound && file.is_vector) {
        close_checked(&file, sound);
        sound = open_matrix_or_vector(&file, path);
    }
    egp_view a = egp_none();
    bool square = file.rows == file.cols;
    if (sound && is_small(&file) && first < file.members && (square || !file.is_stack)) {
        a = new_batch(file.type, file.rows, file.cols, file.members - first);
        sound = file.is_stack ? npy_read_members(&file, first, a) : read_dense(&file, a);
        for (int64_t k = 0; sound && square && file.rows > 0 && k < a.batch; k++) {
            egp_type type = working_type(k % 2 ? SINGLE : DOUBLE, a.type, a.type);
            assert(is_flawless(&file, egp_member(a, k), type) ==
                   !find_flaw(&file, "A", egp_member(a, k), type).text[0]);
        }
    }
    close_checked(&file, sound);
    if (!sound) {
        free(a.data);
    }
    return sound ? a : egp_none();
}

static void compare_sparse(const char *path, egp_view dense) {
    matrix_file file;
    egp_csr a = {};
    bool opened = open_matrix_file(&file, path);
    bool wanted = opened && file.rows + file.cols < MOST_ELEMENTS;
    bool sound = wanted && read_csr(&file, &a);
    assert(!sound || !is_small(&file) || dense.batch);
    for (int64_t i = 0; sound && i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            assert(a.columns[k] < a.cols &&
                   a.columns[k] > (k > a.starts[i] ? a.columns[k - 1] : -1));
        }
        for (int64_t j = 0; j < dense.cols; j++) {
            int64_t k = find_entry(a, i, j);
            assert(same(k < 0 ? 0 : csr_value(a, k), creal(element(dense, i, j))));
        }
    }
    close_checked(&file, sound || (opened && !wanted));
    free_csr(a);
}

/* `part` holds the last members of a. */
static void compare_dense(egp_view a, egp_view part) {
    assert(!a.data || !part.data ||
           memcmp(egp_member(a, a.batch - part.batch).data, part.data,
                  (size_t)matrix_bytes(a.type, a.rows, a.cols * part.batch)) == 0);
    free(part.data);
}

void fuzz_matrix(const uint8_t *data, size_t size) {
    const char *path = as_file(data, size, false);
    egp_view a = try_dense(path, 0);
    compare_sparse(path, a);
    if (a.batch > 1) {
        egp_view rest = try_dense(path, 1);
        assert(rest.batch == a.batch - 1);
        compare_dense(a, rest);
    }
    if (size > 0 && data[0] != 0x1f) { /* it is not gzipped already */
        egp_view unpacked = try_dense(as_file(data, size, true), 0);
        assert(unpacked.batch == a.batch);
        compare_dense(a, unpacked);
    }
    free(a.data);
}
