/* The accuracy of a computed eigensolution, shared by the command and the tests.
 *
 * All views are in host memory, of any floating type, and are measured in double precision.
 * A result that holds NaN or Inf measures +Inf. */
#ifndef EIGENPORT_TOOLS_ACCURACY_H
#define EIGENPORT_TOOLS_ACCURACY_H

#include <eigenport.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pencil {
    egp_view a, b; /* b is egp_none() for the standard problem */
    egp_problem problem;
    egp_triangle triangle; /* the one that is read */
} pencil;

typedef struct accuracy {
    /* The worst, over the pairs and in 2-norms, of
     *   ‖A x − λ B x‖ / ((‖A‖ + |λ| ‖B‖) ‖x‖)   for EGP_AX_LBX,
     *   ‖A B x − λ x‖ / ((‖A‖ ‖B‖ + |λ|) ‖x‖)   for EGP_ABX_LX, and likewise with B A. */
    double residual;
    /* max |Xᴴ B X − I|, with B⁻¹ in place of B for EGP_BAX_LX. */
    double orthogonality;
} accuracy;

/* Measures the x.cols pairs in the columns of x and the first rows of the real column w. The
 * products run on ctx, and add to its profile. */
egp_status measure_accuracy(egp_context *ctx, pencil input, egp_view w, egp_view x,
                            accuracy *result);

/* max |w(i) − reference(first + i)| / max |reference|, where 0/0 is 0. The reference is the whole
 * spectrum, so that a subset is judged on the same scale. */
double value_error(egp_view w, egp_view reference, int64_t first);

/* 10 √n ε. */
double accuracy_bound(egp_type type, int64_t n);

/* The accuracy rule: error <= max(10 √n ε, 10 × LAPACK's error on the same input). */
bool meets_accuracy_rule(double error, egp_type type, int64_t n, double lapack_error);

#ifdef __cplusplus
}
#endif
#endif
