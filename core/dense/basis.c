/* For a singular B: a basis in which it is diagonal, with the directions it lacks in front.
 * P moves the zero rows first, and Q diagonalizes the rest: Qᴴ B₁₁ Q = Λ, ascending. The part of
 * Λ that is kept is formed again from Q and factored, since rounding left it not quite diagonal. */
#include "dense.h"

#include <math.h>

/* However loose drop_tolerance is, an eigenvalue this far below zero is no error in the data. */
constexpr double most_negative_share = 1e-4;

double egp_eigenvalue_noise(egp_type type, int64_t n) {
    return (8 + sqrt((double)n)) * egp_epsilon(type);
}

/* ---- Diagonal scalings and permutations ---- */

void egp_scale_columns(egp_context *ctx, egp_ratio scales, egp_view from, egp_view to) {
    egp_combine(ctx, scales, egp_parts(from), (egp_ratio){}, egp_parts(to));
}

void egp_permute(egp_context *ctx, const egp_b_factor *factor, egp_view a, egp_view work) {
    for (int side = 0; side < 2 && factor->zero_rows > 0; side++) {
        egp_gather(ctx, egp_columns(factor->maps, EGP_ZERO_ROWS_FIRST, 1), egp_parts(a),
                   egp_parts(work));
        egp_adjoint(ctx, work, a);
    }
}

/* ---- Eigenvectors of a block ---- */

/* The largest entry in each row of the full matrix a, in host scratch, and of them all. */
static double *row_maxima(egp_context *ctx, egp_view a, double *largest) {
    double *below = egp_column_maxima(ctx, EGP_LOWER, a);
    const double *above = egp_column_maxima(ctx, EGP_UPPER, a);
    *largest = 0;
    for (int64_t i = 0; above && i < a.rows; i++) {
        below[i] = fmax(below[i], above[i]);
        *largest = fmax(*largest, below[i]);
    }
    return above ? below : nullptr;
}

egp_view egp_balancing_sizes(egp_context *ctx, egp_view a) {
    const egp_view sizes = egp_real_diagonal(ctx, a);
    double largest;
    const double *rows = row_maxima(ctx, a, &largest);
    double *size = sizes.data;
    for (int64_t i = 0; rows && i < a.rows; i++) {
        const double found = rows[i] > 0 ? fmax(fabs(size[i]), rows[i] * (rows[i] / largest)) : 0;
        size[i] = found > 0 ? found : 1;
    }
    return sizes;
}

egp_view egp_diagonalize(egp_context *ctx, egp_reduction reduction, egp_view a, egp_view sizes,
                         egp_view q) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_ratio balance = {1, .denominator = egp_scratch(ctx, EGP_F64, a.rows, 1),
                               .root = true};
    if (egp_is_present(sizes)) {
        egp_transfer(ctx, sizes, balance.denominator);
        egp_scale_columns(ctx, balance, a, q);
        egp_adjoint(ctx, q, a);
        egp_scale_columns(ctx, balance, a, a);
    }
    const egp_eig_problem all = {.a = a,
                                 .w = egp_host_matrix(EGP_F64, a.rows, 1, nullptr, a.rows),
                                 .x = q,
                                 .options.reduction = reduction};
    const egp_standard s = egp_begin_standard(ctx, &all, a, egp_new_info(ctx));
    const egp_view values = egp_finish_standard(ctx, &all, s, 0, q, &(egp_eig_result){});
    if (egp_is_present(sizes)) {
        egp_adjoint(ctx, q, a);
        egp_scale_columns(ctx, balance, a, a);
        egp_adjoint(ctx, a, q);
    }
    egp_release_backend(ctx, mark);
    return values;
}

/* ---- B's basis ---- */

/* A row counts as zero if it is lost in the rounding of B's largest entry. */
static void find_zero_rows(egp_context *ctx, egp_view b, egp_b_factor *factor) {
    const int64_t n = b.rows, parts = factor->maps.rows / n;
    const egp_view maps = egp_host_scratch(ctx, EGP_I32, parts * n, 2);
    double largest;
    const double *rows = row_maxima(ctx, b, &largest);
    if (!rows || !maps.data) {
        return;
    }
    const double zero = egp_epsilon(b.type) / 2 * largest;
    for (int64_t i = 0; i < n; i++) {
        factor->zero_rows += rows[i] <= zero;
    }
    int32_t *order = egp_columns(maps, EGP_ZERO_ROWS_FIRST, 1).data;
    int32_t *back = egp_columns(maps, EGP_GIVEN_ORDER, 1).data;
    int64_t next[] = {factor->zero_rows * parts, 0};
    for (int64_t i = 0; i < n * parts; i++) {
        back[i] = (int32_t)next[rows[i / parts] <= zero]++;
        order[back[i]] = (int32_t)i;
    }
    egp_transfer(ctx, maps, factor->maps);
    if (largest == 0) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE, "B is zero, so there is no finite eigenvalue");
    }
}

static double spread(egp_view sizes) {
    double least = INFINITY, largest = 0;
    for (int64_t i = 0; i < sizes.rows; i++) {
        least = fmin(least, ((const double *)sizes.data)[i]);
        largest = fmax(largest, ((const double *)sizes.data)[i]);
    }
    return largest / least;
}

static void find_rank(egp_context *ctx, double drop_tolerance, egp_view spectrum, bool balanced,
                      egp_b_factor *factor) {
    const int64_t m = spectrum.rows;
    const double *values = spectrum.data;
    const double largest = fmax(values[m - 1], -values[0]);
    const double noise = egp_eigenvalue_noise(factor->matrix.type, m);
    if (values[0] < -fmax(10 * noise, fmin(drop_tolerance, most_negative_share)) * largest) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "B is indefinite: its least eigenvalue is %.1e of its norm%s", values[0] / largest,
                 balanced ? ", with its diagonal scaled to 1" : "");
    }
    int64_t dropped = 0;
    while (dropped < m - 1 && values[dropped] <= fmax(drop_tolerance, noise) * largest) {
        dropped++;
    }
    factor->rank = m - dropped;
    factor->dropped_share = fmax(noise, -values[0] / largest);
    if (dropped > 0) {
        factor->dropped_share = fmax(factor->dropped_share, values[dropped - 1] / largest);
    }
    factor->condition = factor->zero_rows == 0 && values[0] > 0 ? largest / values[0] : INFINITY;
}

/* B₁₁, in the factor's matrix. */
static egp_view load_rest(egp_context *ctx, egp_triangle triangle, egp_view b,
                          const egp_b_factor *factor, egp_view work) {
    egp_load_now(ctx, "B", triangle, b, factor->matrix);
    egp_permute(ctx, factor, factor->matrix, work);
    return egp_trailing(factor->matrix, factor->zero_rows);
}

static void split_rest(egp_context *ctx, const egp_eig_options *options, egp_view b, bool balanced,
                       egp_b_factor *factor) {
    const egp_view rest = load_rest(ctx, options->triangle, b, factor, factor->basis);
    const egp_view sizes = balanced ? egp_balancing_sizes(ctx, rest) : egp_none();
    const egp_view values =
        egp_diagonalize(ctx, options->reduction, rest, sizes, egp_basis_of(factor));
    if (egp_running(ctx)) {
        find_rank(ctx, options->drop_tolerance, values, balanced, factor);
        factor->condition = fmax(factor->condition, spread(sizes));
    }
}

/* L Lᴴ = Q₁ᴴ B Q₁, for the columns Q₁ that are kept. */
static void factor_kept(egp_context *ctx, egp_triangle triangle, egp_view b,
                        const egp_b_factor *factor) {
    const egp_view work = egp_aligned_scratch(ctx, b.type, b.rows, b.cols);
    const egp_view q = egp_basis_of(factor), l = egp_triangle_of(factor);
    const egp_view kept = egp_columns(q, q.cols - l.cols, l.cols);
    const egp_view product = egp_block(work, 0, 0, q.rows, l.cols), info = egp_new_info(ctx);
    egp_begin_stage(ctx, EGP_STAGE_CHOLESKY);
    const egp_view rest = load_rest(ctx, triangle, b, factor, work);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, rest, kept, 0, product);
    egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, kept, product, 0, l);
    egp_factor(ctx, l, info);
    const int32_t *failed = egp_download(ctx, info);
    if (failed && *failed) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "B is singular even on the directions kept: use a larger options.drop_tolerance");
    }
}

void egp_find_basis(egp_context *ctx, const egp_eig_options *options, egp_view b,
                    egp_b_factor *factor) {
    /* A dry run does not know the rank, and a smaller order may cut less evenly into blocks. */
    enum { SPARE_COLUMNS = 512 };
    if (ctx->sizing) {
        egp_scratch(ctx, egp_real_type(b.type), b.rows, egp_min(b.cols, SPARE_COLUMNS));
    }
    const egp_mark mark = egp_mark_scratch(ctx);
    factor->exponent = egp_load_now(ctx, "B", options->triangle, b, factor->matrix).exponent / 2;
    find_zero_rows(ctx, factor->matrix, factor);
    /* Balancing keeps small masses. But it skews the basis, which elimination cannot afford. */
    if (options->condense && ctx->status == EGP_OK) {
        split_rest(ctx, options, b, true, factor);
    }
    if ((!options->condense || factor->rank + factor->zero_rows < b.rows) &&
        ctx->status == EGP_OK) {
        split_rest(ctx, options, b, false, factor);
    }
    if (ctx->status == EGP_OK) {
        factor_kept(ctx, options->triangle, b, factor);
    }
    egp_release(ctx, mark);
}
