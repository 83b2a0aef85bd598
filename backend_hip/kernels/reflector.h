// The scalars of the householder operator's reflector, for every kernel that makes one.
#pragma once

#include "numbers.h"

namespace gpu {

// v = (head, scale x₁, scale x₂, ...), and (I − v vᴴ) x = beta e₀.
template <class T>
struct Reflector {
    T head, beta;
    Real<T> scale;
};

// From x₀ and the sum of the squares of the rest.
template <class T>
EGP_INLINE Reflector<T> make_reflector(T x0, Real<T> tail2) {
    constexpr double NEGLIGIBLE =
        sizeof(Real<T>) == 4 ? FLT_MIN / FLT_EPSILON : DBL_MIN / DBL_EPSILON;
    if (tail2 <= NEGLIGIBLE) {
        return {T{}, x0, 0};
    }
    const auto wide = convert<Wide<T>>(x0);
    const double head2 = abs2(wide);
    const double norm2 = head2 + tail2;
    const double norm = norm2 * rsqrt(norm2);

    double modulus = fabs(real(wide));
    Wide<T> phase = make<Wide<T>>(real(wide) < 0 ? -1 : 1);
    if constexpr (IS_COMPLEX<T>) {
        // A head whose square underflows is lifted first.
        const double lift = head2 < DBL_MIN ? 0x1p+600 : 1;
        const double lifted2 = abs2(lift * wide);
        phase = lifted2 > 0 ? rsqrt(lifted2) * (lift * wide) : phase;
        modulus = real(conj(phase) * wide);
    }
    // ‖x − beta e₀‖² = 2 (‖x‖² + ‖x‖ |x₀|)
    const double scale = rsqrt(norm2 + norm * modulus);
    return {convert<T>(scale * (norm + modulus) * phase), convert<T>(-norm * phase),
            static_cast<Real<T>>(scale)};
}

} // namespace gpu
