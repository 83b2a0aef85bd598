/* The fused reductions, which make one reflector for each column. */
#include "kernels.h"

/* ---- band_panel ---- */

enum { B = EGP_BANDWIDTH };

/* What a thread tells the others about column j. Columns take turns in two of these, so that one
 * barrier is enough. */
typedef struct message {
    scalar products[B]; /* of each column with column j, over the thread's rows below j */
    scalar row[B];      /* row j, from the first thread */
} message;

static message *message_of(team threads, int rank, int64_t j) {
    return (message *)member_of(threads, rank).scratch + j % 2;
}

/* A = A − v yᴴ */
static void subtract_outer(const scalar *v, const scalar *y, egp_view a) {
    for (int64_t j = 0; j < a.cols; j++) {
        scalar *column = &AT(a, 0, j);
        const scalar factor = y[j];
        int64_t i = 0;
        for (; i + LANES <= a.rows; i += LANES) {
            store(column + i, minus_conjugate_times(load(column + i), factor, load(v + i)));
        }
        const int64_t rest = a.rows - i;
        store_lanes(column + i, 0, rest,
                    minus_conjugate_times(load_lanes(column + i, 0, rest), factor,
                                          load_lanes(v + i, 0, rest)));
    }
}

/* Each thread keeps to its own rows. The first has all those of R. */
static void factor_rows(team threads, egp_view p, egp_view r, egp_view u, int rank, int ranks) {
    const int busy = (int)at_most(threads.size, ranks);
    if (rank >= busy) {
        for (int64_t j = 0; j <= r.rows; j++) {
            barrier(ranks);
        }
        return;
    }
    const span own = share(p.rows, B, rank, busy);
    scalar gram[B][B] = {}; /* Vᴴ V, column by column */
    for (int64_t j = 0; j < B; j++) {
        gram[j][j] = 1;
    }
    for (int64_t j = 0; j < r.rows; j++) {
        const int64_t top = at_least(own.first, j + 1);
        const egp_view below = egp_block(p, top, 0, own.end - top, B);
        scalar *v = &AT(below, 0, j);
        message *mine = message_of(threads, rank, j);
        memset(mine->products, 0, sizeof mine->products);
        KERNEL(add_inner_products)(1, below, v, mine->products);
        for (int64_t c = 0; rank == 0 && c < B; c++) {
            mine->row[c] = AT(p, j, c);
        }
        barrier(ranks);

        /* y = Pᴴ v */
        scalar y[B] = {};
        for (int other = 0; other < busy; other++) {
            for (int64_t c = 0; c < B; c += LANES) {
                store(y + c, load(y + c) + load(message_of(threads, other, j)->products + c));
            }
        }
        const scalar *row = message_of(threads, 0, j)->row;
        const reflector h = reflector_of(row[j], (real)y[j]);
        const real scale = (real)(1 / h.divisor);
        for (int64_t c = 0; c < B; c += LANES) {
            store(y + c, plus_times(scale * load(y + c), h.head, conjugates(load(row + c))));
        }
        for (int64_t c = 0; c < j; c++) {
            gram[c][j] = conjugate(y[c]);
        }
        scale_run(below.rows, scale, v);
        subtract_outer(v, y + j + 1, egp_block(below, 0, j + 1, below.rows, B - j - 1));
        for (int64_t c = j; rank == 0 && c < B; c++) {
            AT(r, j, c) = c == j ? h.beta : row[c] - times(h.head, conjugate(y[c]));
            AT(p, j, c) = c == j ? h.head : 0;
        }
    }
    barrier(ranks); /* the products below overwrite the messages */

    /* U = V S⁻ᴴ, as in back_transform.c */
    const egp_view rows = egp_block(u, own.first, 0, own.end - own.first, B);
    for (int64_t j = 0; j < B; j++) {
        memcpy(&AT(rows, 0, j), &AT(p, own.first, j), rows.rows * sizeof(scalar));
    }
    KERNEL(triangular)
    (member_of(threads, rank), true, EGP_RIGHT, EGP_ADJOINT, egp_host_matrix(p.type, B, B, gram, B),
     rows);
}

egp_status KERNEL(band_panel)(egp_context *ctx, egp_view p, egp_view r, egp_view u) {
    const int size =
        (int)at_most(most_threads(p.type, p.rows), p.rows * PARTS / PANEL_ROWS_PER_THREAD);
    const team threads = new_team(ctx, size < LEAST_PANEL_THREADS ? 1 : size);
    if (!threads.scratch) {
        return EGP_NO_MEMORY;
    }
    ON_THREADS(threads_if(threads.size > 1), factor_rows(threads, p, r, u, rank, ranks))
    return EGP_OK;
}

/* ---- tridiagonalize: unblocked, on a copy that is padded to whole vectors ---- */

enum { FITTING = REGISTERS / 8 / PARTS, GROUP = (int)FITTING < LANES ? (int)FITTING : LANES };

typedef struct reduction {
    egp_view a;
    scalar *v, *w;        /* A stands for A − v wᴴ − w vᴴ */
    scalar *next;         /* the vector after v */
    scalar *lower, *rest; /* A next: from below the diagonal, and from the other entries */
} reduction;

/* One pass over GROUP columns both updates them and multiplies by them. */
static void pass_columns(const reduction *s, int64_t left) {
    scalar *a = &AT(s->a, 0, left), *lower = s->lower;
    const scalar *v = s->v, *w = s->w, *next = s->next;
    const int64_t ld = s->a.ld, end = s->a.rows, top = left / LANES * LANES;
    scalar vs[GROUP], ws[GROUP], nexts[GROUP];
    inner sums[GROUP];
    vec y = load(lower + top);
    UNROLLED for (int c = 0; c < GROUP; c++) {
        vs[c] = v[left + c], ws[c] = w[left + c], nexts[c] = next[left + c];
        vec x = minus_conjugate_times(load(a + top + c * ld), ws[c], load(v + top));
        x = minus_conjugate_times(x, vs[c], load(w + top));
        store(a + top + c * ld, x);
        x = after_lane((int)(left - top) + c, x);
        y = plus_times(y, nexts[c], x);
        sums[c] = plus_inner((inner){}, x, load(next + top));
    }
    store(lower + top, y);
    for (int64_t i = top + LANES; i < end; i += LANES) {
        const vec vi = load(v + i), wi = load(w + i), nexti = load(next + i);
        y = load(lower + i);
        vec turned = {};
        UNROLLED for (int c = 0; c < GROUP; c++) {
            vec x = minus_conjugate_times(load(a + i + c * ld), ws[c], vi);
            x = minus_conjugate_times(x, vs[c], wi);
            store(a + i + c * ld, x);
            y += (real)nexts[c] * x;
            turned += imaginary(nexts[c]) * x;
            sums[c] = plus_inner(sums[c], x, nexti);
        }
        store(lower + i, IS_COMPLEX ? y + times_i(turned) : y);
    }
    UNROLLED for (int c = 0; c < GROUP; c++) {
        s->rest[left + c] = total(sums[c]) + (real)a[left + c + c * ld] * nexts[c];
    }
}

/* Finishes column j, and makes its vector `next`. Returns the beta. */
static scalar reflect_column(const reduction *s, int64_t j) {
    scalar *column = &AT(s->a, 0, j);
    const int64_t top = j / LANES * LANES;
    const scalar vj = s->v[j], wj = s->w[j];
    inner tail = {};
    for (int64_t i = top; i < s->a.rows; i += LANES) {
        vec x = minus_conjugate_times(load(column + i), wj, load(s->v + i));
        x = minus_conjugate_times(x, vj, load(s->w + i));
        store(column + i, x);
        x = after_lane((int)(j + 1 - i), x);
        store(s->next + i, x);
        tail.re += x * x;
    }
    const reflector h = reflector_of(j + 1 < s->a.rows ? column[j + 1] : 0, (real)total(tail));
    for (int64_t i = top; i < s->a.rows; i += LANES) {
        const vec x = load(s->next + i) / (real)h.divisor;
        const vec ones = conjugates((vec){} + 1) / 2 + (real)0.5; /* 1 in each lane */
        const vec unit = after_lane((int)(j - i), ones) - after_lane((int)(j + 1 - i), ones);
        store(s->next + i, i <= j + 1 ? plus_times(x, h.head, unit) : x);
        store(s->lower + i, (vec){});
    }
    return h.beta;
}

egp_status KERNEL(tridiagonalize)(egp_context *ctx, egp_view a, egp_view sub) {
    const int64_t n = a.rows, rows = round_up(n, LANES);
    if (n > UNBLOCKED_UP_TO) {
        return EGP_DECLINED;
    }
    /* An odd number of vectors keeps the columns apart in the cache. */
    const egp_view all = egp_scratch(ctx, a.type, (rows / LANES | 1) * LANES, rows + 5);
    if (!all.data) {
        return EGP_NO_MEMORY;
    }
    reduction s = {egp_block(all, 0, 0, rows, rows),
                   &AT(all, 0, rows),
                   &AT(all, 0, rows + 1),
                   &AT(all, 0, rows + 2),
                   &AT(all, 0, rows + 3),
                   &AT(all, 0, rows + 4)};
    memset(s.v, 0, 5 * all.ld * sizeof(scalar));
    for (int64_t j = 0; j < rows; j++) {
        for (int64_t i = j / LANES * LANES; i < rows; i += LANES) {
            store(&AT(all, i, j), j < n ? load_lanes(&AT(a, i, j), j - i, n - i) : (vec){});
        }
    }
    for (int64_t j = 0; j < n; j++) {
        AT(sub, j, 0) = reflect_column(&s, j);
        AT(a, j, j) = (real)AT(all, j, j);
        const int64_t top = (j + 1) / LANES * LANES;
        for (int64_t left = (j + 1) / GROUP * GROUP; left < n; left += GROUP) {
            pass_columns(&s, left);
        }
        scalar *const spent = s.v;
        s.v = s.next;
        s.next = spent;

        /* w = A v − v (vᴴ A v) / 2 */
        inner form = {};
        for (int64_t i = top; i < rows; i += LANES) {
            const vec y = after_lane((int)(j - i), load(s.lower + i) + load(s.rest + i));
            store(s.w + i, y);
            form.re += y * load(s.v + i);
            store_lanes(&AT(a, i, j), j + 1 - i, n - i, load(s.v + i));
        }
        const real half = (real)total(form) / 2;
        for (int64_t i = top; i < rows; i += LANES) {
            store(s.w + i, load(s.w + i) - half * load(s.v + i));
        }
    }
    return EGP_OK;
}
