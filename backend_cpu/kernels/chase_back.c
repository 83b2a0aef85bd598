/* Applies the chase's reflectors. Threads own columns of X, and never meet. A window of a strip of
 * X is copied so that each row is a few vectors; then a reflector needs no sums across lanes. */
#include "../band.h"
#include "kernels.h"

enum {
    FUSED = 4, /* reflectors of successive sweeps, each a row below the last */
    STRIP_VECTORS = REGISTERS == 32 ? 4 - IS_COMPLEX : 3 - IS_COMPLEX,
    STRIP = STRIP_VECTORS * LANES,
    POSITIONS = CHASE_BACK_POSITIONS,
    SWEEPS = PACKED_BYTES / (sizeof(band_vector) * POSITIONS) / (sizeof(scalar) == 4 ? 2 : 1),
    WINDOW = SWEEPS + POSITIONS * B,
    /* Fetched with each fused step, they add up to the next strip's window. */
    LINES_AHEAD = WINDOW * STRIP_VECTORS * VECTOR_BYTES / CACHE_LINE / (POSITIONS * SWEEPS / FUSED)
};

typedef struct fused {
    band_vector v[FUSED];
    scalar products[FUSED][FUSED]; /* vᵢᴴ vⱼ, for i < j */
} fused;

typedef vec strip_row[STRIP_VECTORS];

typedef struct workspace {
    fused reflectors[POSITIONS][SWEEPS / FUSED];
    strip_row window[WINDOW];
} workspace;

static_assert(sizeof(workspace) <= THREAD_BYTES, "no room");

static void gather_reflectors(egp_view a, int64_t s, int64_t top, fused *f) {
    for (int64_t j = 0; j < FUSED; j++) {
        const int64_t length = a.rows - top - j;
        const scalar *stored = length > 0 ? stored_vector(a, s + j, top + j).data : a.data;
        for (int64_t i = 0; i < B; i += LANES) {
            f->v[j].vectors[i / LANES] = load_lanes(stored + i, 0, length - i);
        }
    }
}

static void relate_reflectors(fused *f) {
    for (int64_t j = 1; j < FUSED; j++) {
        for (int64_t i = 0; i < j; i++) {
            inner sum = {};
            for (int64_t row = 0; row < B; row += LANES) {
                const vec shifted = load_lanes(f->v[i].entries + row + j - i, 0, B - (j - i) - row);
                sum = plus_inner(sum, shifted, f->v[j].vectors[row / LANES]);
            }
            f->products[i][j] = total(sum);
        }
    }
}

/* In one row, for the reflectors from `first` to `last`: w += vᴴ x, or else x −= v w. */
INLINE void visit_row(bool updating, const fused *f, int64_t row, int first, int last,
                      strip_row w[FUSED], strip_row *rows) {
    strip_row x;
    UNROLLED for (int q = 0; q < STRIP_VECTORS; q++) {
        x[q] = rows[row][q];
    }
    UNROLLED for (int j = first; j <= last; j++) {
        const scalar entry = f->v[j].entries[row - j];
        UNROLLED for (int q = 0; q < STRIP_VECTORS; q++) {
            if (updating) {
                x[q] = minus_times(x[q], entry, w[j][q]);
            } else {
                w[j][q] = plus_conjugate_times(w[j][q], entry, x[q]);
            }
        }
    }
    UNROLLED for (int q = 0; q < STRIP_VECTORS * updating; q++) {
        rows[row][q] = x[q];
    }
}

INLINE void visit_rows(bool updating, const fused *f, strip_row w[FUSED], strip_row *rows) {
    UNROLLED for (int row = 0; row < FUSED - 1; row++) {
        visit_row(updating, f, row, 0, row, w, rows);
    }
    for (int64_t row = FUSED - 1; row < B; row++) {
        visit_row(updating, f, row, 0, FUSED - 1, w, rows);
    }
    UNROLLED for (int past = 0; past < FUSED - 1; past++) {
        visit_row(updating, f, B + past, past + 1, FUSED - 1, w, rows);
    }
}

/* X = H₀ H₁ H₂ H₃ X */
[[gnu::noinline]] static void apply_fused(const fused *restrict f, strip_row *restrict rows) {
    strip_row w[FUSED];
    UNROLLED for (int i = 0; i < FUSED * STRIP_VECTORS; i++) {
        w[i / STRIP_VECTORS][i % STRIP_VECTORS] = (vec){};
    }
    visit_rows(false, f, w, rows);
    UNROLLED for (int j = FUSED - 1; j > 0; j--) {
        UNROLLED for (int i = 0; i < j; i++) {
            UNROLLED for (int q = 0; q < STRIP_VECTORS; q++) {
                w[i][q] = minus_times(w[i][q], f->products[i][j], w[j][q]);
            }
        }
    }
    __asm__("" ::: "memory"); /* or the first pass's loads are kept, and spill the sums */
    visit_rows(true, f, w, rows);
}

/* SWEEPS sweeps from s, at POSITIONS positions from the row `top`: each position in turn, and there
 * the last sweep first. */
static void apply_patch(egp_view a, int64_t s, int64_t top, egp_view x, workspace *space) {
    const int64_t height = at_most(a.rows - top, WINDOW);
    int64_t counts[POSITIONS];
    for (int64_t k = 0; k < POSITIONS; k++) {
        counts[k] = (at_most(height - k * B, SWEEPS) + FUSED - 1) / FUSED;
    }
    for (int64_t i = 0; i < counts[0]; i++) {
        for (int64_t k = 0; k < POSITIONS && i < counts[k]; k++) {
            gather_reflectors(a, s + i * FUSED, top + k * B + i * FUSED, &space->reflectors[k][i]);
        }
    }
    for (int64_t k = 0; k < POSITIONS; k++) {
        for (int64_t i = 0; i < counts[k]; i++) {
            relate_reflectors(&space->reflectors[k][i]);
        }
    }
    /* The window starts a row early, where the columns of X are likely to be aligned. */
    x = egp_block(x, top - 1, 0, at_most(height + 1, WINDOW), x.cols);
    for (int64_t left = 0; left < x.cols; left += STRIP) {
        const int64_t width = at_most(x.cols - left, STRIP), clean = width < STRIP ? 0 : x.rows;
        memset(space->window + clean, 0,
               (at_most(x.rows + B + FUSED, WINDOW) - clean) * sizeof(strip_row));
        scalar *window = (scalar *)space->window;
        KERNEL(transpose)(false, true, x.rows, width, &AT(x, 0, left), x.ld, window, STRIP);
        int64_t coming_row = 0, coming_column = left + STRIP;
        for (int64_t k = 0; k < POSITIONS; k++) {
            for (int64_t i = counts[k] - 1; i >= 0; i--) {
                for (int line = 0; line < LINES_AHEAD && coming_column < x.cols; line++) {
                    __builtin_prefetch(&AT(x, coming_row, coming_column), 0, 2);
                    coming_row += CACHE_LINE / sizeof(scalar);
                    coming_column += coming_row >= x.rows;
                    coming_row = coming_row >= x.rows ? 0 : coming_row;
                }
                apply_fused(&space->reflectors[k][i], space->window + 1 + k * B + i * FUSED);
            }
        }
        for (int64_t j = 0; j < width; j += LANES) {
            KERNEL(transpose)
            (false, false, at_most(width - j, LANES), x.rows, window + j, STRIP,
             &AT(x, 0, left + j), x.ld);
        }
    }
}

static void apply_to_columns(egp_view a, egp_view x, span own, void *scratch) {
    x = egp_block(x, 0, own.first, x.rows, own.end - own.first);
    for (int64_t s = (a.rows - 2) / SWEEPS * SWEEPS; x.cols > 0 && s >= 0; s -= SWEEPS) {
        for (int64_t top = s + 1; top < a.rows; top += (int64_t)POSITIONS * B) {
            apply_patch(a, s, top, x, scratch);
        }
    }
}

egp_status KERNEL(chase_back)(egp_context *ctx, egp_view a, egp_view x) {
    const double work = (double)x.rows * (double)x.rows * (double)x.cols;
    const team threads = new_team(ctx, threads_for(x.type, x.rows, work));
    if (!threads.scratch) {
        return EGP_NO_MEMORY;
    }
    ON_THREADS(threads.size, apply_to_columns(a, x, share(x.cols, STRIP, rank, ranks),
                                              member_of(threads, rank).scratch))
    return EGP_OK;
}
