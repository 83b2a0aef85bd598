/* Reference LAPACK on reference BLAS. Both are hidden inside a library of their own, so that the
 * BLAS under test cannot stand in for them. */
#ifndef EIGENPORT_TESTS_LAPACK_ORACLE_H
#define EIGENPORT_TESTS_LAPACK_ORACLE_H

#include <eigenport.h>

/* ?sygvd or ?hegvd on the lower triangles, or ?syevd or ?heevd if b is absent. Destroys b, and
 * leaves the vectors in a. Returns whether LAPACK succeeded. */
EGP_API bool lapack_solve(egp_problem problem, bool vectors, egp_view a, egp_view b, egp_view w);

#endif
