/* One admitted call on one context. Nothing is overwritten early, so that another can try again. */
#include "dropin.h"

#include <math.h>

static egp_eig_options options_of(egp_type type, const lapack_call *call) {
    egp_eig_options options = {
        .problem = call->itype ? (egp_problem)(*call->itype - 1) : EGP_AX_LBX,
        .triangle = is_flag(call->uplo, 'U') ? EGP_UPPER : EGP_LOWER,
        .accept_singular = true,
    };
    if (is_flag(call->range, 'I')) {
        options.range = EGP_INDEX;
        options.first = *call->il - 1;
        options.last = *call->iu - 1;
    } else if (is_flag(call->range, 'V')) {
        options.range = EGP_INTERVAL;
        options.low = real_at(type, call->vl, 0);
        options.high = real_at(type, call->vu, 0);
    }
    return options;
}

/* For an interval z may have fewer than n columns, but only those that are found are touched. */
static egp_view vectors_of(const lapack_call *call, egp_view a) {
    if (is_flag(call->jobz, 'N')) {
        return egp_none();
    }
    return call->range ? egp_host_matrix(a.type, a.rows, a.cols, call->z, *call->ldz) : a;
}

/* Turns each complex column until its entry in `row` is real. */
static void make_row_real(egp_view x, int64_t row) {
#pragma omp parallel for if (x.rows * x.cols >= 1 << 18)
    for (int64_t j = 0; j < x.cols; j++) {
        void *column = (char *)x.data + j * x.ld * egp_type_size(x.type);
        double c = real_at(x.type, column, 2 * row), s = real_at(x.type, column, 2 * row + 1);
        if (s == 0) {
            continue;
        }
        /* Two steps, as the length of subnormal parts is inexact. */
        const double largest = fmax(fabs(c), fabs(s));
        c /= largest, s /= largest;
        const double length = sqrt(c * c + s * s);
        c /= length, s /= length;
        for (int64_t i = 0; i < 2 * x.rows; i += 2) {
            const double re = real_at(x.type, column, i), im = real_at(x.type, column, i + 1);
            set_real(x.type, column, i, c * re + s * im);
            set_real(x.type, column, i + 1, c * im - s * re);
        }
        set_real(x.type, column, 2 * row + 1, 0);
    }
}

/* LAPACK's reflectors miss the first row for 'L' and the last for 'U', so that row of its vectors
 * is real, unless B's factor mixes others into it. It does not promise this, but programs see it.
 */
static void match_phases(const lapack_call *call, egp_view x) {
    const bool lower = is_flag(call->uplo, 'L');
    if (egp_is_complex(x.type) && (!call->itype || lower == (*call->itype == 3))) {
        make_row_real(x, lower ? 0 : x.rows - 1);
    }
}

static void describe_vectors(const lapack_call *call, egp_view x) {
    if (call->ifail) {
        memset(call->ifail, 0, (size_t)x.cols * sizeof *call->ifail);
    }
    /* Only for the whole spectrum. Otherwise SciPy, for one, passes an empty array. */
    if (call->isuppz && x.cols == x.rows && !is_flag(call->range, 'V')) {
        for (int64_t j = 0; j < x.cols; j++) {
            call->isuppz[2 * j] = 1;
            call->isuppz[2 * j + 1] = *call->n;
        }
    }
}

attempt solve(egp_context *ctx, const lapack_driver *driver, const lapack_call *call) {
    const egp_type type = driver->type;
    const int n = *call->n;
    const egp_eig_options options = options_of(type, call);
    const egp_view a = egp_host_matrix(type, n, n, call->a, *call->lda);
    const egp_view b = call->itype ? egp_host_matrix(type, n, n, call->b, *call->ldb) : egp_none();
    const egp_view w = egp_host_matrix(egp_real_type(type), n, 1, call->w, n);
    const egp_view x = vectors_of(call, a);
    egp_eig_result result = {};
    egp_b_factor *factor = nullptr;

    if (!call->itype) {
        egp_eig(ctx, a, b, w, x, &options, &result);
    } else if (egp_factor_b(ctx, b, &options, &factor, &result) == EGP_OK) {
        egp_eig_factored(ctx, a, factor, w, x, &options, &result);
    }
    /* No vector is written until the eigenvalues have been counted and found finite. */
    const bool a_is_lost = x.data == a.data && result.count > 0 && result.status != EGP_OVERFLOW;
    attempt done = {result.status, result.status == EGP_OK || a_is_lost};
    if (factor && done.status == EGP_OK) {
        done.status = egp_copy_cholesky(ctx, factor, options.triangle, b);
    }
    egp_destroy_factor(factor);
    if (done.status != EGP_OK) {
        *call->info = result.failed_order ? n + (int)result.failed_order : 1;
        return done;
    }

    *call->info = 0;
    if (call->m) {
        *call->m = (int)result.count;
    }
    if (is_flag(call->jobz, 'V')) {
        const egp_view found = egp_block(x, 0, 0, n, result.count);
        match_phases(call, found);
        describe_vectors(call, found);
    }
    return done;
}
