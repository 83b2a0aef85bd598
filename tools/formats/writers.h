#ifndef EIGENPORT_TOOLS_WRITERS_H
#define EIGENPORT_TOOLS_WRITERS_H

#include "formats/output.h"
#include "generate.h"
#include "sparse/csr.h"

/* A real column on standard output, one a line, with enough digits to read back exactly. */
void print_values(egp_view w);
/* The same without flushing, for one column of many. */
void append_values(egp_view w);
/* Returns the argument of --vectors, which must name a .npy file. */
const char *parse_vectors_path(const char *path);
enum { NPY_HEADER_BYTES = 128 };
/* What the next two write before the elements; a's data is not read. */
void write_npy_header(output *out, egp_view a, bool is_stack);
/* A host matrix without padding, in Fortran order. */
void write_npy(output *out, egp_view a);
/* A batch on the host, with the shape (members, rows, columns), in C order. */
void write_npy_stack(output *out, egp_view a);
/* The lower triangle of a Hermitian matrix: as an array, or as coordinates if it is banded. */
void write_matrix_market(output *out, const recipe *matrix);
/* As Matrix Market coordinates: only the lower triangle, if the matrix is symmetric. */
void write_coordinates(output *out, egp_csr a, bool symmetric);
/* Real columns, in the format that the output's name asks for. A vector is a 1-D .npy. */
void write_columns(output *out, egp_view a, bool is_vector);

#endif
