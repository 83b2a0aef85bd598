/* The headers here hold the serial arithmetic that all backends share. They compile as C, and as
 * device code where the backend defines these two macros; backends add only the parallel loops. */
#ifndef EGP_SCALAR_H
#define EGP_SCALAR_H

#include <eigenport/operators.h>

#include <float.h>
#include <math.h>

#ifndef EGP_SCALAR
#define EGP_SCALAR static inline
#define EGP_RSQRT(x) (1 / sqrt(x))
#endif

/* Nothing beside a tridiagonal scaled to about 1, yet its seventh power is a normal number. */
#define EGP_NEGLIGIBLE 1e-40

#endif
