/* The element-wise operators, and the table of one build for one type. */
#include "kernels.h"

enum { TILE = 32 };

typedef struct operands {
    egp_view from, to, extra;
    double alpha, beta;
    egp_triangle triangle;
} operands;

typedef void columns_function(const operands *op, int64_t left, int64_t end);

static void deal_columns(columns_function *function, const operands *op, int64_t cols, int rank,
                         int ranks) {
    for (int64_t left = (int64_t)rank * TILE; left < cols; left += (int64_t)ranks * TILE) {
        function(op, left, at_most(left + TILE, cols));
    }
}

/* Threads take the columns of a matrix shaped like `a`, a tile at a time. */
static egp_status on_columns(columns_function *function, egp_view a, const operands *op) {
    ON_THREADS(threads_if(worth_threads(a) && a.cols > TILE),
               deal_columns(function, op, a.cols, rank, ranks))
    return EGP_OK;
}

static egp_view rows_of(egp_view a, span rows) {
    return egp_block(a, rows.first, 0, rows.end - rows.first, a.cols);
}

static void deal_rows(columns_function *function, operands op, int rank, int ranks) {
    const span rows = share(op.to.rows, TILE, rank, ranks);
    op.from = rows_of(op.from, rows);
    op.to = rows_of(op.to, rows);
    op.extra = rows_of(op.extra, rows);
    function(&op, 0, op.to.cols);
}

/* Where each row stands alone, threads share those of a block of vectors, as sparse products do. */
static egp_status on_entries(columns_function *function, const operands *op) {
    if (op->to.cols * TILE > op->to.rows) {
        return on_columns(function, op->to, op);
    }
    ON_THREADS(threads_if(worth_threads(op->to)), deal_rows(function, *op, rank, ranks))
    return EGP_OK;
}

static void combine_columns(const operands *op, int64_t left, int64_t end) {
    const double alpha = op->alpha, beta = op->beta;
    const int64_t length = op->to.rows * PARTS;
    for (int64_t j = left; j < end; j++) {
        const real *from = (const real *)&AT(op->from, 0, j);
        real *to = (real *)&AT(op->to, 0, j);
        if (alpha == 0 && beta == 0) {
            memset(to, 0, length * sizeof(real));
        } else if (alpha == 0 || beta == 0) {
            const real *source = beta == 0 ? from : to;
#pragma omp simd
            for (int64_t i = 0; i < length; i++) {
                to[i] = (real)((alpha + beta) * source[i]);
            }
        } else {
#pragma omp simd
            for (int64_t i = 0; i < length; i++) {
                to[i] = (real)(alpha * from[i] + beta * to[i]);
            }
        }
    }
}

static egp_status axpby(egp_context *, double alpha, egp_view a, double beta, egp_view b) {
    return on_entries(combine_columns, &(operands){a, b, .alpha = alpha, .beta = beta});
}

void KERNEL(transpose)(bool conjugated, bool padded, int64_t rows, int64_t cols, const scalar *from,
                       int64_t from_ld, scalar *to, int64_t to_ld) {
    for (int64_t j = 0; j < cols; j += LANES) {
        const int64_t width = at_most(cols - j, LANES), stored = padded ? LANES : width;
        for (int64_t i = 0; i < rows; i += LANES) {
            const scalar *source = from + i + j * from_ld;
            scalar *target = to + j + i * to_ld;
            vec x[LANES];
            if (width == LANES && i + LANES <= rows) {
                UNROLLED for (int c = 0; c < LANES; c++) {
                    __builtin_prefetch(source + (c + LANES) * from_ld, 0, 2);
                    x[c] = load(source + c * from_ld);
                }
                transpose(x);
                UNROLLED for (int c = 0; c < LANES; c++) {
                    store(target + c * to_ld, conjugated ? conjugates(x[c]) : x[c]);
                }
                continue;
            }
            vec edge[LANES];
            for (int c = 0; c < LANES; c++) {
                edge[c] = c < width ? load_lanes(source + c * from_ld, 0, rows - i) : (vec){};
            }
            transpose(edge);
            for (int c = 0; c < at_most(rows - i, LANES); c++) {
                store_lanes(target + c * to_ld, 0, stored,
                            conjugated ? conjugates(edge[c]) : edge[c]);
            }
        }
    }
}

static void adjoint_columns(const operands *op, int64_t left, int64_t end) {
    KERNEL(transpose)
    (true, false, end - left, op->to.rows, &AT(op->from, left, 0), op->from.ld,
     &AT(op->to, 0, left), op->to.ld);
}

static egp_status adjoint(egp_context *, egp_view a, egp_view b) {
    return on_columns(adjoint_columns, b, &(operands){.from = a, .to = b});
}

static void clear_columns(const operands *op, int64_t left, int64_t end) {
    for (int64_t j = left; j < end; j++) {
        memset(&AT(op->to, 0, j), 0, at_most(j, op->to.rows) * sizeof(scalar));
        if (j < op->to.rows) {
            AT(op->to, j, j) = (real)op->alpha;
        }
    }
}

static egp_status clear_upper(egp_context *, double diagonal, egp_view a) {
    return on_columns(clear_columns, a, &(operands){.to = a, .alpha = diagonal});
}

/* The rows of the triangle that lie clear of the diagonal block of those columns. */
static span off_diagonal(const operands *op, int64_t left, int64_t end) {
    return op->triangle == EGP_LOWER ? (span){end, op->from.rows} : (span){0, left};
}

static void mirror_columns(const operands *op, int64_t left, int64_t end) {
    enum { RUN = 8 * TILE }; /* rows that stay in the cache between the two steps */
    const egp_view a = op->from, c = op->to;
    const span rows = off_diagonal(op, left, end);
    for (int64_t top = rows.first; top < rows.end; top += RUN) {
        const int64_t height = at_most(rows.end - top, RUN);
        if (a.data != c.data || op->alpha != 1) {
            combine_columns(&(operands){egp_block(a, top, 0, height, end),
                                        egp_block(c, top, 0, height, end), .alpha = op->alpha},
                            left, end);
        }
        KERNEL(transpose)
        (true, false, height, end - left, &AT(c, top, left), c.ld, &AT(c, left, top), c.ld);
    }
    for (int64_t j = left; j < end; j++) {
        AT(c, j, j) = (real)(op->alpha * (real)AT(a, j, j));
        for (int64_t i = j + 1; i < end; i++) {
            const scalar entry = op->triangle == EGP_LOWER ? AT(a, i, j) : conjugate(AT(a, j, i));
            AT(c, i, j) = (scalar)(op->alpha * entry);
            AT(c, j, i) = conjugate(AT(c, i, j));
        }
    }
}

static egp_status mirror(egp_context *, egp_triangle triangle, double alpha, egp_view a,
                         egp_view c) {
    return on_columns(mirror_columns, c, &(operands){a, c, .alpha = alpha, .triangle = triangle});
}

static void bound_columns(const operands *op, int64_t left, int64_t end) {
    const ivec magnitude = ~(ivec)(-(vec){});
    for (int64_t j = left; j < end; j++) {
        const span rows = off_diagonal(op, j, j + 1);
        ivec most = (ivec)(vec){(real)AT(op->from, j, j)} & magnitude;
        int64_t i = rows.first;
        for (; i + LANES <= rows.end; i += LANES) {
            most = larger_bits(most, (ivec)load(&AT(op->from, i, j)) & magnitude);
        }
        most =
            larger_bits(most, (ivec)load_lanes(&AT(op->from, i, j), 0, rows.end - i) & magnitude);
        UNROLLED for (int round = 0; round < __builtin_ctz(REALS); round++) {
            most = larger_bits(most, (ivec)shuffle((vec)most, (vec)most, places() ^ (1 << round)));
        }
        const real bound = ((vec)most)[0];
        ((double *)op->to.data)[j] = isnan(bound) ? INFINITY : bound;
    }
}

static egp_status column_max(egp_context *, egp_triangle triangle, egp_view a, egp_view max) {
    return on_columns(bound_columns, a, &(operands){a, max, .triangle = triangle});
}

static void turn_columns(const operands *op, int64_t left, int64_t end) {
    const real *phase = op->extra.data;
    for (int64_t j = left; j < end; j++) {
        const real *from = (const real *)op->from.data + j * op->from.ld;
        real *to = (real *)&AT(op->to, 0, j);
        const int64_t rows = op->to.rows;
#pragma omp simd
        for (int64_t i = 0; i < rows; i++) {
            UNROLLED for (int part = 0; part < PARTS; part++) {
                to[i * PARTS + part] = phase[i * PARTS + part] * from[i];
            }
        }
    }
}

static egp_status apply_phase(egp_context *, egp_view phase, egp_view z, egp_view x) {
    return on_entries(turn_columns, &(operands){z, x, .extra = phase});
}

const egp_operators KERNEL(operators) = {
    .axpby = axpby,
    .adjoint = adjoint,
    .clear_upper = clear_upper,
    .mirror = mirror,
    .column_max = column_max,
    .scale_in = TYPED(egp_host_scale_in),
    .scale_out = TYPED(egp_host_scale_out),
    .gemv = KERNEL(gemv),
    .symv = KERNEL(symv),
    .gemm = KERNEL(gemm),
    .symm = KERNEL(symm),
    .syrk = KERNEL(syrk),
    .syr2k = KERNEL(syr2k),
    .trsm = KERNEL(trsm),
    .trmm = KERNEL(trmm),
    .potrf = KERNEL(potrf),
    .householder = TYPED(egp_host_householder),
    .real_tridiagonal = TYPED(egp_host_real_tridiagonal),
    .apply_phase = apply_phase,
    .chase = KERNEL(chase),
    .chase_back = KERNEL(chase_back),
#if defined(SCALAR_F32) || defined(SCALAR_F64)
    .deflate = KERNEL(deflate),
    .merge_vectors = KERNEL(merge_vectors),
#endif
#ifdef SCALAR_F64
    .solve_leaves = KERNEL(solve_leaves),
    .secular = KERNEL(secular),
    .tridiagonal_values = KERNEL(tridiagonal_values),
#endif
    .tridiagonalize = KERNEL(tridiagonalize),
    .band_panel = KERNEL(band_panel),
};
