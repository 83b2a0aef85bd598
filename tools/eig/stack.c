/* eigenport eig on a stack of pencils. One that fails is reported, and NaN stands in its place. */
#include "cli.h"
#include "eig/eig.h"
#include "formats/writers.h"
#include "profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A matrix of `count` members side by side, as a batch. */
static egp_view as_batch(egp_view wide, int64_t cols, int64_t count) {
    return egp_batch(egp_block(wide, 0, 0, wide.rows, cols), count, wide.ld * cols);
}

egp_view new_batch(egp_type type, int64_t rows, int64_t cols, int64_t count) {
    return as_batch(new_matrix(type, rows, cols * count), cols, count);
}

static egp_view member_of(egp_view a, int64_t k) {
    return a.batch > 1 ? egp_member(a, k) : a;
}

static pencil pencil_at(const stack *s, int64_t k) {
    pencil one = s->input;
    one.a = member_of(one.a, k);
    one.b = member_of(one.b, k);
    return one;
}

static void report_failure(stack *s, int64_t k, int exit_status, const char *cause) {
    fprintf(stderr, "eigenport: pencil %" PRId64 ": %s\n", s->first + k, cause);
    s->exit_status = (int)larger(s->exit_status, exit_status);
}

/* A flawed member gets a NaN, so that the solver refuses it too. */
static egp_view read_members(stack *s, matrix_file *file, const char *name, egp_type type) {
    int64_t n = file->rows, count = s->w.batch;
    egp_view wide = new_matrix(file->type, n, n * count);
    egp_view members = as_batch(wide, n, count);
    require_read(file, npy_read_members(file, s->first, members));
    close_matrix_file(file);
    for (int64_t k = 0; k < count; k++) {
        if (!is_flawless(file, egp_member(members, k), type)) {
            report_failure(s, k, EXIT_BAD_INPUT,
                           find_flaw(file, name, egp_member(members, k), type).text);
            s->reported[k] = true;
            set_element(egp_member(members, k), 0, 0, NAN);
        }
    }
    return as_batch(converted(wide, type), n, count);
}

double bytes_per_pencil(const request *r, const pencil_files *files) {
    int64_t n = files->a.rows;
    return (1 + files->b.is_stack) * matrix_bytes(files->type, n, n) +
           (double)sizeof(egp_eig_result) +
           matrix_bytes(files->type, r->values_only ? 1 : n + 1, most_pairs(r, n));
}

stack load_stack(egp_context *ctx, const request *r, pencil_files *files, int64_t first,
                 int64_t count) {
    egp_type type = files->type;
    int64_t n = files->a.rows;
    int64_t pairs = most_pairs(r, n);
    require_memory((double)count * bytes_per_pencil(r, files), "the stack");
    request keeping = *r; /* a failed pencil is solved again */
    keeping.solve.overwrite = false;
    require_room(ctx, &keeping, type, n, 1 + files->has_b);

    stack s = {.first = first,
               .input.problem = r->solve.problem,
               .options = keeping.solve,
               .w = new_batch(egp_real_type(type), pairs, 1, count),
               .results = new_array(count, sizeof *s.results),
               .reported = new_array(count, sizeof *s.reported)};
    s.input.a = read_members(&s, &files->a, "A", type);
    if (files->has_b) {
        s.input.b = files->b.is_stack ? read_members(&s, &files->b, "B", type)
                                      : read_hermitian(&files->b, "B", type);
    }
    s.x = r->values_only ? egp_none() : new_batch(type, n, pairs, count);
    return s;
}

/* Of the pencils that were solved. */
static void report_b(const stack *s) {
    int64_t rank = s->input.a.rows;
    double condition = 0;
    for (int64_t k = 0; k < s->w.batch; k++) {
        if (s->results[k].status == EGP_OK) {
            rank = smaller(rank, s->results[k].rank);
            condition = fmax(condition, s->results[k].condition);
        }
    }
    if (s->input.b.batch && condition > 0) {
        fprintf(stderr, "B: least rank %" PRId64 " of %" PRId64 ", worst condition estimate %.1e\n",
                rank, s->input.a.rows, condition);
    }
}

void report_stack(egp_context *ctx, const request *r, const stack *s, double seconds) {
    egp_view a = s->input.a;
    int64_t solved = 0;
    for (int64_t k = 0; k < s->w.batch; k++) {
        solved += s->results[k].status == EGP_OK;
    }
    fprintf(stderr,
            "%" PRId64 " of %" PRId64 " pencils of order %" PRId64 " solved, %s %s, in %.3g s",
            solved, s->w.batch, a.rows, egp_is_complex(a.type) ? "complex" : "real",
            is_single(a.type) ? "single" : "double", seconds);
    report_backend(ctx, &r->run.backend);
    report_b(s);
    if (r->run.profile) {
        report_profile(ctx);
    }
}

/* The batch keeps only its first message, so a failed pencil is tried again for its own. */
void explain_failures(egp_context *ctx, stack *s) {
    egp_reset_profile(ctx, false);
    for (int64_t k = 0; k < s->w.batch; k++) {
        egp_status status = s->results[k].status;
        if (status != EGP_OK && !s->reported[k]) {
            pencil one = pencil_at(s, k);
            egp_eig(ctx, one.a, one.b, member_of(s->w, k), member_of(s->x, k), &s->options,
                    nullptr);
            report_failure(s, k, exit_status_of(status), in_command_terms(explain(ctx, status)));
        }
    }
}

static void fill_with_nan(egp_view a, int64_t first_column) {
    for (int64_t j = first_column; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            set_element(a, i, j, NAN);
        }
    }
}

int64_t widest_result(const stack *s) {
    int64_t most = -1;
    for (int64_t k = 0; k < s->w.batch; k++) {
        most = s->results[k].status == EGP_OK ? larger(most, s->results[k].count) : most;
    }
    return most < 0 ? s->w.rows : most;
}

void print_stack(const stack *s, int64_t widest) {
    for (int64_t k = 0; k < s->w.batch; k++) {
        bool solved = s->results[k].status == EGP_OK;
        egp_view w = egp_member(s->w, k);
        w.rows = solved ? s->results[k].count : larger(widest, 1);
        if (!solved) {
            fill_with_nan(w, 0);
        }
        fputs(k > 0 ? "\n" : "", stdout);
        append_values(w);
    }
    flush_output();
}

egp_view padded_vectors(const stack *s, int64_t widest) {
    egp_view x = egp_block(s->x, 0, 0, s->x.rows, widest);
    for (int64_t k = 0; k < x.batch; k++) {
        fill_with_nan(egp_member(x, k), s->results[k].status == EGP_OK ? s->results[k].count : 0);
    }
    return x;
}

void check_stack(egp_context *ctx, stack *s) {
    for (int64_t k = 0; k < s->w.batch; k++) {
        egp_eig_result result = s->results[k];
        if (result.status != EGP_OK) {
            continue;
        }
        egp_view w = egp_block(member_of(s->w, k), 0, 0, result.count, 1);
        egp_view x = egp_block(member_of(s->x, k), 0, 0, s->x.rows, result.count);
        fprintf(stderr, "pencil %" PRId64 "\n", s->first + k);
        if (!check_solution(ctx, pencil_at(s, k), &s->options, w, x, result)) {
            s->exit_status = (int)larger(s->exit_status, EXIT_NUMERICAL);
        }
    }
}

void free_stack(const stack *s) {
    void *const held[] = {s->input.a.data, s->input.b.data, s->w.data,
                          s->x.data,       s->results,      s->reported};
    for (int i = 0; i < COUNT_OF(held); i++) {
        free(held[i]);
    }
}

int solve_stack(const request *r, pencil_files *files, output *vectors) {
    egp_context *ctx = open_backend(&r->run.backend, gpu_gain(r, files, files->a.members) >= 1);
    double start = wall_seconds();
    stack s = load_stack(ctx, r, files, 0, files->a.members);
    report_reading(&r->run, start);
    egp_reset_profile(ctx, r->run.profile);
    start = wall_seconds();
    egp_status status = egp_eig_batch(ctx, s.input.a, s.input.b, s.w, s.x, &s.options, s.results);
    double seconds = wall_seconds() - start;
    if (exit_status_of(status) == EXIT_UNAVAILABLE) {
        require(ctx, status);
    }
    report_stack(ctx, r, &s, seconds);
    explain_failures(ctx, &s);
    int64_t widest = widest_result(&s);
    print_stack(&s, widest);
    if (vectors) {
        write_npy_stack(vectors, padded_vectors(&s, widest));
        commit_outputs();
    }
    if (r->check) {
        check_stack(ctx, &s);
    }
    free_stack(&s);
    egp_destroy(ctx);
    return s.exit_status;
}
