#include "sum.h"

#include "scalar/entries.h"

static double entry_of(const egp_term *term, int32_t k) {
    return term->weight * (term->scale * egp_entry_value(&term->matrix, k));
}

/* Returns the length of row i. Writes its columns and values, from `at` on, where they are given.
 */
static int32_t merge_row(const egp_terms *terms, int32_t i, int32_t at, int32_t *columns,
                         egp_view values) {
    const egp_csr *a = &terms->first.matrix, *b = &terms->second.matrix;
    const int32_t a_end = a->starts[i + 1], b_end = b->starts[i + 1];
    int32_t length = 0;
    for (int32_t in_a = a->starts[i], in_b = b->starts[i]; in_a < a_end || in_b < b_end; length++) {
        const int32_t of_a = in_a < a_end ? a->columns[in_a] : INT32_MAX;
        const int32_t of_b = in_b < b_end ? b->columns[in_b] : INT32_MAX;
        if (columns) {
            columns[at + length] = (int32_t)egp_min(of_a, of_b);
        }
        if (values.data) {
            egp_set_number(values, at + length, 0,
                           (of_a <= of_b ? entry_of(&terms->first, in_a) : 0) +
                               (of_b <= of_a ? entry_of(&terms->second, in_b) : 0));
        }
        in_a += of_a <= of_b;
        in_b += of_b <= of_a;
    }
    return length;
}

static void merge(const egp_context *ctx, const egp_terms *terms, egp_csr sum, int32_t *columns) {
    const int64_t rows = egp_running(ctx) ? sum.rows : 0;
#pragma omp parallel for if (sum.entries >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < rows; i++) {
        merge_row(terms, i, sum.starts[i], columns, egp_values_of(sum));
    }
}

egp_csr egp_pattern_of(egp_context *ctx, egp_pool *pool, egp_terms terms) {
    egp_csr sum = terms.first.matrix;
    int32_t *starts = EGP_TAKE(ctx, pool, int32_t, sum.rows + 1);
    sum.starts = starts;
    sum.values = nullptr;
    if (!egp_running(ctx)) {
        return sum;
    }
#pragma omp parallel for if (sum.entries + terms.second.matrix.entries >= EGP_THREADS_FROM)
    for (int32_t i = 0; i < sum.rows; i++) {
        starts[i + 1] = merge_row(&terms, i, 0, nullptr, egp_none());
    }
    sum.entries = starts[0] = 0;
    for (int64_t i = 1; i <= sum.rows; i++) {
        sum.entries += starts[i];
        starts[i] = (int32_t)sum.entries;
    }
    if (sum.entries > EGP_MAX_EXTENT) {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "K + M has %" PRId64 " entries, past the limit of %d",
                 sum.entries, EGP_MAX_EXTENT);
    }
    int32_t *columns = EGP_TAKE(ctx, pool, int32_t, sum.entries);
    sum.columns = columns;
    merge(ctx, &terms, sum, columns);
    return sum;
}

void egp_form_sum(egp_context *ctx, egp_sum *sum, egp_type type, egp_terms terms) {
    if (sum->host.values) {
        merge(ctx, &terms, sum->host, nullptr);
        egp_reload_sparse(ctx, &sum->sparse, egp_values_of(sum->host));
        egp_refill_product(ctx, &sum->product, &sum->sparse);
        return;
    }
    sum->host = egp_pattern_of(ctx, &sum->pool, terms);
    sum->host.type = type;
    sum->host.values = egp_take_host_matrix(ctx, &sum->pool, type, sum->host.entries, 1).data;
    merge(ctx, &terms, sum->host, nullptr);
    egp_load_sparse(ctx, &sum->sparse, "K + σ M", sum->host);
    egp_build_product(ctx, &sum->product, &sum->sparse, true);
}

void egp_free_sum(egp_context *ctx, egp_sum *sum) {
    egp_free_product(ctx, &sum->product);
    egp_free_sparse(ctx, &sum->sparse);
    egp_drain(ctx, &sum->pool);
}
