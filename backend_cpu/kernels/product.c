/* Matrix products (after Goto and van de Geijn, 2008). Each thread has its own part of C. It packs
 * a block of op(A) for the second cache, and B streams past that, straight from where it is. */
#include "kernels.h"

/* A tile of C is summed in registers. */
enum {
    TILE_VECTORS = 3,
    TILE_ROWS = TILE_VECTORS * LANES,
    TILE_COLUMNS = REGISTERS / 4,
    DEPTH = sizeof(scalar) == 16 ? WIDE_PRODUCT_DEPTH : PRODUCT_DEPTH,
    /* The sums of a complex block's parts take half as much again. */
    PACKED = PACKED_BYTES / sizeof(scalar) / (2 + IS_COMPLEX) / 16 * 32
};

static_assert(PACKED_BYTES + sizeof(scalar) * DEPTH * PRODUCT_CHUNK <= THREAD_BYTES, "no room");

typedef struct product {
    egp_trans trans_a, trans_b;
    bool symmetric_a; /* held in its lower triangle */
    bool lower;       /* C is */
    bool both_ways;   /* A Bᴴ + B Aᴴ, in one pass over C */
    real alpha, beta;
    egp_view a, b, c;
} product;

/* ---- Packing ---- */

/* A block of op(A), as slivers of TILE_ROWS rows and `depth` columns. `data` is where its entry
 * (top, left) goes. */
typedef struct packed {
    scalar *data;
    int64_t top, left, depth;
} packed;

static scalar *packed_at(const packed *to, int64_t i, int64_t k) {
    const int64_t row = i - to->top;
    return to->data + (row / TILE_ROWS * to->depth + k - to->left) * TILE_ROWS + row % TILE_ROWS;
}

static void pack_plain(const egp_view *a, span rows, span terms, const packed *to) {
    enum { AHEAD = 4 }; /* columns */
    const int64_t height = rows.end - rows.first, sliver = to->depth * TILE_ROWS, ld = a->ld;
    scalar *first = packed_at(to, rows.first, terms.first);
    for (int64_t k = terms.first; k < terms.end; k++, first += TILE_ROWS) {
        const scalar *from = &AT(*a, rows.first, k);
        scalar *target = first;
        int64_t i = 0;
        for (; i + TILE_ROWS <= height; i += TILE_ROWS, target += sliver) {
            UNROLLED for (int64_t v = 0; v < TILE_ROWS; v += LANES) {
                __builtin_prefetch(from + i + v + AHEAD * ld, 0, 2);
                store(target + v, load(from + i + v));
            }
        }
        for (; i < height; i += LANES, target += LANES) {
            __builtin_prefetch(from + i + AHEAD * ld, 0, 2);
            store(target, load_lanes(from + i, 0, height - i));
        }
    }
}

static void pack_adjoint(const egp_view *a, span rows, span terms, const packed *to) {
    for (int64_t i = rows.first; terms.first < terms.end && i < rows.end; i += TILE_ROWS) {
        KERNEL(transpose)
        (true, true, terms.end - terms.first, at_most(rows.end - i, TILE_ROWS),
         &AT(*a, terms.first, i), a->ld, packed_at(to, i, terms.first), TILE_ROWS);
    }
}

static span common(span x, int64_t first, int64_t end) {
    return (span){at_least(x.first, first), at_most(x.end, end)};
}

static void pack_symmetric(const egp_view *a, span rows, span terms, const packed *to) {
    pack_plain(a, rows, common(terms, 0, rows.first), to);
    pack_adjoint(a, rows, common(terms, rows.end, terms.end), to);
    terms = common(terms, rows.first, rows.end);
    for (int64_t top = rows.first; terms.first < terms.end && top < rows.end; top += LANES) {
        const span few = common(rows, top, top + LANES), square = common(terms, top, few.end);
        pack_plain(a, few, common(terms, 0, top), to);
        pack_adjoint(a, few, common(terms, few.end, terms.end), to);
        for (int64_t k = square.first; k < square.end; k++) {
            scalar *column = packed_at(to, top, k);
            store(column, load_lanes(&AT(*a, top, k), k - top, few.end - top));
            for (int64_t i = top; i < k; i++) {
                column[i - top] = conjugate(AT(*a, k, i));
            }
            column[k - top] = (real)AT(*a, k, k);
        }
    }
}

/* Columns of Bᴴ, as slivers of TILE_COLUMNS columns and `depth` rows, each stored row by row. */
static void pack_rows(const egp_view *b, span columns, span terms, int64_t depth, scalar *to) {
    enum { AHEAD = 8, STEP = (int)TILE_COLUMNS < LANES ? (int)TILE_COLUMNS : LANES };
    const int64_t width = columns.end - columns.first, ld = b->ld;
    for (int64_t k = terms.first; k < terms.end; k++, to += TILE_COLUMNS) {
        const scalar *from = &AT(*b, columns.first, k);
        for (int64_t j = 0; j < width; j += TILE_COLUMNS) {
            __builtin_prefetch(from + j + AHEAD * ld, 0, 2);
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c += STEP) {
                const vec x =
                    conjugates(j + c + LANES <= width ? load(from + j + c)
                                                      : load_lanes(from + j + c, 0, width - j - c));
                memcpy(to + j * depth + c, &x, STEP * sizeof(scalar));
            }
        }
    }
}

/* ---- Tiles ---- */

/* Calls a function with the vectors that so many rows take, as a constant. */
#define WITH_VECTORS(rows, function, ...)                                                          \
    ((rows) > (int64_t)2 * LANES ? function(3, __VA_ARGS__)                                        \
     : (rows) > LANES            ? function(2, __VA_ARGS__)                                        \
                                 : function(1, __VA_ARGS__))

typedef struct tile {
    const scalar *a;
    const void *b;
    vec (*third)[TILE_VECTORS]; /* if complex */
    const char *ahead;          /* wanted soon */
    int64_t depth, b_down, b_across;
    scalar *c;
    int64_t ld, rows, cols;
    int64_t diagonal; /* the row at which column 0 meets it; far above if C is general */
    real alpha, beta;
} tile;

/* A complex product takes three real ones (Higham, 1992), with an error that is still small beside
 * |A| |B|: (a + a′i)(b + b′i) = ab − a′b′ + ((a + a′)(b + b′) − ab − a′b′) i. `first_two` holds ab
 * and a′b′ as a number's parts, and `third` holds the rest as imaginary parts. */
INLINE vec assembled(vec first_two, vec third) {
    return conjugates(first_two) - swapped(first_two) + third;
}

static void update_edge(const tile *t, vec sums[TILE_COLUMNS][TILE_VECTORS]) {
    for (int64_t j = 0; j < t->cols; j++) {
        scalar *c = t->c + j * t->ld;
        const int64_t first = t->diagonal + j;
        for (int64_t i = 0; i < t->rows; i += LANES) {
            vec x = t->alpha * sums[j][i / LANES];
            if (t->beta != 0) {
                x += t->beta * load_lanes(c + i, first - i, t->rows - i);
            }
            store_lanes(c + i, first - i, t->rows - i, x);
        }
        if (IS_COMPLEX && 0 <= first && first < t->rows) {
            c[first] = (real)c[first];
        }
    }
}

/* sums = Σ a(k) b(k), part by part. The reals of b come in pairs if `paired`. */
INLINE void sum_terms(int vectors, bool paired, const tile *t,
                      vec sums[TILE_COLUMNS][TILE_VECTORS]) {
    const int64_t parts = 1 + paired, down = t->b_down * parts;
    int64_t offsets[TILE_COLUMNS];
    UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
        offsets[j] = at_most(j, t->cols - 1) * t->b_across * parts;
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[j][v] = ZERO;
        }
    }
    const real *b = t->b;
    const char *ahead = t->ahead;
    for (const scalar *a = t->a, *end = a + t->depth * TILE_ROWS; a != end; a += TILE_ROWS) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += sizeof(scalar);
        UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
            const vec factor = paired ? repeated(b + offsets[j]) : b[offsets[j]] - ZERO;
            UNROLLED for (int64_t v = 0; v < vectors; v++) {
                sums[j][v] += factor * load(a + v * LANES);
            }
        }
        b += down;
    }
}

INLINE void update_tile(int vectors, const tile *t) {
    UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            __builtin_prefetch(t->c + at_most(j, t->cols - 1) * t->ld + v * LANES + LANES - 1, 1,
                               3);
        }
    }
    vec sums[TILE_COLUMNS][TILE_VECTORS];
    sum_terms(vectors, IS_COMPLEX, t, sums);

    const bool whole = t->rows == (int64_t)vectors * LANES && t->cols == TILE_COLUMNS &&
                       t->diagonal + TILE_COLUMNS <= 0;
    const real alpha = t->alpha, beta = t->beta;
    const int64_t ld = t->ld;
    scalar *c = t->c;
    vec edge[TILE_COLUMNS][TILE_VECTORS];
    UNROLLED for (int64_t j = 0; j < TILE_COLUMNS; j++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            const vec sum = IS_COMPLEX ? assembled(sums[j][v], t->third[j][v]) : sums[j][v];
            scalar *to = c + j * ld + v * LANES;
            if (!whole) {
                edge[j][v] = sum;
            } else {
                store(to, beta == 0 ? alpha * sum : alpha * sum + beta * load(to));
            }
        }
    }
    if (!whole) {
        update_edge(t, edge);
    }
}

[[gnu::noinline]] static void multiply_tile(const tile *t) {
    WITH_VECTORS(t->rows, update_tile, t);
}

/* ---- The third of a complex product, which two tiles share: one has each part's lanes ---- */

/* Of two slivers of A at a time. Vectors past the last row were not packed, and could trap. */
static void add_parts_of_a(const packed *block, int64_t rows, scalar *to) {
    const int64_t sliver = block->depth * TILE_ROWS;
    for (int64_t i = 0; i < rows; i += (int64_t)2 * TILE_ROWS, to += sliver) {
        const scalar *from = block->data + i * block->depth;
        for (int64_t k = 0; k < sliver; k += TILE_ROWS) {
            UNROLLED for (int64_t v = 0; v < TILE_ROWS; v += LANES) {
                const vec upper = i + v < rows ? load(from + k + v) : ZERO;
                const vec lower = i + TILE_ROWS + v < rows ? load(from + sliver + k + v) : ZERO;
                store(to + k + v, part_sums(upper, lower));
            }
        }
    }
}

/* Row by row. */
static void add_parts_of_b(const tile *t, real *to) {
    for (int64_t k = 0; k < t->depth; k++, to += TILE_COLUMNS) {
        UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
            const scalar *b = t->b;
            const scalar entry = b[k * t->b_down + at_most(j, t->cols - 1) * t->b_across];
            to[j] = (real)entry + imaginary(entry);
        }
    }
}

INLINE void find_thirds(int vectors, const tile *t, vec thirds[2][TILE_COLUMNS][TILE_VECTORS]) {
    vec sums[TILE_COLUMNS][TILE_VECTORS];
    sum_terms(vectors, false, t, sums);
    UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            thirds[0][j][v] = choose(places() % 2 == 1, swapped(sums[j][v]), ZERO);
            thirds[1][j][v] = choose(places() % 2 == 1, sums[j][v], ZERO);
        }
    }
}

[[gnu::noinline]] static void multiply_sums(const tile *t,
                                            vec thirds[2][TILE_COLUMNS][TILE_VECTORS]) {
    WITH_VECTORS(t->rows, find_thirds, t, thirds);
}

/* ---- One thread's part ---- */

static int64_t depth_of(const product *p) {
    return p->trans_b == EGP_PLAIN ? p->b.rows : p->b.cols;
}

/* Those rows and columns of C gain the terms that `block` holds. */
static void multiply_block(const product *p, span rows, span columns, span terms,
                           const packed *block) {
    const bool direct = p->trans_b == EGP_PLAIN;
    scalar *const a_sums = block->data + PACKED;
    scalar *const chunk = a_sums + (int64_t)IS_COMPLEX * PACKED / 2;
    real b_sums[IS_COMPLEX ? DEPTH * TILE_COLUMNS : 1];
    vec thirds[2][TILE_COLUMNS][TILE_VECTORS];
    if (IS_COMPLEX) {
        add_parts_of_a(block, rows.end - rows.first, a_sums);
    }
    tile t = {.depth = block->depth,
              .b_down = direct ? 1 : TILE_COLUMNS,
              .b_across = direct ? p->b.ld : 1,
              .ld = p->c.ld,
              .alpha = p->alpha,
              .beta = terms.first == 0 ? p->beta : 1};
    for (int64_t j = columns.first; j < columns.end; j += TILE_COLUMNS) {
        const int64_t in_chunk = (j - columns.first) % PRODUCT_CHUNK;
        if (!direct && in_chunk == 0) {
            const span next = common(columns, j, j + PRODUCT_CHUNK);
            pack_rows(&p->b, next, terms, t.depth, chunk);
            if (p->both_ways) {
                pack_rows(&p->a, next, terms, t.depth, chunk + t.depth / 2 * TILE_COLUMNS);
            }
        }
        t.b = direct ? &AT(p->b, terms.first, j) : chunk + in_chunk * t.depth;
        t.cols = at_most(columns.end - j, TILE_COLUMNS);
        t.a = block->data;
        if (IS_COMPLEX) {
            add_parts_of_b(&t, b_sums);
        }
        /* Each of the first tiles fetches one column of B for the next sliver. */
        int64_t coming = TILE_COLUMNS;
        for (int64_t i = rows.first, count = 0; i < rows.end;
             i += TILE_ROWS, t.a += t.depth * TILE_ROWS, count++) {
            t.rows = at_most(rows.end - i, TILE_ROWS);
            t.diagonal = p->lower ? j - i : -TILE_COLUMNS;
            t.c = &AT(p->c, i, j);
            t.ahead = (const char *)((const scalar *)t.b +
                                     at_most(coming++, 2 * TILE_COLUMNS - 1) * t.b_across);
            t.third = thirds[count % 2];
            if (IS_COMPLEX && count % 2 == 0 && t.diagonal < (int64_t)2 * TILE_ROWS) {
                multiply_sums(&(tile){.a = a_sums + count / 2 * t.depth * TILE_ROWS,
                                      .b = b_sums,
                                      .ahead = (const char *)b_sums,
                                      .depth = t.depth,
                                      .b_down = TILE_COLUMNS,
                                      .b_across = 1,
                                      .rows = t.rows,
                                      .cols = TILE_COLUMNS},
                              thirds);
            }
            if (t.diagonal < t.rows) {
                multiply_tile(&t);
            }
        }
    }
}

/* The length of the fewest equal steps, of at most `most` and in whole units, that cover `count`.
 */
static int64_t even_step(int64_t count, int64_t most, int64_t unit) {
    if (count <= most) {
        return at_least(count, 1);
    }
    const int64_t steps = (count + most - 1) / most;
    return round_up((count + steps - 1) / steps, unit);
}

static void multiply_part(const product *p, span rows, span columns, void *scratch) {
    const int64_t depth = depth_of(p), ways = 1 + p->both_ways;
    if (p->c.cols == 1 && p->trans_b == EGP_PLAIN && !p->symmetric_a &&
        columns.first < columns.end) {
        scalar *y = &AT(p->c, rows.first, 0);
        const int64_t height = rows.end - rows.first;
        p->beta == 0 ? (void)memset(y, 0, height * sizeof(scalar)) : scale_run(height, p->beta, y);
        if (p->trans_a == EGP_PLAIN) {
            KERNEL(add_columns)
            (p->alpha, egp_block(p->a, rows.first, 0, height, depth), EGP_PLAIN, p->b.data, 1, y);
        } else {
            KERNEL(add_inner_products)
            (p->alpha, egp_block(p->a, 0, rows.first, depth, height), p->b.data, y);
        }
        return;
    }
    const int64_t deep = even_step(depth, DEPTH / ways, 16);
    constexpr int64_t unit = (int64_t)PARTS * TILE_ROWS;
    const int64_t high =
        even_step(rows.end - rows.first, PACKED / (deep * ways) / unit * unit, unit);
    for (int64_t i = rows.first; columns.first < columns.end && i < rows.end; i += high) {
        const span some = common(rows, i, i + high);
        for (int64_t k = 0; k < at_least(depth, 1); k += deep) {
            const span terms = {k, at_most(k + deep, depth)};
            const packed block = {scratch, i, k, (terms.end - k) * ways};
            (p->symmetric_a            ? pack_symmetric
             : p->trans_a == EGP_PLAIN ? pack_plain
                                       : pack_adjoint)(&p->a, some, terms, &block);
            if (p->both_ways) {
                const packed second = {packed_at(&block, i, terms.end), i, k, block.depth};
                pack_plain(&p->b, some, terms, &second);
            }
            multiply_block(p, some, p->lower ? common(columns, 0, some.end) : columns, terms,
                           &block);
        }
    }
}

/* ---- Sharing out ---- */

/* Into how many parts the rows of C are best cut; the columns take the other factor. */
static int row_parts(const product *p, int threads) {
    int best = 1;
    int64_t least = INT64_MAX;
    for (int parts = 1; parts <= threads && threads > 1; parts++) {
        if (threads % parts != 0 || (p->lower && parts > 1 && p->c.rows < 4 * p->c.cols)) {
            continue;
        }
        const int64_t rows = round_up((p->c.rows + parts - 1) / parts, LANES);
        const int64_t cols = round_up((p->c.cols * parts + threads - 1) / threads, TILE_COLUMNS);
        const int64_t blocks = rows * at_most(depth_of(p), DEPTH) / PACKED + 1;
        const int64_t cost = rows * cols + PACKING_COST * rows + STREAMING_COST * cols * blocks;
        if (cost < least) {
            least = cost;
            best = parts;
        }
    }
    return best;
}

static void multiply_share(const product *p, int rank, int ranks, void *scratch) {
    const int down = row_parts(p, ranks), across = ranks / down, part = rank / down;
    const span columns = p->lower ? share_area(p->c, TILE_COLUMNS, part, across)
                                  : share(p->c.cols, TILE_COLUMNS, part, across);
    const int64_t top = p->lower ? columns.first / LANES * LANES : 0;
    const span rows = share(p->c.rows - top, LANES, rank % down, down);
    multiply_part(p, (span){top + rows.first, top + rows.end}, columns, scratch);
}

static int threads_of(const product *p) {
    const int64_t depth = depth_of(p);
    const double work = (double)p->c.rows * (double)(p->c.cols + TILE_COLUMNS) * (double)depth;
    return threads_for(p->c.type, at_least(at_least(p->c.rows, p->c.cols), depth), work);
}

static void run(team threads, const product *p) {
    ON_THREADS(threads.size, multiply_share(p, rank, ranks, member_of(threads, rank).scratch))
}

void KERNEL(multiply)(team threads, egp_trans trans_a, egp_trans trans_b, double alpha, egp_view a,
                      egp_view b, double beta, egp_view c) {
    const product p = {trans_a, trans_b, .alpha = (real)alpha, (real)beta, a, b, c};
    threads.size = threads.size > 1 ? (int)at_most(threads.size, threads_of(&p)) : 1;
    run(threads, &p);
}

/* ---- The operators ---- */

static egp_status operate(egp_context *ctx, const product *p) {
    const team threads = new_team(ctx, threads_of(p));
    if (!threads.scratch) {
        return EGP_NO_MEMORY;
    }
    run(threads, p);
    return EGP_OK;
}

egp_status KERNEL(gemm)(egp_context *ctx, egp_trans trans_a, egp_trans trans_b, double alpha,
                        egp_view a, egp_view b, double beta, egp_view c) {
    return operate(ctx, &(product){trans_a, trans_b, .alpha = (real)alpha, (real)beta, a, b, c});
}

egp_status KERNEL(symm)(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                        egp_view c) {
    return operate(ctx, &(product){.symmetric_a = true, .alpha = (real)alpha, (real)beta, a, b, c});
}

egp_status KERNEL(syrk)(egp_context *ctx, double alpha, egp_view a, double beta, egp_view c) {
    return operate(
        ctx, &(product){
                 .trans_b = EGP_ADJOINT, .lower = true, .alpha = (real)alpha, (real)beta, a, a, c});
}

egp_status KERNEL(syr2k)(egp_context *ctx, double alpha, egp_view a, egp_view b, double beta,
                         egp_view c) {
    return operate(ctx, &(product){.trans_b = EGP_ADJOINT,
                                   .lower = true,
                                   .both_ways = true,
                                   (real)alpha,
                                   (real)beta,
                                   a,
                                   b,
                                   c});
}
