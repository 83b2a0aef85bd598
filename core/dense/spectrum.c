/* Unscales the eigenvalues on the host, and finds the part of them that was asked for. */
#include "dense.h"

#include "scalar/scalar.h"

int64_t egp_most_results(const egp_eig_problem *problem) {
    if (problem->options.range == EGP_INDEX) {
        return problem->options.last - problem->options.first + 1;
    }
    const int64_t room = egp_min(problem->w.rows, problem->a.rows);
    return egp_is_present(problem->x) ? egp_min(room, problem->x.cols) : room;
}

static int64_t count_up_to(const double *values, int64_t n, double bound) {
    int64_t count = 0;
    while (count < n && values[count] <= bound) {
        count++;
    }
    return count;
}

/* values is null while sizing. */
static void find_range(const egp_eig_problem *problem, const double *values,
                       egp_eig_result *result) {
    const egp_eig_options *options = &problem->options;
    const int64_t n = problem->a.rows;
    if (options->range == EGP_INTERVAL && values) {
        result->first = count_up_to(values, n, options->low);
        result->count = count_up_to(values, n, options->high) - result->first;
    } else {
        result->first = options->range == EGP_INDEX ? options->first : 0;
        result->count = egp_most_results(problem);
    }
}

egp_view egp_select_eigenvalues(egp_context *ctx, const egp_eig_problem *problem, double *values,
                                int exponent, egp_eig_result *result) {
    const egp_type type = problem->w.type;
    for (int64_t i = 0; values && i < problem->a.rows; i++) {
        const double value = ldexp(values[i], exponent);
        values[i] = type == EGP_F32 ? (float)value : value;
    }
    if (ctx->status == EGP_OK) {
        find_range(problem, values, result);
    }
    if (result->count > egp_most_results(problem)) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT,
                 "egp_eig: the interval holds %" PRId64
                 " eigenvalues, but w and x have room for %" PRId64,
                 result->count, egp_most_results(problem));
    }

    const egp_view wanted = egp_host_scratch(ctx, type, result->count, 1);
    for (int64_t i = 0; values && wanted.data && i < wanted.rows; i++) {
        const double value = values[result->first + i];
        if (!isfinite(value)) {
            egp_fail(ctx, EGP_OVERFLOW, "eigenvalue %" PRId64 " is beyond the range of %s",
                     result->first + i, egp_type_name(type));
        }
        egp_set_number(wanted, i, 0, value);
    }
    return wanted;
}
