/* From files to the operands of a sparse problem, and to the backend that suits them. */
#include "sparse/command.h"

#include <eigenport/costs.h>
#include <inttypes.h>

/* The first of the largest, where NaN counts as +Inf. */
static int64_t find_largest(egp_view values) {
    int64_t found = 0;
    double size = 0;
    for (int64_t k = 0; k < values.rows * values.cols; k++) {
        double next = largest_part(element(values, k, 0));
        if (next > size) {
            size = next;
            found = k;
        }
    }
    return found;
}

void open_sparse(matrix_file *file, const char *path) {
    open_square(file, path);
    require_read(file, require_real(file));
    if (file->rows >= EGP_MAX_EXTENT) {
        fail(EXIT_BAD_INPUT, "%s: a sparse matrix must have fewer than %d rows", path,
             EGP_MAX_EXTENT);
    }
    /* Even a matrix without entries needs its row starts and a few vectors. */
    require_memory(matrix_bytes(EGP_F64, file->rows, 8), path);
}

void require_filled_rows(const matrix_file *file) {
    enum { SPARE_ROWS = 1 << 20 };
    if (!file->is_npy && (file->rows - SPARE_ROWS + 1) / 2 > file->mm.entries) {
        fail(EXIT_BAD_INPUT,
             "%s: declares %" PRId64 " rows but only %" PRId64 " entries, so it is singular",
             file->path, file->rows, file->mm.entries);
    }
}

egp_csr read_sparse(matrix_file *file, const char *name, egp_type type) {
    egp_csr a;
    require_read(file, read_csr(file, &a));
    close_matrix_file(file);
    if (a.entries > 0) {
        int64_t k = find_largest(csr_values(a));
        matrix_entry largest = {row_of_entry(a, k), a.columns[k], csr_value(a, k)};
        require_no_complaint(check_range(file, name, largest, type));
    }
    convert_csr(&a, type);
    return a;
}

void open_columns(matrix_file *file, const char *path, const char *name, int64_t n) {
    require_read(file, open_matrix_or_vector(file, path) && require_real(file));
    if (file->rows != n || file->cols == 0) {
        fail(EXIT_BAD_INPUT,
             "%s: %s is %" PRId64 " x %" PRId64 ", and must have columns of %" PRId64 " rows", path,
             name, file->rows, file->cols, n);
    }
}

egp_view read_columns(matrix_file *file, const char *name, egp_type type) {
    egp_view b = read_matrix(file);
    if (b.rows > 0) {
        int64_t k = find_largest(b);
        matrix_entry largest = {k % b.rows, k / b.rows, element(b, k, 0)};
        require_no_complaint(check_range(file, name, largest, type));
    }
    return converted(b, type);
}

egp_context *open_sparse_backend(const backend_choice *choice, egp_csr a, int64_t vectors) {
    return open_backend(choice, egp_sparse_gpu_gain(a.rows, a.entries, vectors) >= 1);
}
