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

/* An element of either real type, in double precision. */
EGP_SCALAR double egp_number(const void *data, egp_type type, int64_t index) {
    return type == EGP_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

EGP_SCALAR void egp_set_number(egp_view a, int64_t i, int64_t j, double value) {
    if (a.type == EGP_F32) {
        ((float *)a.data)[i + j * a.ld] = (float)value;
    } else {
        ((double *)a.data)[i + j * a.ld] = value;
    }
}

/* The k that brings largest / 4ᵏ into [1/2, 2); 0 for a number that is 0 or not finite. */
EGP_SCALAR int egp_power_of_four(double largest) {
    int exponent = 0;
    (void)frexp(largest <= DBL_MAX ? largest : 0, &exponent);
    return (exponent - (exponent & 1)) / 2;
}

#endif
