#ifndef EIGENPORT_TOOLS_WRITERS_H
#define EIGENPORT_TOOLS_WRITERS_H

#include "formats/output.h"
#include "generate.h"

/* A host matrix without padding, in Fortran order. */
void write_npy(output *out, egp_view a);
/* The lower triangle of a Hermitian matrix: as an array, or as coordinates if it is banded. */
void write_matrix_market(output *out, const recipe *matrix);

#endif
