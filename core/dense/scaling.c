/* Checks matrices for NaN and Inf, and keeps them in range with exact powers of two. */
#include "dense.h"

#include "scalar/scalar.h"

double *egp_column_maxima(egp_context *ctx, egp_triangle triangle, egp_view a) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const egp_view maxima = egp_scratch(ctx, EGP_F64, a.cols, 1);
    egp_column_max(ctx, triangle, a, maxima);
    double *max = egp_download(ctx, maxima);
    egp_release_backend(ctx, mark);
    return max;
}

egp_view egp_real_diagonal(egp_context *ctx, egp_view a) {
    const egp_view diagonal = egp_host_scratch(ctx, EGP_F64, a.rows, 1);
    const void *entries = egp_download(ctx, egp_diagonal(a));
    for (int64_t i = 0; entries && i < a.rows; i++) {
        const int64_t real_part = egp_is_complex(a.type) ? 2 * i : i;
        egp_set_number(diagonal, i, 0, egp_number(entries, egp_real_type(a.type), real_part));
    }
    return diagonal;
}

egp_magnitudes egp_survey_triangle(egp_context *ctx, egp_triangle triangle, egp_view a) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const double *max = egp_column_maxima(ctx, triangle, a);
    egp_magnitudes found = {a, triangle, 0, -1};
    for (int64_t j = 0; max && j < a.cols && found.bad_column < 0; j++) {
        if (!isfinite(max[j])) {
            found.bad_column = j;
        } else if (max[j] > found.largest) {
            found.largest = max[j];
        }
    }
    egp_release(ctx, mark);
    return found;
}

static void fail_not_finite(egp_context *ctx, const char *name, egp_triangle triangle, egp_view a,
                            int64_t j) {
    const void *column = egp_download(ctx, egp_columns(a, j, 1));
    const int64_t parts = egp_is_complex(a.type) ? 2 : 1;
    const int64_t begin = triangle == EGP_LOWER ? j * parts : 0;
    const int64_t end = triangle == EGP_LOWER ? a.rows * parts : j * parts + 1;
    for (int64_t k = begin; column && k < end; k++) {
        const double value = egp_number(column, egp_real_type(a.type), k);
        const bool imaginary_diagonal = parts == 2 && k == 2 * j + 1;
        if (!isfinite(value) && !imaginary_diagonal) {
            egp_fail(ctx, EGP_NOT_FINITE,
                     "%s has %s in row %" PRId64 ", column %" PRId64 " (counting from 0)", name,
                     isnan(value) ? "NaN" : "Inf", k / parts, j);
        }
    }
    egp_fail(ctx, EGP_NOT_FINITE, "%s is not finite in column %" PRId64, name, j);
}

static int largest_exponent(egp_type type) {
    return egp_real_type(type) == EGP_F32 ? 126 : 1022;
}

/* The even exponent that brings `largest` within 2^±slack, and whose power the type can hold. */
static int excess_exponent(egp_type type, double largest, int slack) {
    const int limit = largest_exponent(type);
    int exponent;
    (void)frexp(largest, &exponent);
    const int64_t excess = exponent - egp_max(-slack, egp_min(exponent, slack));
    return (int)egp_max(-limit, egp_min(excess, limit)) / 2 * 2;
}

egp_view egp_fetch_triangle(egp_context *ctx, egp_triangle triangle, egp_view input,
                            egp_view work) {
    enum { STAIRS = 16, NARROWEST_STAIR = 256 };
    if (input.memory == work.memory) {
        return input;
    }
    const int64_t n = input.rows;
    const int64_t stair = egp_max(egp_ceil_div(n, STAIRS), NARROWEST_STAIR);
    for (int64_t j = 0; j < n; j += stair) {
        const int64_t cols = egp_min(stair, n - j);
        const int64_t top = triangle == EGP_LOWER ? j : 0;
        const int64_t rows = triangle == EGP_LOWER ? n - j : j + cols;
        egp_transfer(ctx, egp_block(input, top, j, rows, cols),
                     egp_block(work, top, j, rows, cols));
    }
    return work;
}

egp_scaled egp_load(egp_context *ctx, const char *name, egp_magnitudes input, egp_view work) {
    if (input.bad_column >= 0) {
        fail_not_finite(ctx, name, input.triangle, input.matrix, input.bad_column);
    }
    /* Scaling no further than needed leaves the most room for a wide range of entries. */
    const int exponent = excess_exponent(work.type, input.largest, largest_exponent(work.type) / 8);
    egp_mirror(ctx, input.triangle, ldexp(1, -exponent), input.matrix, work);
    return (egp_scaled){work, exponent};
}

egp_scaled egp_load_now(egp_context *ctx, const char *name, egp_triangle triangle, egp_view input,
                        egp_view work) {
    const egp_view fetched = egp_fetch_triangle(ctx, triangle, input, work);
    return egp_load(ctx, name, egp_survey_triangle(ctx, triangle, fetched), work);
}

int egp_normalize(egp_context *ctx, egp_view c) {
    const egp_magnitudes found = egp_survey_triangle(ctx, EGP_LOWER, c);
    if (found.bad_column >= 0) {
        egp_fail(ctx, EGP_OVERFLOW,
                 "the reduction to standard form overflows: B is too close to singular for %s",
                 egp_type_name(c.type));
    }
    const int exponent = excess_exponent(c.type, found.largest, 2);
    if (exponent != 0) {
        egp_axpby(ctx, ldexp(1, -exponent), c, 0, c);
    }
    return exponent;
}
