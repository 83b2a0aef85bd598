/* trsm and trmm, halved until nearly all the work is in products; and potrf. */
#include "kernels.h"

enum {
    LEAF = TRIANGLE_LEAF,
    WHOLE = UNCUT_TRIANGLE_UP_TO,
    STRIP_VECTORS = 4,
    STRIP = STRIP_VECTORS * LANES
};

typedef struct operation {
    bool solve, left;
    egp_trans trans;
} operation;

/* Whether an entry of the result involves those before it, or those after. */
static bool uses_earlier(operation op) {
    return op.left == (op.trans == EGP_PLAIN);
}

/* x holds right-hand sides side by side, in that many vectors, and t(j, k) is what entry k adds to
 * entry j. */
INLINE void apply_to_strip(operation op, int64_t n, int vectors, scalar t[WHOLE][WHOLE],
                           vec x[WHOLE][STRIP_VECTORS]) {
    const bool earlier = uses_earlier(op);
    for (int64_t step = 0; step < n; step++) {
        const int64_t j = op.solve == earlier ? step : n - 1 - step;
        const real pivot = (real)t[j][j];
        vec sum[STRIP_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            sum[v] = (op.solve ? 1 : pivot) * x[j][v];
        }
        /* The entry that was solved last comes last, so that this one need not wait for it. */
        const int64_t stride = earlier ? 1 : -1;
        for (int64_t k = earlier ? 0 : n - 1; k != j; k += stride) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sum[v] = plus_times(sum[v], t[j][k], x[k][v]);
            }
        }
        UNROLLED for (int v = 0; v < vectors; v++) {
            x[j][v] = (op.solve ? pivot : 1) * sum[v];
        }
    }
}

static void apply_leaf(operation op, egp_view l, egp_view b) {
    const int64_t n = l.rows, count = op.left ? b.cols : b.rows;
    scalar t[WHOLE][WHOLE];
    for (int64_t j = 0; j < n; j++) {
        t[j][j] = op.solve ? 1 / (real)AT(l, j, j) : (real)AT(l, j, j);
        for (int64_t i = j + 1; i < n; i++) {
            const scalar entry = op.trans == EGP_PLAIN ? AT(l, i, j) : conjugate(AT(l, i, j));
            t[i][j] = t[j][i] = op.solve ? -entry : entry;
        }
    }
    vec x[WHOLE][STRIP_VECTORS];
    for (int64_t first = 0; first < count; first += STRIP) {
        const int64_t width = at_most(count - first, STRIP);
        if (op.left) {
            if (LANES < width && width < STRIP) {
                memset(x, 0, n * sizeof *x);
            }
            KERNEL(transpose)(false, true, n, width, &AT(b, 0, first), b.ld, (scalar *)x, STRIP);
        }
        for (int64_t j = 0; !op.left && j < n; j++) {
            UNROLLED for (int64_t i = 0; i < STRIP; i += LANES) {
                x[j][i / LANES] = load_lanes(&AT(b, first + i, j), 0, width - i);
            }
        }
        width > LANES ? apply_to_strip(op, n, STRIP_VECTORS, t, x) : apply_to_strip(op, n, 1, t, x);
        if (op.left) {
            KERNEL(transpose)(false, false, width, n, (scalar *)x, STRIP, &AT(b, 0, first), b.ld);
        }
        for (int64_t j = 0; !op.left && j < n; j++) {
            UNROLLED for (int64_t i = 0; i < STRIP; i += LANES) {
                store_lanes(&AT(b, first + i, j), 0, width - i, x[j][i / LANES]);
            }
        }
    }
}

static void apply(team threads, operation op, egp_view l, egp_view b) {
    const int64_t n = l.rows;
    if (n <= WHOLE) {
        apply_leaf(op, l, b);
        return;
    }
    const int64_t h = round_up((n + 1) / 2, LEAF), rest = n - h;
    const egp_view ls[] = {egp_block(l, 0, 0, h, h), egp_block(l, h, h, rest, rest)};
    const egp_view bs[] = {op.left ? egp_block(b, 0, 0, h, b.cols) : egp_block(b, 0, 0, b.rows, h),
                           op.left ? egp_block(b, h, 0, rest, b.cols)
                                   : egp_block(b, 0, h, b.rows, rest)};
    const egp_view l21 = egp_block(l, h, 0, rest, h);
    /* One half feeds the other: after it is solved, or before it is multiplied. */
    const int target = uses_earlier(op), source = !target, first = op.solve ? source : target;
    const double sign = op.solve ? -1 : 1;
    apply(threads, op, ls[first], bs[first]);
    if (op.left) {
        KERNEL(multiply)(threads, op.trans, EGP_PLAIN, sign, l21, bs[source], 1, bs[target]);
    } else {
        KERNEL(multiply)(threads, EGP_PLAIN, op.trans, sign, bs[source], l21, 1, bs[target]);
    }
    apply(threads, op, ls[!first], bs[!first]);
}

static void apply_share(team thread, operation op, egp_view l, egp_view b, int rank, int ranks) {
    const span own = share(op.left ? b.cols : b.rows, at_least(LANES, 8), rank, ranks);
    const int64_t count = own.end - own.first;
    if (count > 0) {
        apply(thread, op, l,
              op.left ? egp_block(b, 0, own.first, b.rows, count)
                      : egp_block(b, own.first, 0, count, b.cols));
    }
}

/* Threads share out the right-hand sides if there are enough, and else each product. */
void KERNEL(triangular)(team threads, bool solve, egp_side side, egp_trans trans, egp_view l,
                        egp_view b) {
    const operation op = {solve, side == EGP_LEFT, trans};
    const int64_t count = op.left ? b.cols : b.rows;
    if (count < (int64_t)8 * threads.size && count * 8 < l.rows) {
        apply(threads, op, l, b);
        return;
    }
    ON_THREADS(threads.size, apply_share(member_of(threads, rank), op, l, b, rank, ranks))
}

static egp_status operate(egp_context *ctx, bool solve, egp_side side, egp_trans trans, egp_view l,
                          egp_view b) {
    const double work = (double)b.rows * (double)b.cols * (double)l.rows;
    const team threads = new_team(ctx, threads_for(b.type, at_least(b.rows, b.cols), work));
    if (!threads.scratch) {
        return EGP_NO_MEMORY;
    }
    KERNEL(triangular)(threads, solve, side, trans, l, b);
    return EGP_OK;
}

egp_status KERNEL(trsm)(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return operate(ctx, true, side, trans, l, b);
}

egp_status KERNEL(trmm)(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return operate(ctx, false, side, trans, l, b);
}

egp_status KERNEL(potrf)(egp_context *, egp_view a, int64_t offset, egp_view info) {
    for (int64_t j = 0; j < a.rows; j++) {
        scalar *column = &AT(a, j, j);
        const int64_t length = a.rows - j;
        KERNEL(add_columns)
        (-1, egp_block(a, j, 0, length, j), EGP_ADJOINT, &AT(a, j, 0), a.ld, column);
        const real pivot = (real)column[0];
        if (!(pivot > 0)) {
            report_pivot(info, offset + j + 1);
            break;
        }
        const real root = (real)sqrt((double)pivot);
        scale_run(length, 1 / root, column);
        column[0] = root;
    }
    return EGP_OK;
}
