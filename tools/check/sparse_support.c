#include "check/sparse_support.h"

#include <stdlib.h>

/* ---- Building ---- */

egp_csr case_csr(egp_csr a, egp_type type) {
    convert_csr(&a, type);
    release_after_case(free, (void *)a.starts);
    release_after_case(free, (void *)a.columns);
    release_after_case(free, (void *)a.values);
    return a;
}

egp_csr listed_csr(entry_list *list, egp_type type, int64_t rows, int64_t cols) {
    return case_csr(csr_from_entries(list, rows, cols), type);
}

sparse_problem case_problem(sparse_recipe recipe) {
    recipe.seed = recipe.seed ? recipe.seed : (uint64_t)pick(INT64_MAX);
    const sparse_problem p = generate_problem(recipe);
    case_csr(p.a, p.a.type);
    case_csr(p.m, p.m.type);
    release_after_case(free, p.b.data);
    return p;
}

egp_csr generated_csr(sparse_kind kind, egp_type type, int64_t edge) {
    return case_problem((sparse_recipe){.kind = kind, .type = type, .edge = edge}).a;
}

egp_csr random_csr(egp_type type, int64_t rows, int64_t cols, int64_t per_row) {
    entry_list list = {};
    for (int64_t i = 0; cols > 0 && i < rows; i++) {
        for (int64_t k = pick(2 * per_row + 1); k > 0; k--) {
            add_entry(&list, i, pick(cols), 0);
        }
    }
    const egp_csr a = listed_csr(&list, type, rows, cols);
    fill_random(csr_values(a), 1);
    return a;
}

/* Adds a diagonal that dominates the listed entries. */
static egp_csr dominated(entry_list *list, egp_type type, int64_t n) {
    for (int64_t k = list->count - 1; k >= 0; k--) {
        const struct listed_entry e = list->entries[k];
        add_entry(list, e.row, e.row, (e.row == e.col ? 2 : 1) * fabs(e.value));
    }
    for (int64_t i = 0; i < n; i++) {
        add_entry(list, i, i, 1 + uniform() / 2);
    }
    return listed_csr(list, type, n, n);
}

static void add_pair(entry_list *list, int64_t first, int64_t second, double value) {
    add_entry(list, first, second, value);
    add_entry(list, second, first, value);
}

egp_csr dominant_csr(egp_type type, int64_t n, int64_t per_row, bool symmetric) {
    entry_list list = {};
    for (int64_t i = 0; i < n; i++) {
        for (int64_t k = pick((symmetric ? 1 : 2) * per_row + 1); k > 0; k--) {
            const int64_t j = pick(n);
            (symmetric ? add_pair : add_entry)(&list, i, j, uniform());
        }
    }
    return dominated(&list, type, n);
}

egp_csr tridiagonal_csr(egp_type type, int64_t n, double below, double diagonal, double above) {
    const double values[] = {below, diagonal, above};
    entry_list list = {};
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = larger(i - 1, 0); j < smaller(i + 2, n); j++) {
            if (values[j - i + 1] != 0) {
                add_entry(&list, i, j, values[j - i + 1]);
            }
        }
    }
    return listed_csr(&list, type, n, n);
}

egp_csr arrow_csr(egp_type type, int64_t n, int64_t dense_row) {
    entry_list list = {};
    for (int64_t j = 0; j < n; j++) {
        add_pair(&list, dense_row, j, uniform());
    }
    return dominated(&list, type, n);
}

/* ---- Copying ---- */

static void shuffle(struct listed_entry *entries, int64_t count) {
    for (int64_t k = count - 1; k > 0; k--) {
        const int64_t other = pick(k + 1);
        const struct listed_entry kept = entries[k];
        entries[k] = entries[other];
        entries[other] = kept;
    }
}

egp_csr scrambled(egp_csr a) {
    entry_list list = {};
    int32_t *starts = zeros(EGP_I32, a.rows + 1, 1).data;
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            const int halves = pick(4) == 0; /* which add up exactly */
            for (int piece = 0; piece <= halves; piece++) {
                add_entry(&list, i, a.columns[k], ldexp(csr_value(a, k), -halves));
            }
        }
        while (a.cols > 0 && pick(3) == 0) {
            add_entry(&list, i, pick(a.cols), 0);
        }
        starts[i + 1] = (int32_t)list.count;
        if (list.count > 0) {
            shuffle(list.entries + starts[i], list.count - starts[i]);
        }
    }
    int32_t *columns = zeros(EGP_I32, list.count, 1).data;
    const egp_view values = zeros(a.type, list.count, 1);
    for (int64_t k = 0; k < list.count; k++) {
        columns[k] = list.entries[k].col;
        put(values, k, 0, list.entries[k].value);
    }
    free(list.entries);
    return (egp_csr){a.rows, a.cols, list.count, starts, columns, values.data, a.type, EGP_HOST};
}

static const int32_t *indices_to(egp_context *ctx, const int32_t *indices, int64_t count) {
    return copy_to(ctx, egp_host_matrix(EGP_I32, count, 1, indices, larger(count, 1))).data;
}

egp_csr csr_to(egp_context *ctx, egp_csr a) {
    a.starts = indices_to(ctx, a.starts, a.rows + 1);
    a.columns = indices_to(ctx, a.columns, a.entries);
    a.values = copy_to(ctx, csr_values(a)).data;
    a.memory = egp_device(ctx)->memory;
    return a;
}

egp_view dense_of(egp_csr a) {
    const egp_view dense = zeros(a.type, a.rows, a.cols);
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t k = a.starts[i]; k < a.starts[i + 1]; k++) {
            put(dense, i, a.columns[k], get(dense, i, a.columns[k]) + csr_value(a, k));
        }
    }
    return dense;
}

egp_view product_of(egp_csr a, egp_view x) {
    const egp_view y = zeros(a.type, a.rows, x.cols);
    multiply_csr(a, x, y);
    return y;
}

egp_view random_columns(egp_type type, int64_t rows, int64_t cols) {
    const egp_view x = case_matrix(cpu, type, rows, cols);
    fill_random(x, 1);
    return x;
}

egp_view constant_columns(egp_type type, int64_t rows, int64_t cols, double value) {
    const egp_view x = case_matrix(cpu, type, rows, cols);
    for (int64_t k = 0; k < rows * cols; k++) {
        put(x, k, 0, value);
    }
    return x;
}

/* ---- Plans ---- */

static void destroy_plan(void *plan) {
    egp_destroy_plan(plan);
}

egp_plan *case_plan(egp_plan *plan) {
    release_after_case(destroy_plan, plan);
    return plan;
}
