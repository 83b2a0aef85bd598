/* Cuppen's divide and conquer with Gu and Eisenstat's vectors, bottom up, a whole level at a time.
 *
 * A merge is Q = diag(Q1, Q2) U, with deflation's rotations and both sorts folded into U. So every
 * shape is known beforehand: a level is a batched product, and the host never waits for it. For
 * eigenvalues alone, only the first and last row of each Q are carried. */
#include "dense.h"

/* U is formed in pieces of n² / PIECES elements, but not of fewer than LEAST_PIECE. Rounding the
 * leaf up makes the top level's left node, and so the workspace, larger by up to one part in the
 * leaf's width: so from ORDER_PER_LEAF_ROW times the setting on, leaves widen. */
enum {
    PIECES = 10,
    LEAST_PIECE = 1 << 20,
    PIECE_UNIT = 128 /* columns */,
    ORDER_PER_LEAF_ROW = 128
};

/* A cut costs the small eigenvalues of a graded matrix digits, which LAPACK keeps up to here. */
enum { UNCUT_UP_TO = 25 };

/* OUT = Q U for that many pairs, each `step` columns after the last. */
static void multiply_pairs(egp_context *ctx, int64_t pairs, int64_t step, egp_view q, egp_view u,
                           egp_view out) {
    if (!egp_in_batch(ctx)) {
        egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, egp_repeat(q, pairs, step),
                 egp_repeat(u, pairs, step), 0, egp_repeat(out, pairs, step));
        return;
    }
    for (int64_t j = 0; j < pairs * step; j += step) {
        egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, egp_columns(q, j, q.cols), egp_columns(u, j, u.cols),
                 0, egp_columns(out, j, out.cols));
    }
}

/* The columns from `first` of the merged eigenvectors: those rows that `left` and `right` hold of
 * each pair's two nodes give the rows of `upper` and `lower`. */
static void merge_columns(egp_context *ctx, const egp_level *level, egp_view left, egp_view right,
                          int64_t first, egp_view upper, egp_view lower) {
    const int64_t n = level->merge.rows;
    const int64_t width = level->width;
    const int64_t pair = 2 * width;
    const int64_t height = egp_min(pair, n);
    const int64_t piece =
        egp_max(egp_max(n * n / PIECES, LEAST_PIECE) / height / PIECE_UNIT, 1) * PIECE_UNIT;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view buffer = egp_scratch(ctx, left.type, height, egp_min(piece, upper.cols));

    for (int64_t done = 0; done < upper.cols && egp_running(ctx);) {
        const int64_t column = first + done;
        const int64_t start = column / pair * pair;
        const int64_t size = egp_min(pair, n - start);
        const int64_t cut = egp_min(width, size);
        const int64_t room = egp_min(piece, upper.cols - done);
        /* Either several whole pairs, or some columns of one. */
        const int64_t pairs = column == start ? egp_max(room / pair, 1) : 1;
        const int64_t cols = egp_min(room, start + size - column);

        const egp_view u = egp_columns(buffer, 0, pairs * cols);
        egp_merge_vectors(ctx, width, level->merge, column, u);
        multiply_pairs(ctx, pairs, pair, egp_columns(left, start, cut),
                       egp_block(u, 0, 0, cut, cols), egp_columns(upper, done, cols));
        multiply_pairs(ctx, pairs, pair, egp_columns(right, start + cut, size - cut),
                       egp_block(u, cut, 0, size - cut, cols), egp_columns(lower, done, cols));
        done += u.cols;
    }
    egp_release(ctx, mark);
}

static void merge_eigenvalues(egp_context *ctx, const egp_level *level, egp_view d, egp_view e,
                              egp_view info) {
    const egp_view q = level->q;
    egp_place(ctx, EGP_OP_deflate, ctx->backend.tuning.host_deflate_from,
              egp_min(2 * level->width, d.rows));
    egp_deflate(ctx, level->width, d, e, egp_rows(q, 0, 1), egp_rows(q, q.rows - 1, 1),
                level->merge, info);
    egp_secular(ctx, level->width, level->merge, d, info);
}

egp_level egp_divide_conquer(egp_context *ctx, egp_view d, egp_view e, egp_type real, bool vectors,
                             egp_view info) {
    const int64_t n = d.rows;
    const int64_t widest = egp_max(ctx->backend.tuning.leaf_width,
                                   egp_min(n / ORDER_PER_LEAF_ROW, EGP_MAX_LEAF_WIDTH));
    const bool is_cut = n > egp_max(widest, UNCUT_UP_TO);
    int below_top = 0;
    while (is_cut && egp_ceil_div(n, INT64_C(2) << below_top) > widest) {
        below_top++;
    }
    const int64_t leaf = is_cut ? egp_ceil_div(n, INT64_C(2) << below_top) : n;

    /* Levels take turns in two buffers; the top level's, the first, is the one to keep. */
    egp_level level = {.width = leaf, .merge = egp_scratch(ctx, EGP_F64, n, EGP_MERGE_COLUMNS)};
    const int64_t top_rows = vectors ? leaf << below_top : 2 * leaf;
    egp_view buffers[2];
    buffers[0] = egp_scratch(ctx, real, top_rows, n);
    const egp_mark mark = egp_mark_scratch(ctx);
    buffers[1] = egp_scratch(ctx, real, vectors ? top_rows / 2 : top_rows, n);

    level.q = egp_reshape(buffers[below_top % 2], leaf, n);
    egp_place(ctx, EGP_OP_solve_leaves, ctx->backend.tuning.host_leaves_from, n);
    egp_solve_leaves(ctx, d, e, level.q, info);
    merge_eigenvalues(ctx, &level, d, e, info);
    while (below_top-- > 0) {
        const int64_t kept = vectors ? level.width : 1;
        const egp_view q = level.q;
        const egp_view merged = egp_reshape(buffers[below_top % 2], 2 * kept, n);
        merge_columns(ctx, &level, egp_rows(q, 0, kept), egp_rows(q, q.rows - kept, kept), 0,
                      egp_rows(merged, 0, kept), egp_rows(merged, kept, kept));
        level.q = merged;
        level.width *= 2;
        merge_eigenvalues(ctx, &level, d, e, info);
    }
    egp_release(ctx, mark);
    return level;
}

void egp_tridiagonal_vectors(egp_context *ctx, const egp_level *top, egp_view phase, int64_t first,
                             egp_view x) {
    const int64_t upper = top->width;
    const int64_t lower = x.rows - upper;
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view z = egp_is_complex(x.type) ? egp_scratch(ctx, top->q.type, x.rows, x.cols) : x;
    merge_columns(ctx, top, top->q, egp_rows(top->q, 0, lower), first, egp_rows(z, 0, upper),
                  egp_rows(z, upper, lower));
    if (egp_is_complex(x.type)) {
        egp_apply_phase(ctx, phase, z, x);
    }
    egp_release(ctx, mark);
}
