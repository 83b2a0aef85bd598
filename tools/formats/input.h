/* Files as the subcommands take them. Each function ends the program if it fails. */
#ifndef EIGENPORT_TOOLS_INPUT_H
#define EIGENPORT_TOOLS_INPUT_H

#include "formats/matrix_file.h"

void require_read(const matrix_file *file, bool succeeded);
/* Reads the header of a square matrix. */
void open_square(matrix_file *file, const char *path);
/* The same, where a stack of them is welcome too. */
void open_squares(matrix_file *file, const char *path);
/* Reads and closes the file, into a new dense matrix of the file's type. */
egp_view read_matrix(matrix_file *file);
/* Whether a matrix whose largest element has this size is finite, and in the type's range. */
bool is_in_range(const matrix_file *file, double size, egp_type type);

/* What is wrong with an input; empty if nothing is. */
typedef struct complaint {
    char text[1280];
} complaint;

[[gnu::format(printf, 1, 2)]]
complaint complain(const char *format, ...);
void require_no_complaint(complaint found);
/* Why it is not in range. */
complaint check_range(const matrix_file *file, const char *name, matrix_entry largest,
                      egp_type type);

typedef struct description {
    char text[160];
} description;

/* "A(i, j) = value", where rows and columns count as index_base says. */
description describe(const matrix_file *file, const char *name, matrix_entry entry);
const char *index_base(const matrix_file *file);

#endif
