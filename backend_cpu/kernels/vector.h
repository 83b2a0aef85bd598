/* Vectors of scalars, in the compiler's vector extensions. The files here are compiled once for
 * each type and each instruction set, and only this one knows the difference. Complex numbers stay
 * interleaved, as they are in memory. */
#ifndef EGP_BACKEND_CPU_VECTOR_H
#define EGP_BACKEND_CPU_VECTOR_H

#include "../scalar.h"

#include <string.h>

#define INLINE [[gnu::always_inline]] static inline
/* For loops of constant length, so that the arrays they index can be registers. */
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef vec unaligned_vec __attribute__((aligned(sizeof(real)), may_alias));
typedef real_bits ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef float words __attribute__((vector_size(VECTOR_BYTES)));

#define ZERO ((vec){})
#define ONE (ZERO + 1)

enum {
    PARTS = 1 + IS_COMPLEX,
    REALS = VECTOR_BYTES / sizeof(real),
    LANES = REALS / PARTS, /* scalars in a vector */
    REGISTERS = VECTOR_BYTES == 64 ? 32 : 16
};

/* ---- Scalars ---- */

INLINE scalar from_parts(real re, real im) {
    const union {
        real parts[2];
        scalar whole;
    } z = {{re, im}};
    return z.whole;
}

INLINE real imaginary(scalar x) {
    return (real)cimag(x);
}

/* Without C's care for infinities, which costs a call. */
INLINE scalar times(scalar x, scalar y) {
    if (!IS_COMPLEX) {
        return (real)x * (real)y;
    }
    return from_parts((real)x * (real)y - imaginary(x) * imaginary(y),
                      (real)x * imaginary(y) + imaginary(x) * (real)y);
}

/* ---- Lanes ---- */

/* 0, 1, 2, ... */
INLINE ivec places(void) {
    static const union {
        real_bits numbers[16];
        ivec vector;
    } all = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    return all.vector;
}

/* The reals at those places of x and y, end to end. */
INLINE vec shuffle(vec x, vec y, ivec from) {
#ifdef __clang__
    vec z = x;
    UNROLLED for (int i = 0; i < REALS; i++) {
        z[i] = from[i] < REALS ? x[from[i] % REALS] : y[from[i] % REALS];
    }
    return z;
#else
    return __builtin_shuffle(x, y, from);
#endif
}

INLINE vec choose(ivec which, vec yes, vec no) {
    return (vec)(((ivec)yes & which) | ((ivec)no & ~which));
}

INLINE bool any(ivec which) {
    typedef int bits __attribute__((vector_size(VECTOR_BYTES)));
    const bits x = (bits)which;
#if VECTOR_BYTES == 64
    return __builtin_ia32_cvtd2mask512(x);
#elif VECTOR_BYTES == 32
    return __builtin_ia32_movmskps256((words)x);
#else
    return x[0] | x[1] | x[2] | x[3];
#endif
}

/* Zeroes the lanes up to and with `lane`. */
INLINE vec after_lane(int lane, vec x) {
    return (vec)((ivec)x & (places() >= ((real_bits)lane + 1) * PARTS));
}

INLINE void transpose(vec x[LANES]) {
    const ivec lane = places() / PARTS;
    const ivec zip = lane / 2 * PARTS + places() % PARTS + lane % 2 * REALS;
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec y[LANES + 1];
        UNROLLED for (int i = 0; i < LANES; i++) {
            y[i] = shuffle(x[i / 2], x[i / 2 + LANES / 2], zip + (real_bits)i % 2 * (REALS / 2));
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            x[i] = y[i];
        }
    }
}

/* ---- Memory ---- */

INLINE vec load(const scalar *from) {
    return *(const unaligned_vec *)from;
}

INLINE void store(scalar *to, vec x) {
    *(unaligned_vec *)to = x;
}

/* These two touch only the lanes from `first` to before `end`, which may lie outside the vector. */
#if VECTOR_BYTES == 64
INLINE uint16_t word_mask(int64_t first, int64_t end) {
    const int64_t low = at_most(at_least(first, 0), LANES), high = at_most(at_least(end, 0), LANES);
    return (uint16_t)(~0U << low * (16 / LANES) & ~(~0U << high * (16 / LANES)));
}

INLINE vec load_lanes(const scalar *from, int64_t first, int64_t end) {
    return (vec)__builtin_ia32_loadups512_mask((const float *)from, (words){},
                                               word_mask(first, end));
}

INLINE void store_lanes(scalar *to, int64_t first, int64_t end, vec x) {
    __builtin_ia32_storeups512_mask((float *)to, (words)x, word_mask(first, end));
}
#else
static inline vec load_lanes(const scalar *from, int64_t first, int64_t end) {
    if (first <= 0 && end >= LANES) {
        return load(from);
    }
    vec x = {};
    UNROLLED for (int i = 0; i < REALS; i++) {
        x[i] = first <= i / PARTS && i / PARTS < end ? ((const real *)from)[i] : 0;
    }
    return x;
}

static inline void store_lanes(scalar *to, int64_t first, int64_t end, vec x) {
    if (first <= 0 && end >= LANES) {
        store(to, x);
        return;
    }
    UNROLLED for (int i = 0; i < REALS; i++) {
        if (first <= i / PARTS && i / PARTS < end) {
            ((real *)to)[i] = x[i];
        }
    }
}
#endif

/* ---- Arithmetic on reals ---- */

INLINE vec magnitudes(vec x) {
    return (vec)((ivec)x & ~(ivec)(-(vec){}));
}

/* For x >= 0. */
INLINE vec with_sign(vec x, vec sign) {
    return (vec)((ivec)x | ((ivec)sign & (ivec)(-(vec){})));
}

/* Without their signs, numbers are in the order of their bits, and NaN comes last. */
INLINE ivec larger_bits(ivec x, ivec y) {
    return (ivec)choose(x > y, (vec)x, (vec)y);
}

INLINE vec roots(vec x) {
    vec y;
    UNROLLED for (int i = 0; i < REALS; i++) {
        y[i] = _Generic(x[0], float: sqrtf, default: sqrt)(x[i]);
    }
    return y;
}

/* ---- Arithmetic on scalars ---- */

INLINE vec conjugates(vec x) {
    return IS_COMPLEX ? (vec)((ivec)x ^ ((ivec)(-(vec){}) & -(places() & 1))) : x;
}

/* Each real part changes places with its imaginary one. */
INLINE vec swapped(vec x) {
    return shuffle(x, x, places() ^ 1);
}

INLINE vec times_i(vec x) {
    return swapped(conjugates(x));
}

/* Re x + Im x as the real parts, and Re y + Im y as the imaginary ones. */
INLINE vec part_sums(vec x, vec y) {
    const ivec odd = places() % 2 * REALS;
    return shuffle(x, y, places() + odd) + shuffle(x, y, (places() ^ 1) + odd);
}

/* Two reals, over and over. */
INLINE vec repeated(const real *from) {
    if (sizeof(real) == 4) {
        typedef uint64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
        uint64_t both;
        memcpy(&both, from, sizeof both);
        return (vec)(both + (pairs){});
    }
    double __attribute__((vector_size(16))) two;
    memcpy(&two, from, sizeof two);
#if VECTOR_BYTES == 64 && !defined(__clang__) /* GCC would shuffle through the stack */
    return (vec)__builtin_ia32_broadcastf32x4_512((__attribute__((vector_size(16))) float)two,
                                                  (words){}, UINT16_MAX);
#elif VECTOR_BYTES == 64
    return (vec)__builtin_shufflevector(two, two, 0, 1, 0, 1, 0, 1, 0, 1);
#elif VECTOR_BYTES == 32
    return (vec)__builtin_shufflevector(two, two, 0, 1, 0, 1);
#else
    return (vec)two;
#endif
}

/* sum + s x */
INLINE vec plus_times(vec sum, scalar s, vec x) {
    sum += (real)s * x;
    return IS_COMPLEX ? sum + imaginary(s) * times_i(x) : sum;
}

/* sum − s x */
INLINE vec minus_times(vec sum, scalar s, vec x) {
    sum -= (real)s * x;
    return IS_COMPLEX ? sum - imaginary(s) * times_i(x) : sum;
}

/* sum + conj(s) x */
INLINE vec plus_conjugate_times(vec sum, scalar s, vec x) {
    sum += (real)s * x;
    return IS_COMPLEX ? sum - imaginary(s) * times_i(x) : sum;
}

/* sum − conj(s) x */
INLINE vec minus_conjugate_times(vec sum, scalar s, vec x) {
    sum -= (real)s * x;
    return IS_COMPLEX ? sum + imaginary(s) * times_i(x) : sum;
}

/* An inner product that has yet to be summed over the lanes. */
typedef struct inner {
    vec re, im;
} inner;

/* sum + aᴴ x. It is cheapest where x serves several a. */
INLINE inner plus_inner(inner sum, vec a, vec x) {
    return (inner){sum.re + a * x, IS_COMPLEX ? sum.im - a * times_i(x) : sum.im};
}

INLINE scalar total(inner sum) {
    vec x = IS_COMPLEX ? part_sums(sum.re, sum.im) : sum.re;
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        x += shuffle(x, x, places() ^ (PARTS << round));
    }
    return from_parts(x[0], x[1]);
}

#endif
