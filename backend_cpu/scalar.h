/* The element type of the *_typed.c files, which are compiled once for each. */
#ifndef EGP_BACKEND_CPU_SCALAR_H
#define EGP_BACKEND_CPU_SCALAR_H

#include "host.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#if defined(SCALAR_F32) || defined(SCALAR_C32)
typedef float real;
typedef int32_t real_bits;
#define REAL_MIN FLT_MIN
#define REAL_EPSILON FLT_EPSILON
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_MIN DBL_MIN
#define REAL_EPSILON DBL_EPSILON
#endif

#ifdef SCALAR_F32
typedef float scalar;
#define LETTER s
#elifdef SCALAR_C32
typedef float complex scalar;
#define LETTER c
#elifdef SCALAR_C64
typedef double complex scalar;
#define LETTER z
#else
typedef double scalar;
#define LETTER d
#endif

/* This type's copy of a symbol. */
#define TYPED(name) PASTE(name, _, LETTER)

#define AT(view, i, j) (((scalar *)(view).data)[(i) + (j) * (view).ld])

enum { IS_COMPLEX = sizeof(scalar) != sizeof(real) };

static inline scalar conjugate(scalar x) {
    return IS_COMPLEX ? (scalar)conj(x) : x;
}

/* max(bound, |Re x|, |Im x|), where NaN counts as +Inf. */
static inline double larger_part(double bound, scalar x) {
    const double re = fabs(creal(x));
    const double im = fabs(cimag(x));
    if (re <= bound && im <= bound) {
        return bound;
    }
    return isnan(re) || isnan(im) ? INFINITY : fmax(re, im);
}

/* value + beta old, where beta = 0 discards even a NaN. */
static inline scalar blend(scalar value, double beta, scalar old) {
    return beta == 0 ? value : (scalar)(value + beta * old);
}

static inline double squared(double complex z) {
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

/* z/|z|, or 1 at 0. Scaling first keeps a subnormal z from giving a modulus other than 1. */
static inline double complex direction(double complex z) {
    const double re = fabs(creal(z)), im = fabs(cimag(z));
    if (re + im == 0) {
        return 1;
    }
    z /= re > im ? re : im;
    return z / sqrt(squared(z));
}

/* The householder vector of x is `head`, and then x₁, x₂, ... over `divisor`. Only a true
 * division makes an exchange of two rows exact, which spares a graded matrix's small entries. */
typedef struct reflector {
    scalar head, beta;
    double divisor;
} reflector;

/* From x₀, and the sum of the other squares. */
static inline reflector reflector_of(scalar first, double tail) {
    if (tail <= REAL_MIN / REAL_EPSILON) {
        return (reflector){0, first, INFINITY};
    }
    /* v is a multiple of x − beta e₀, whose squared norm is 2 ‖x‖ (‖x‖ + |x₀|). */
    const double complex phase = IS_COMPLEX ? direction(first) : creal(first) < 0 ? -1 : 1;
    const double head = IS_COMPLEX ? sqrt(squared(first)) : fabs(creal(first));
    const double norm = sqrt(head * head + tail);
    return (reflector){(scalar)(sqrt(1 + head / norm) * phase), (scalar)(-norm * phase),
                       sqrt(norm * (norm + head))};
}

/* Declares this type's version of an operator. */
#define DECLARE_TYPED(prefix, name) typeof(egp_##name) TYPED(prefix##name)

/* steps_typed.c: serial by nature, so both backends use them. */
DECLARE_TYPED(egp_host_, scale_in);
DECLARE_TYPED(egp_host_, scale_out);
DECLARE_TYPED(egp_host_, householder);
DECLARE_TYPED(egp_host_, real_tridiagonal);

/* chase_typed.c */
DECLARE_TYPED(egp_plain_, chase);
DECLARE_TYPED(egp_plain_, chase_back);

/* blas_typed.c */
DECLARE_TYPED(egp_blas_, gemv);
DECLARE_TYPED(egp_blas_, symv);

/* Keeps the first failure of a blocked factorization. */
static inline void report_pivot(egp_view info, int64_t order) {
    int32_t *first = info.data;
    if (*first == 0) {
        *first = (int32_t)order;
    }
}

#endif
