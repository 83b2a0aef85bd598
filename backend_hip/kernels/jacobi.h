// Jacobi's eigenvalue method, by one block on a matrix in LDS. At this size a reduction spends its
// time launching kernels, and Jacobi's extra arithmetic is all parallel.
#pragma once

#include "gpu.h"

namespace gpu {

constexpr int LARGEST = 32;
constexpr int MOST_SWEEPS = 60;
constexpr int CAREFUL_SWEEPS = 8;

// The columns (p, q) become (c p − s̄ q, s p + c q).
template <class T>
struct Rotation {
    T s;
    Real<T> c, shift; // A(p, p) falls by `shift`, and A(q, q) rises by it
    bool waits;       // and leaves A(p, q) as it is

    EGP_INLINE void turn_columns(T &p, T &q) const {
        const T old = p;
        p = c * p - conj(s) * q;
        q = s * old + c * q;
    }
    EGP_INLINE void turn_rows(T &p, T &q) const {
        Rotation{conj(s), c, shift, waits}.turn_columns(p, q);
    }
};

// Small beside its own diagonal entries, which keeps the small eigenvalues of graded matrices.
template <class T>
EGP_INLINE bool is_negligible(T entry, T first, T second) {
    constexpr Real<T> UNIT = sizeof(Real<T>) == 4 ? FLT_EPSILON / 2 : DBL_EPSILON / 2;
    return abs2(entry) <= UNIT * UNIT * (fabs(real(first) * real(second)) + UNIT * UNIT);
}

template <class T>
EGP_INLINE Rotation<T> annihilate(T pp, T pq, T qq) {
    if (is_negligible(pq, pp, qq)) {
        return {T{}, 1, 0, false};
    }
    using R = Real<T>;
    const R half_gap = (real(qq) - real(pp)) / 2;
    const R inverse_radius = inverse_sqrt(half_gap * half_gap + abs2(pq));
    const R cosine2 = (1 + fabs(half_gap) * inverse_radius) / 2;
    const R secant = inverse_sqrt(cosine2);
    const R factor = (half_gap < 0 ? -inverse_radius : inverse_radius) * secant / 2;
    return {factor * pq, cosine2 * secant, factor * secant * abs2(pq), false};
}

// Whether a rotation would swamp a small row with a large one, given their squared norms. That
// would lose the small eigenvalues of a graded matrix. It waits until the large row has gathered on
// its diagonal, when the angle is small.
template <class T>
EGP_INLINE bool swamps(const Rotation<T> &rotation, Real<T> first, Real<T> second) {
    return abs2(rotation.s) * fmax(first, second) > 4 * fmin(first, second);
}

// Round-robin pairing of an even number of indices: each pair meets once in players − 1 rounds.
struct Pair {
    int p, q;

    EGP_INLINE Pair(int index, int players) : p(index), q(players - 1 - index) {}
    EGP_INLINE void next_round(int players) {
        p = p == players - 2 ? 0 : p + 1;
        q = q == players - 1 ? q : q == players - 2 ? 0 : q + 1;
    }
};

// A block for orders up to MOST, which is at most a team.
template <int MOST>
constexpr int TURNERS = MOST * MOST / 4;
template <int MOST>
constexpr int VISITORS = std::max(TURNERS<MOST>, 64);
// The threads after the turners find the rotations.
template <int MOST>
constexpr int THREADS = TURNERS<MOST> / 64 * 64 + 64;

template <class T, int MOST>
using Square = T[MOST][MOST + 1]; // [column][row]

// Thread (down, across) rotates the 2 × 2 block of A where those two pairs cross. It rotates two
// rows of V later, while the next rotations are being found.
template <class T, int MOST>
EGP_INLINE void sweep(int players, const Real<T> *norms, Square<T, MOST> &a, Square<T, MOST> &v) {
    constexpr int PAIRS = MOST / 2;
    __shared__ Rotation<T> rotations[PAIRS];
    const int down = thread() % PAIRS, across = thread() / PAIRS;
    const bool turns = 2 * down < players && 2 * across < players;
    Pair row(down, players), col(across, players);
    for (int round = 1; round < players; round++) {
        if (across == PAIRS && 2 * down < players) {
            const Rotation<T> found = annihilate(a[row.p][row.p], a[row.q][row.p], a[row.q][row.q]);
            const bool waits = swamps(found, norms[row.p], norms[row.q]);
            rotations[down] = waits ? Rotation<T>{T{}, 1, 0, true} : found;
        }
        __syncthreads();
        const Rotation<T> right = turns ? rotations[across] : Rotation<T>{};
        if (turns) {
            const Rotation<T> left = rotations[down];
            T pp = a[col.p][row.p], qp = a[col.p][row.q], pq = a[col.q][row.p],
              qq = a[col.q][row.q];
            if (down == across && !left.waits) {
                pp -= make<T>(left.shift);
                qq += make<T>(left.shift);
                qp = pq = T{};
            } else {
                right.turn_columns(pp, pq);
                right.turn_columns(qp, qq);
                left.turn_rows(pp, qp);
                left.turn_rows(pq, qq);
            }
            a[col.p][row.p] = pp, a[col.p][row.q] = qp, a[col.q][row.p] = pq, a[col.q][row.q] = qq;
        }
        __syncthreads();
        if (turns) {
            const int lower = down + players / 2;
            T p[2] = {v[col.p][down], v[col.p][lower]}, q[2] = {v[col.q][down], v[col.q][lower]};
            right.turn_columns(p[0], q[0]);
            right.turn_columns(p[1], q[1]);
            v[col.p][down] = p[0], v[col.p][lower] = p[1], v[col.q][down] = q[0],
            v[col.q][lower] = q[1];
        }
        row.next_round(players);
        col.next_round(players);
    }
}

template <int MOST, class Visit>
EGP_INLINE void for_each_entry(Visit visit) {
    for (int j = thread() / MOST; j < MOST && thread() < VISITORS<MOST>;
         j += VISITORS<MOST> / MOST) {
        visit(thread() % MOST, j);
    }
}

// Σ term(i, j), in every thread.
template <int MOST, class Term>
EGP_INLINE double sum_of_entries(Term term) {
    __shared__ double partial[THREADS<MOST> / TEAM];
    double sum = 0;
    for_each_entry<MOST>([&](int i, int j) { sum += term(i, j); });
    sum = block_sum<THREADS<MOST>>(sum, partial);
    __syncthreads();
    return sum;
}

// A = the Hermitian matrix with that triangle, and zeros beyond it.
template <class T, int MOST>
EGP_INLINE void load(egp_triangle triangle, Matrix<T> matrix, Square<T, MOST> &a) {
    for_each_entry<MOST>([&](int i, int j) {
        const bool stored = (triangle == EGP_LOWER) == (i > j);
        const T entry = max(i, j) >= matrix.rows ? T{} : stored ? matrix(i, j) : conj(matrix(j, i));
        a[j][i] = i == j ? drop_imag(entry) : entry;
    });
    __syncthreads();
}

// Divides A by the power of two that brings its norm near 1, and returns the exponent. A matrix
// that is not finite becomes NaN, which never counts as negligible, and so fails to converge.
template <class T, int MOST>
EGP_INLINE int normalize(Square<T, MOST> &a) {
    const double size = sum_of_entries<MOST>([&](int i, int j) {
        return (fabs(double{real(a[j][i])}) + fabs(double{imag(a[j][i])})) / MOST;
    });
    int exponent = 0;
    (void)frexp(size, &exponent);
    const bool in_range = size < DBL_MAX / (2 * MOST);
    for_each_entry<MOST>([&](int i, int j) {
        a[j][i] = in_range ? make<T>(ldexp(double{real(a[j][i])}, -exponent),
                                     ldexp(double{imag(a[j][i])}, -exponent))
                           : make<T>(NAN);
    });
    __syncthreads();
    return exponent;
}

// Leaves the eigenvalues on the diagonal of a normalized A, with their ranks, and the eigenvectors
// in V. False if it does not converge.
template <class T, int MOST>
EGP_INLINE bool diagonalize(int n, Square<T, MOST> &a, Square<T, MOST> &v, int (&ranks)[MOST]) {
    __shared__ Real<T> norms[MOST];
    for_each_entry<MOST>([&](int i, int j) { v[j][i] = make<T>(i == j); });
    for (int sweeps = 0;; sweeps++) {
        const double left = sum_of_entries<MOST>([&](int i, int j) {
            const Real<T> norm = lane_sum<MOST>(abs2(a[j][i]));
            if (i == 0) {
                norms[j] = sweeps < CAREFUL_SWEEPS ? norm : 0;
            }
            return i != j && !is_negligible(a[j][i], a[i][i], a[j][j]);
        });
        if (left == 0) {
            break;
        }
        if (sweeps == MOST_SWEEPS) {
            return false;
        }
        sweep<T, MOST>(n + n % 2, norms, a, v);
    }
    // Rotations are a little more or less than unitary; that shows mostly in the lengths.
    for_each_entry<MOST>([&](int i, int j) {
        const Real<T> value = real(a[j][j]), other = real(a[i][i]);
        const int rank = lane_sum<MOST>(int{i < n && (other < value || (other == value && i < j))});
        v[j][i] = inverse_sqrt(lane_sum<MOST>(abs2(v[j][i]))) * v[j][i];
        if (i == 0) {
            ranks[j] = rank;
        }
    });
    __syncthreads();
    return true;
}

} // namespace gpu
