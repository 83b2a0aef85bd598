/* The storage of what is derived from B, and the handle that keeps it for many solves. */
#include "dense.h"

#include <math.h>
#include <stdlib.h>

/* ---- Storage ---- */

egp_b_factor egp_empty_factor(egp_context *ctx, const egp_eig_options *options, egp_view b,
                              bool may_overwrite, egp_allocator *allocate) {
    const int64_t n = b.rows;
    const bool basis = egp_wants_basis(options);
    egp_b_factor factor = {.kind = !basis              ? EGP_TRIANGULAR
                                   : options->condense ? EGP_CONDENSING
                                                       : EGP_DROPPING,
                           .rank = n,
                           .drop_tolerance = options->drop_tolerance,
                           .condition = 1,
                           .is_in_b = may_overwrite && !basis};
    factor.matrix = factor.is_in_b ? b : allocate(ctx, b.type, n, n);
    factor.diagonal = allocate(ctx, EGP_F64, n, 1);
    if (basis) {
        factor.basis = allocate(ctx, b.type, n, n);
        factor.maps = allocate(ctx, EGP_I32, egp_is_complex(b.type) ? 2 * n : n, 2);
    }
    return factor;
}

/* Laid out as scratch is, so that a solve gives the same bits with either. */
static egp_view lasting(egp_context *ctx, egp_type type, int64_t rows, int64_t cols) {
    egp_view view = egp_none();
    egp_allocate(ctx, type, egp_aligned_rows(type, rows), cols, &view);
    return egp_rows(view, 0, rows);
}

void egp_destroy_factor(egp_b_factor *factor) {
    if (factor) {
        egp_free(factor->owner, factor->is_in_b ? egp_none() : factor->matrix);
        egp_free(factor->owner, factor->basis);
        egp_free(factor->owner, factor->diagonal);
        egp_free(factor->owner, factor->maps);
        free(factor);
    }
}

/* ---- The handle ---- */

static void fill(egp_context *ctx, const egp_eig_options *options, egp_view b, egp_b_factor *factor,
                 egp_eig_result *result) {
    const bool may_overwrite = options->overwrite && b.memory == ctx->backend.info.memory;
    *factor = egp_empty_factor(ctx, options, b, may_overwrite, lasting);
    factor->owner = ctx;
    if (egp_running(ctx) && b.rows > 0 && !egp_factor_whole(ctx, options, b, factor)) {
        size_t sizes[EGP_HOST_ARENA] = {};
        const egp_mark mark = egp_begin_sizing(ctx);
        egp_factor_alone(ctx, options, b, factor, result);
        egp_end_sizing(ctx, mark, b, sizes);
        egp_reserve_workspace(ctx, sizes);
        egp_factor_alone(ctx, options, b, factor, result);
        egp_synchronize(ctx);
    }
    result->rank = factor->rank;
    result->condition = factor->condition;
}

egp_status egp_factor_b(egp_context *ctx, egp_view b, const egp_eig_options *options,
                        egp_b_factor **factor, egp_eig_result *result) {
    if (factor) {
        *factor = nullptr;
    }
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    const egp_eig_options chosen = options ? *options : (egp_eig_options){};
    egp_eig_result found = {};
    egp_enter(ctx);
    egp_check_factor_arguments(ctx, b, &chosen);
    egp_b_factor *made = calloc(1, sizeof *made);
    if (!factor) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "egp_factor_b: factor is NULL");
    } else if (!made) {
        egp_fail(ctx, EGP_NO_MEMORY, "out of host memory");
    } else if (egp_running(ctx)) {
        fill(ctx, &chosen, b, made, &found);
    }
    found.status = egp_leave(ctx);
    if (factor && found.status == EGP_OK) {
        *factor = made;
    } else {
        egp_destroy_factor(made);
    }
    if (result) {
        *result = found;
    }
    return found.status;
}

/* Columns j... of the triangle. In place, later panels read nothing that this one writes. */
static void copy_panel(egp_context *ctx, const egp_b_factor *factor, egp_triangle triangle,
                       int64_t j, int64_t width, egp_view to) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const bool lower = triangle == EGP_LOWER;
    const egp_view target =
        lower ? egp_below(to, j, j, width) : egp_block(to, 0, j, j + width, width);
    egp_view panel = egp_scratch(ctx, to.type, target.rows, width);
    if (lower) {
        egp_transfer(ctx, egp_below(factor->matrix, j, j, width), panel);
    } else {
        egp_adjoint(ctx, egp_block(factor->matrix, j, 0, width, j + width), panel);
    }
    egp_axpby(ctx, ldexp(1, factor->exponent), panel, 0, panel);
    if (panel.memory != to.memory) {
        panel = egp_host_matrix(to.type, panel.rows, width, egp_download(ctx, panel), panel.rows);
    }
    for (int64_t k = 0; k < width; k++) {
        const int64_t top = lower ? k : 0, rows = lower ? panel.rows - k : j + k + 1;
        egp_transfer(ctx, egp_block(panel, top, k, rows, 1), egp_block(target, top, k, rows, 1));
    }
    egp_release(ctx, mark);
}

egp_status egp_copy_cholesky(egp_context *ctx, egp_b_factor *factor, egp_triangle triangle,
                             egp_view to) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_enter(ctx);
    egp_check_copy_arguments(ctx, factor, triangle, to);
    if (egp_running(ctx) && egp_overlap(factor->matrix, to)) {
        factor->is_spent = true;
    }
    /* The tallest panel takes its scratch first, so that a lack of it writes nothing. */
    const egp_mark mark = egp_mark_scratch(ctx);
    if (egp_running(ctx)) {
        egp_scratch(ctx, to.type, to.rows, egp_min(EGP_HOST_PANEL, to.cols));
    }
    egp_release(ctx, mark);
    for (int64_t j = 0; egp_running(ctx) && j < to.cols; j += EGP_HOST_PANEL) {
        copy_panel(ctx, factor, triangle, j, egp_min(EGP_HOST_PANEL, to.cols - j), to);
    }
    egp_synchronize(ctx);
    return egp_leave(ctx);
}
