// Brings a strip of one factor of a product into LDS, while the last strip is being multiplied.
#pragma once

#include "product_tiles.h"

namespace gpu {

// Indexed as (outer, inner), where outer is a row of C for the left factor, a column for the right.
template <class T>
struct Factor {
    Matrix<T> matrix;
    bool outer_is_row, conjugate;
};

enum class Storage {
    Any,
    ByRows,   // outer is known to be the row
    Symmetric // its lower triangle is read by rows, and the rest as the adjoint of that
};

// Walks along the inner index, a strip at a time. DIRECT copies go straight to LDS; the others wait
// in registers until finish().
//
// A thread takes every STEP-th entry of one row of the stored matrix, and its neighbours take the
// rows below, at least four together. Where alignment allows, an entry is 16 bytes of a column.
template <class T, int WIDTH, int DEPTH, bool DIRECT, Storage STORAGE>
class Loader {
  public:
    using Target = Strip<T, DEPTH, WIDTH>;

    EGP_INLINE void open(const Factor<T> &factor, int member, int first_outer, int first_inner,
                         int end_inner) {
        const Matrix<T> m = factor.matrix.member(member);
        const bool by_rows = STORAGE == Storage::ByRows || factor.outer_is_row;
        const bool wide = CAN_WIDEN && by_rows && first_outer + WIDTH <= m.rows &&
                          (reinterpret_cast<uintptr_t>(m.data) | m.ld * sizeof(T)) % 16 == 0;
        const int t = recomputed(thread());
        const int flat = wide ? t * RUN : t;
        const int outer = by_rows ? flat % WIDTH : t / 4 % 4 + t / (4 * DEPTH) * 4;
        const int inner = by_rows ? flat / WIDTH : t % 4 + t / 16 % (DEPTH / 4) * 4;
        const int row = by_rows ? first_outer + outer : first_inner + inner;
        const int col = by_rows ? first_inner + inner : first_outer + outer;

        walk = wide ? Walk::Wide : by_rows ? Walk::Inner : Walk::Outer;
        entry = &m(row, col);
        stride = m.ld * (wide ? STEP<Walk::Wide> : by_rows ? STEP<Walk::Inner> : STEP<Walk::Outer>);
        place = Target::index(inner, outer);
        inner_left = end_inner - first_inner - inner;
        outer_left = (by_rows ? m.rows : m.cols) - first_outer - outer;
        triangle_left = row - col + by_rows;
    }

    EGP_INLINE void start(Target &strip) {
        const auto within_triangle = [&](int extent) {
            return TRIANGULAR ? min(extent, triangle_left) : extent;
        };
        if (CAN_WIDEN && walk == Walk::Wide) {
            copy<Walk::Wide>(strip, inner_left);
        } else if (walks_inner()) {
            copy<Walk::Inner>(strip, outer_left > 0 ? within_triangle(inner_left) : 0);
            triangle_left -= DEPTH;
        } else {
            copy<Walk::Outer>(strip, inner_left > 0 ? within_triangle(outer_left) : 0);
            triangle_left += DEPTH;
        }
        inner_left -= DEPTH;
    }

    // Only if not DIRECT.
    EGP_INLINE void finish(Target &strip) const {
        if (walks_inner()) {
            store<Walk::Inner>(strip);
        } else {
            store<Walk::Outer>(strip);
        }
    }

  private:
    enum class Walk { Wide, Inner, Outer }; // the index that a thread's entries step along
    static constexpr bool TRIANGULAR = STORAGE == Storage::Symmetric;
    static constexpr int RUN = 16 / sizeof(T);
    template <Walk WALK>
    static constexpr int STEP =
        WALK == Walk::Outer ? PRODUCT_THREADS / DEPTH
                            : PRODUCT_THREADS * (WALK == Walk::Wide ? RUN : 1) / WIDTH;
    template <Walk WALK>
    static constexpr int COUNT = (WALK == Walk::Outer ? WIDTH : DEPTH) / STEP<WALK>;
    static constexpr bool CAN_WIDEN = DIRECT && !TRIANGULAR && COUNT<Walk::Wide> > 0;

    EGP_INLINE bool walks_inner() const {
        return STORAGE == Storage::ByRows || walk == Walk::Inner;
    }

    template <Walk WALK>
    EGP_INLINE T &target(Target &strip, int e) const {
        const int offset = e * STEP<WALK>;
        return strip.data[WALK == Walk::Outer ? Target::offset(place, 0, offset)
                                              : Target::offset(place, offset, 0)];
    }

    // Entries from `extent` columns on are zeros.
    template <Walk WALK>
    EGP_INLINE void copy(Target &strip, int extent) {
        const T *from = entry;
#pragma unroll
        for (int e = 0; e < COUNT<WALK>; e++, from += stride) {
            const bool inside = e * STEP<WALK> < extent;
            const bool diagonal = IS_COMPLEX<T> && TRIANGULAR && WALK == Walk::Inner &&
                                  e * STEP<WALK> == triangle_left - 1;
            if constexpr (WALK == Walk::Wide) {
                start_lds_copy(reinterpret_cast<double2 *>(&target<WALK>(strip, e)),
                               reinterpret_cast<const double2 *>(from), inside ? 16 : 0);
            } else if constexpr (DIRECT) {
                start_lds_copy(&target<WALK>(strip, e), from,
                               !inside    ? 0
                               : diagonal ? sizeof(Real<T>)
                                          : sizeof(T));
            } else {
                held[e] = !inside ? T{} : diagonal ? drop_imag(*from) : *from;
            }
        }
        entry = WALK == Walk::Outer ? entry + DEPTH : from;
    }

    template <Walk WALK>
    EGP_INLINE void store(Target &strip) const {
#pragma unroll
        for (int e = 0; e < COUNT<WALK>; e++) {
            target<WALK>(strip, e) = held[e];
        }
    }

    T held[DIRECT ? 1 : WIDTH * DEPTH / PRODUCT_THREADS];
    const T *entry;
    int64_t stride;
    int place, inner_left, outer_left, triangle_left;
    Walk walk;
};

} // namespace gpu
