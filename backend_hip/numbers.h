// The four element types, with one set of operations, and typed views of them.
#pragma once

#include "platform.h"

#include <eigenport/backend.h>

#include <cfloat>
#include <cmath>
#include <type_traits>

#define EGP_INLINE __device__ __forceinline__
#define EGP_SCALAR EGP_INLINE
#define EGP_RSQRT(x) rsqrt(x)

namespace gpu {

// No constructors, so that it can live in LDS.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};

template <class T>
struct Traits {
    using Real = T;
    using Wide = double;
};

template <class R>
struct Traits<Complex<R>> {
    using Real = R;
    using Wide = Complex<double>;
};

template <class T>
using Real = typename Traits<T>::Real;
template <class T>
using Wide = typename Traits<T>::Wide;
template <class T>
constexpr bool IS_COMPLEX = !std::is_same_v<T, Real<T>>;

// Between any two element types; a real type drops the imaginary part.
template <class T>
EGP_INLINE T make(double re, [[maybe_unused]] double im = 0) {
    if constexpr (IS_COMPLEX<T>) {
        return {static_cast<Real<T>>(re), static_cast<Real<T>>(im)};
    } else {
        return static_cast<T>(re);
    }
}

template <class T>
EGP_INLINE Real<T> real(T x) {
    if constexpr (IS_COMPLEX<T>) {
        return x.re;
    } else {
        return x;
    }
}

template <class T>
EGP_INLINE Real<T> imag([[maybe_unused]] T x) {
    if constexpr (IS_COMPLEX<T>) {
        return x.im;
    } else {
        return 0;
    }
}

template <class To, class From>
EGP_INLINE To convert(From x) {
    if constexpr (std::is_same_v<To, From>) {
        return x;
    } else {
        return make<To>(real(x), imag(x));
    }
}

template <class T>
EGP_INLINE T conj(T x) {
    if constexpr (IS_COMPLEX<T>) {
        x.im = -x.im;
    }
    return x;
}

template <class T>
EGP_INLINE T conj_if(bool condition, T x) {
    return condition ? conj(x) : x;
}

// As a symmetric matrix's diagonal entry.
template <class T>
EGP_INLINE T drop_imag(T x) {
    if constexpr (IS_COMPLEX<T>) {
        x.im = 0;
    }
    return x;
}

template <class T>
EGP_INLINE Real<T> abs2(T x) {
    if constexpr (IS_COMPLEX<T>) {
        return x.re * x.re + x.im * x.im;
    } else {
        return x * x;
    }
}

template <class R>
EGP_INLINE Complex<R> operator+(Complex<R> a, Complex<R> b) {
    return {a.re + b.re, a.im + b.im};
}

template <class R>
EGP_INLINE Complex<R> operator-(Complex<R> a, Complex<R> b) {
    return {a.re - b.re, a.im - b.im};
}

template <class R>
EGP_INLINE Complex<R> operator-(Complex<R> a) {
    return {-a.re, -a.im};
}

template <class R>
EGP_INLINE Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R>
EGP_INLINE Complex<R> operator*(R a, Complex<R> b) {
    return {a * b.re, a * b.im};
}

template <class R>
EGP_INLINE void operator+=(Complex<R> &a, Complex<R> b) {
    a = a + b;
}

template <class R>
EGP_INLINE void operator-=(Complex<R> &a, Complex<R> b) {
    a = a - b;
}

EGP_INLINE float inverse_sqrt(float x) {
    return rsqrtf(x);
}

EGP_INLINE double inverse_sqrt(double x) {
    return rsqrt(x);
}

// sum += a b, in an order that contracts to fused multiply-adds alone.
template <class T>
EGP_INLINE void add_product(T &sum, T a, T b) {
    if constexpr (IS_COMPLEX<T>) {
        sum = {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
    } else {
        sum += a * b;
    }
}

// out = alpha x + beta out, where beta = 0 does not read out.
template <class T>
EGP_INLINE T blend(Real<T> alpha, T x, Real<T> beta, const T &out) {
    return beta == 0 ? alpha * x : alpha * x + beta * out;
}

// Rows and columns fit an int, as the dispatch layer checks. Offsets are 64-bit.
template <class T>
struct Matrix {
    T *data;
    int64_t ld, stride;
    int rows, cols;

    Matrix() = default;
    explicit Matrix(egp_view view)
        : data(static_cast<T *>(view.data)), ld(view.ld), stride(view.stride),
          rows(static_cast<int>(view.rows)), cols(static_cast<int>(view.cols)) {}

    EGP_INLINE T &operator()(int64_t i, int64_t j) const { return data[i + j * ld]; }
    EGP_INLINE T &operator[](int64_t i) const { return data[i]; }
    EGP_INLINE Matrix member(int64_t index) const {
        Matrix result = *this;
        result.data += index * stride;
        return result;
    }
};

template <class I>
__host__ __device__ constexpr I ceil_div(I a, std::common_type_t<I> b) {
    return (a + b - 1) / b;
}

} // namespace gpu
