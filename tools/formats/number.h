#ifndef EIGENPORT_TOOLS_NUMBER_H
#define EIGENPORT_TOOLS_NUMBER_H

#include <stdbool.h>

/* Reads all of `word` as strtod would, with Fortran's D exponent too, and several times faster.
 * Rewrites the exponent mark as e. */
bool parse_number(char *word, double *value);

#endif
