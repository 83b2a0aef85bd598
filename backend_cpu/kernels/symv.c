/* A symmetric matrix times a vector, in one pass over its triangle. Each thread has its own
 * columns, and its own sum of their products. */
#include "kernels.h"

enum { GROUP = SYMV_COLUMNS };

/* y += the product of the columns from `left`, and of the rows that mirror them. */
static void pass_group(egp_view a, int64_t left, const scalar *x, scalar *restrict y) {
    const int64_t top = at_most(left + GROUP, a.rows);
    for (int64_t j = left; j < top; j++) {
        y[j] += (real)AT(a, j, j) * x[j];
        for (int64_t i = j + 1; i < top; i++) {
            y[i] += times(AT(a, i, j), x[j]);
            y[j] += times(conjugate(AT(a, i, j)), x[i]);
        }
    }
    if (top == a.rows) {
        return;
    }
    const scalar *columns = &AT(a, 0, left);
    inner sums[GROUP] = {};
    int64_t i = top;
    for (; i + LANES <= a.rows; i += LANES) {
        const vec xi = load(x + i);
        vec sum = load(y + i), turned = ZERO;
        UNROLLED for (int c = 0; c < GROUP; c++) {
            __builtin_prefetch((const char *)(columns + i + c * a.ld) + SYMV_AHEAD);
            const vec entries = load(columns + i + c * a.ld);
            sum += (real)x[left + c] * entries;
            turned += imaginary(x[left + c]) * entries;
            sums[c] = plus_inner(sums[c], entries, xi);
        }
        store(y + i, IS_COMPLEX ? sum + times_i(turned) : sum);
    }
    const vec last = load_lanes(x + i, 0, a.rows - i);
    vec sum = load_lanes(y + i, 0, a.rows - i);
    UNROLLED for (int c = 0; c < GROUP; c++) {
        const vec entries = load_lanes(columns + i + c * a.ld, 0, a.rows - i);
        sum = plus_times(sum, x[left + c], entries);
        y[left + c] += total(plus_inner(sums[c], entries, last));
    }
    store_lanes(y + i, 0, a.rows - i, sum);
}

/* A reduction calls with one row fewer each time. So the passes go to and fro, and each starts with
 * what the last has left in the cache. */
static void pass_part(egp_view a, int part, int parts, const scalar *x, scalar *y) {
    const span own = share_area(a, GROUP, part, parts);
    const int64_t groups = (own.end - own.first + GROUP - 1) / GROUP;
    memset(y, 0, a.rows * sizeof(scalar));
    for (int64_t k = 0; k < groups; k++) {
        pass_group(a, own.first + (a.rows % 2 ? k : groups - 1 - k) * GROUP, x, y);
    }
}

egp_status KERNEL(symv)(egp_context *ctx, double alpha, egp_view a, egp_view x, double beta,
                        egp_view y) {
    if (a.rows * sizeof(scalar) > THREAD_BYTES) {
        return TYPED(egp_blas_symv)(ctx, alpha, a, x, beta, y);
    }
    const team threads =
        new_team(ctx, threads_for(a.type, a.rows, SYMV_COST * (double)(a.rows * a.rows)));
    if (!threads.scratch) {
        return EGP_NO_MEMORY;
    }
    ON_THREADS(
        threads.size, for (int part = rank; part < threads.size; part += ranks) {
            pass_part(a, part, threads.size, x.data, (scalar *)member_of(threads, part).scratch);
        })
    scalar *out = y.data;
    for (int64_t i = 0; i < a.rows; i += LANES) {
        vec sum = ZERO;
        for (int part = 0; part < threads.size; part++) {
            sum += load_lanes((scalar *)member_of(threads, part).scratch + i, 0, a.rows - i);
        }
        sum *= (real)alpha;
        store_lanes(out + i, 0, a.rows - i,
                    beta == 0 ? sum : sum + (real)beta * load_lanes(out + i, 0, a.rows - i));
    }
    return EGP_OK;
}
