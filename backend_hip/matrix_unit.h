// A team multiplies 16 × 8 by 8 × 8 in double precision, on the matrix unit or through shuffles.
//
// With g = lane / 4 and t = lane % 4, a lane holds
//   a: (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   b: (t, g), (t + 4, g)
//   c: (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
#pragma once

#include "lanes.h"

namespace gpu {

template <bool NATIVE>
EGP_INLINE void real_mma(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
    if (NATIVE && native_mma(c, a, b)) {
        return;
    }
    const int lane = thread() % TEAM;
    for (int t = 0; t < 4; t++) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const double top = shuffle(a[half ? 2 : 0], lane / 4 * 4 + t);
            const double bottom = shuffle(a[half ? 3 : 1], lane / 4 * 4 + t);
            const double left = shuffle(b[half], lane % 4 * 8 + t);
            const double right = shuffle(b[half], lane % 4 * 8 + 4 + t);
            c[0] += top * left;
            c[1] += top * right;
            c[2] += bottom * left;
            c[3] += bottom * right;
        }
    }
}

} // namespace gpu
