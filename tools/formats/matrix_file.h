/* Reading a matrix from a Matrix Market or NumPy file, plain or gzipped. The header is read first,
 * so that the caller can refuse a matrix before any memory is taken for it.
 *
 * A function that returns false has left the file's name, the line and the cause in `message`.
 * Want of memory ends the program. */
#ifndef EIGENPORT_TOOLS_MATRIX_FILE_H
#define EIGENPORT_TOOLS_MATRIX_FILE_H

#include "sparse/csr.h"

#include <zlib.h>

typedef enum mm_field { MM_REAL, MM_DOUBLE, MM_INTEGER, MM_COMPLEX, MM_PATTERN } mm_field;
typedef enum mm_symmetry { MM_GENERAL, MM_SYMMETRIC, MM_HERMITIAN, MM_SKEW } mm_symmetry;

typedef struct text_block {
    char *bytes;
    char *start, *end; /* whole lines that have not been taken */
    char *filled;      /* from `end` to here lies the start of another */
    bool ends_file, overflows;
} text_block;

typedef struct mm_state {
    bool coordinate;
    mm_field field;
    mm_symmetry symmetry;
    int64_t entries, entries_read, bytes_read;
    int64_t row, col; /* of an array's next entry */
    text_block block;
} mm_state;

typedef struct npy_state {
    char kind; /* NumPy's: b, i, u, f or c */
    int size;
    bool swapped, fortran_order;
} npy_state;

typedef struct matrix_file {
    const char *path;
    int64_t rows, cols;
    egp_type type; /* the one that holds the file's values best */
    bool is_npy;
    bool is_vector; /* a 1-D .npy, which counts as one column */
    bool is_stack;  /* a 3-D .npy, of `members` matrices */
    int64_t members;
    char message[1024];

    gzFile stream;
    int descriptor;
    double most_bytes; /* that the stream can hold; infinite for a pipe */
    int64_t line;      /* the last one read, from 1; 0 where no line is to blame */
    mm_state mm;
    npy_state npy;
} matrix_file;

typedef struct matrix_entry {
    int64_t row, col; /* from 0 */
    double complex value;
} matrix_entry;

/* The file must be closed after a failure too. */
bool open_matrix_file(matrix_file *file, const char *path);
/* The same, where a 1-D .npy is welcome too. */
bool open_matrix_or_vector(matrix_file *file, const char *path);
/* The same, where a stack is welcome too. */
bool open_matrix_or_stack(matrix_file *file, const char *path);
/* Fills the batch a, which has no gaps, with the square members `first` to first + a.batch − 1 of a
 * stack, once per opening. */
bool npy_read_members(matrix_file *file, int64_t first, egp_view a);
/* For a caller that reads the data itself. Each column of raw holds the file's bytes for a column
 * of a, or in C order a row, from `first` on. They may be changed. */
void npy_place_lines(npy_state npy, egp_view raw, int64_t first, egp_view a);
/* Fills a, which has the file's shape and type and holds zeros, with both triangles. */
bool read_dense(matrix_file *file, egp_view a);
bool require_real(matrix_file *file);
/* Makes the same matrix as EGP_F64 CSR with sorted, distinct columns, for free_csr. Zeros are kept
 * only from a coordinate file. A complex file is refused. */
bool read_csr(matrix_file *file, egp_csr *a);
void close_matrix_file(matrix_file *file);

/* ---- For the readers ---- */

bool mm_read_header(matrix_file *file);
bool mm_read_dense(matrix_file *file, egp_view a);
bool mm_read_csr(matrix_file *file, egp_csr *a);
bool npy_read_header(matrix_file *file);
bool npy_read_csr(matrix_file *file, egp_csr *a);
bool npy_read_dense(matrix_file *file, egp_view a);

/* Sets the message, and returns false. */
[[gnu::format(printf, 2, 3)]]
bool refuse(matrix_file *file, const char *format, ...);
/* *count is less than `wanted` only at the end of the file. */
bool read_bytes(matrix_file *file, void *to, size_t wanted, size_t *count);

#endif
