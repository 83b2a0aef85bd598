/* Between a pencil with a singular B and a definite one of B's rank. In B's basis,
 *
 *       [A₀₀ A₀₁]        [0   0 ]
 *   A = [A₁₀ A₁₁],   B = [0 L Lᴴ].
 *
 * Dropping takes A₀₀ and A₁₀ for zero, so that x₀ = 0. Condensing solves the first row for
 * x₀ = −A₀₀⁻¹ A₀₁ x₁, which leaves A₁₁ − A₁₀ A₀₀⁻¹ A₀₁ in the second. */
#include "dense.h"

#include <math.h>

/* A basis function of squared norm μ, and of any modest energy, has entries of about √μ in A.
 * Dropping allows this many times that, but no more than a share of A that is plainly not zero. */
constexpr double coupling_slack = 30;
constexpr double most_coupling = 0.25;

/* A = Wᴴ A W, with W = Pᵀ diag(I, Q). */
static void change_basis(egp_context *ctx, const egp_b_factor *factor, egp_view a) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view q = egp_basis_of(factor),
                   work = egp_aligned_scratch(ctx, a.type, a.rows, a.cols);
    const int64_t z = factor->zero_rows;
    const egp_quadrants as = egp_partition(a, z), ws = egp_partition(work, z);
    egp_permute(ctx, factor, a, work);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, egp_columns(a, z, q.rows), q, 0,
             egp_columns(work, z, q.rows));
    egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, q, ws.a22, 0, as.a22);
    egp_adjoint(ctx, ws.a12, as.a21);
    /* As in standard_form.c, the symmetric part is the one that is exact for a nearby A. */
    egp_adjoint(ctx, as.a22, ws.a22);
    egp_axpby(ctx, 0.5, ws.a22, 0.5, as.a22);
    egp_mirror(ctx, EGP_LOWER, 1, a, a);
    egp_release(ctx, mark);
}

static void require_negligible(egp_context *ctx, egp_problem problem, const egp_b_factor *factor,
                               egp_view a) {
    const egp_magnitudes all = egp_survey_triangle(ctx, EGP_LOWER, a);
    const double *columns = egp_column_maxima(ctx, EGP_LOWER, a);
    const int64_t dropped = a.rows - factor->rank;
    const double coupling = fmin(coupling_slack * sqrt(factor->dropped_share), most_coupling);
    double worst = 0;
    for (int64_t j = 0; columns && j < dropped; j++) {
        /* A zero row belongs to no function at all. */
        const double limit =
            j < factor->zero_rows ? egp_eigenvalue_noise(a.type, a.rows) : coupling;
        worst = columns[j] > limit * all.largest ? fmax(worst, columns[j]) : worst;
    }
    if (worst > 0) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "A is far from zero on the %" PRId64 " directions that B lacks (%.1e of its "
                 "largest entry), so dropping them would give wrong results. %s",
                 dropped, worst / all.largest,
                 problem == EGP_AX_LBX
                     ? "For massless unknowns use options.condense, not options.drop_tolerance"
                     : "B A x = λ x has the same eigenvalues, and allows it");
    }
}

/* Takes the Schur complement in A₁₁, and leaves A₀₀⁻¹ A₀₁ in A₀₁. A₀₀ may be indefinite, as with
 * constraints, so it is inverted as Y Θ⁻¹ Yᴴ, from Yᴴ A₀₀ Y = Θ. */
static void condense(egp_context *ctx, egp_reduction reduction, const egp_b_factor *factor,
                     egp_view a) {
    const int64_t k = a.rows - factor->rank;
    const egp_quadrants as = egp_partition(a, k);
    /* L leaves k columns of its matrix free, but other contexts may share a factor that is kept. */
    const egp_view work = factor->owner ? egp_aligned_scratch(ctx, a.type, a.rows, k)
                                        : egp_columns(factor->matrix, factor->rank, k);
    const egp_view y = egp_rows(work, 0, k), sizes = egp_balancing_sizes(ctx, as.a11);
    /* In a computed direction, what is small beside the rest of A is rounding: it stays small. */
    const double largest =
        egp_survey_triangle(ctx, EGP_LOWER, egp_trailing(a, factor->zero_rows)).largest;
    for (int64_t i = factor->zero_rows; egp_running(ctx) && largest > 0 && i < k; i++) {
        ((double *)sizes.data)[i] = largest;
    }
    const egp_view spectrum = egp_diagonalize(ctx, reduction, as.a11, sizes, y);
    const double *values = egp_running(ctx) ? spectrum.data : nullptr;
    for (int64_t i = 0; values && i < k; i++) {
        const double norm = fmax(1, fmax(-values[0], values[k - 1]));
        if (fabs(values[i]) <= egp_eigenvalue_noise(a.type, k) * norm) {
            egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                     "A is singular to working precision on the %" PRId64 " directions where B is "
                     "zero, so they cannot be condensed. Look for a massless part that nothing "
                     "holds, or a constraint on masses alone. If A is zero there too, use "
                     "options.drop_tolerance",
                     k);
        }
    }
    const egp_ratio inverse = {1, .denominator = egp_scratch(ctx, EGP_F64, k, 1)};
    egp_transfer(ctx, spectrum, inverse.denominator);
    /* G = A₁₀ Y, and H = G Θ⁻¹ */
    const egp_view g = egp_rows(work, k, factor->rank), h = as.a21;
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, as.a21, y, 0, g);
    egp_scale_columns(ctx, inverse, g, h);
    egp_syr2k(ctx, -0.5, g, h, 1, as.a22);
    egp_gemm(ctx, EGP_PLAIN, EGP_ADJOINT, 1, y, h, 0, as.a12);
}

egp_view egp_to_subspace(egp_context *ctx, const egp_eig_options *options,
                         const egp_b_factor *factor, egp_view a) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const int64_t k = a.rows - factor->rank;
    change_basis(ctx, factor, a);
    if (k > 0 && factor->kind == EGP_CONDENSING) {
        condense(ctx, options->reduction, factor, a);
        egp_begin_stage(ctx, EGP_STAGE_STANDARD_FORM);
    } else if (k > 0) {
        if (options->problem != EGP_BAX_LX) { /* whose x lies in B's range, whatever A is */
            require_negligible(ctx, options->problem, factor, a);
        }
        const egp_view a01 = egp_partition(a, k).a12;
        egp_axpby(ctx, 0, a01, 0, a01);
    }
    egp_release(ctx, mark);
    return egp_trailing(a, k);
}

void egp_from_subspace(egp_context *ctx, const egp_b_factor *factor, egp_view a, egp_view x) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view q = egp_basis_of(factor), u = egp_aligned_scratch(ctx, x.type, x.rows, x.cols);
    const int64_t z = factor->zero_rows, k = x.rows - factor->rank;
    /* U = [X₀; X₁] */
    const egp_view x1 = egp_rows(x, 0, factor->rank);
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, -1, egp_partition(a, k).a12, x1, 0, egp_rows(u, 0, k));
    egp_transfer(ctx, x1, egp_rows(u, k, factor->rank));
    /* X = Pᵀ diag(I, Q) U */
    const egp_view permuted = egp_columns(a, 0, x.cols);
    egp_transfer(ctx, egp_rows(u, 0, z), egp_rows(permuted, 0, z));
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, q, egp_rows(u, z, q.rows), 0,
             egp_rows(permuted, z, q.rows));
    egp_gather(ctx, egp_columns(factor->maps, EGP_GIVEN_ORDER, 1), egp_parts(permuted),
               egp_parts(x));
    egp_release(ctx, mark);
}
