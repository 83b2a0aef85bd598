/* The small steps, which both host backends run serially and in double. */
#include "scalar.h"

#include "scalar/scalar.h"

egp_status TYPED(egp_host_householder)(egp_context *, egp_view x, egp_view beta) {
    scalar *v = x.data;
    double tail = 0;
    for (int64_t i = 1; i < x.rows; i++) {
        tail += squared(v[i]);
    }
    const reflector h = reflector_of(v[0], tail);
    AT(beta, 0, 0) = h.beta;
    v[0] = h.head;
    for (int64_t i = 1; i < x.rows; i++) {
        v[i] = (scalar)(v[i] / h.divisor);
    }
    return EGP_OK;
}

static scalar finite_or_zero(scalar x, egp_view info) {
    if (isfinite(larger_part(0, x))) {
        return x;
    }
    *(int32_t *)info.data = 1;
    return 0;
}

egp_status TYPED(egp_host_real_tridiagonal)(egp_context *, egp_view diagonal, egp_view sub,
                                            egp_view d, egp_view e, egp_view phase, egp_view info) {
    double complex running = 1;
    for (int64_t i = 0; i < d.rows; i++) {
        const scalar below = i + 1 < d.rows ? finite_or_zero(AT(sub, i, 0), info) : 0;
        ((double *)d.data)[i] = (real)finite_or_zero((real)AT(diagonal, 0, i), info);
        ((double *)e.data)[i] = IS_COMPLEX ? cabs((double complex)below) : creal(below);
        AT(phase, i, 0) = (scalar)running;
        if (IS_COMPLEX) {
            /* phase(i+1) = phase(i) sub(i)/|sub(i)|, kept from drifting off the unit circle */
            running = direction(running * direction(below));
        }
    }
    return EGP_OK;
}

static scalar times_power_of_two(double complex z, int exponent) {
    return (scalar)__builtin_complex(ldexp(creal(z), exponent), ldexp(cimag(z), exponent));
}

/* S(i, j), for i >= j. */
static scalar lower_entry(egp_triangle triangle, egp_view a, int64_t i, int64_t j) {
    return i == j                  ? (real)AT(a, i, j)
           : triangle == EGP_LOWER ? AT(a, i, j)
                                   : conjugate(AT(a, j, i));
}

egp_status TYPED(egp_host_scale_in)(egp_context *, egp_triangle triangle, egp_view a, egp_view c,
                                    egp_view power, egp_view info) {
    double largest = 0;
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            largest = larger_part(largest, lower_entry(triangle, a, i, j));
        }
    }
    const int k = egp_power_of_four(largest);
    *(int32_t *)power.data += k;
    if (!isfinite(largest)) {
        *(int32_t *)info.data = 1;
    }
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            const scalar entry = isfinite(largest) ? lower_entry(triangle, a, i, j) : 0;
            AT(c, j, i) = conjugate(times_power_of_two(entry, -2 * k));
            AT(c, i, j) = times_power_of_two(entry, -2 * k);
        }
    }
    return EGP_OK;
}

egp_status TYPED(egp_host_scale_out)(egp_context *, int first, int second, egp_view power,
                                     egp_view x, egp_view y, egp_view info) {
    const int32_t *powers = power.data;
    for (int64_t j = 0; j < y.cols; j++) {
        for (int64_t i = 0; i < y.rows; i++) {
            const double complex entry =
                x.type == EGP_F64 ? ((const double *)x.data)[i + j * x.ld] : AT(x, i, j);
            AT(y, i, j) = times_power_of_two(entry, first * powers[0] + second * powers[1]);
            (void)finite_or_zero(AT(y, i, j), info);
        }
    }
    return EGP_OK;
}
