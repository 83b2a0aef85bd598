/* The loop over sparse cases. Each matrix is made once, for all ops. */
#include "bench/clock.h"
#include "bench/sparse.h"
#include "generate.h"
#include "profile.h"
#include "sparse/command.h"
#include "sparse/problems.h"

#include <omp.h>
#include <string.h>

enum { DEFAULT_EDGE = 17, GPU_REPAYS_FROM_EDGE = 64 };

/* A peer stops on its recurrence's residual, from which the true one may drift this far. */
static const double peer_slack = 2;
/* A peer's solve may take a second, or this many times ours. */
static const double peer_patience = 30;

typedef struct sparse_bench {
    bench *options;
    const sparse_peer *peer;
    int op_count;
    char **ops;
} sparse_bench;

static void set_failure(sparse_outcome *side, egp_status status, const char *message) {
    side->result.status = status;
    snprintf(side->result.message, sizeof side->result.message, "%s", message);
}

/* ---- One side ---- */

static egp_view copy_in(egp_context *ctx, egp_view from, egp_memory memory) {
    egp_view to = from;
    if (from.data && memory == EGP_HOST) {
        to = new_matrix(from.type, from.rows, from.cols);
    } else if (from.data) {
        require(ctx, egp_allocate(ctx, from.type, from.rows, from.cols, &to));
    }
    if (from.data) {
        require(ctx, egp_transfer(ctx, from, to));
        require(ctx, egp_synchronize(ctx));
    }
    return to;
}

static double check(egp_context *ctx, const sparse_case *c, const sparse_job *task, int64_t cols) {
    egp_view w = copy_in(ctx, task->routine == SPARSE_MODES ? task->b : egp_none(), EGP_HOST);
    egp_view x = copy_in(ctx, egp_block(task->x, 0, 0, task->x.rows, cols), EGP_HOST);
    double error = sparse_error(c, w, x);
    free(w.data);
    free(x.data);
    return error;
}

static int threads_of(const bench *b) {
    const egp_device_info *device = b->report.device;
    return device->memory == EGP_HOST ? device->compute_units : omp_get_max_threads();
}

/* Leaves the side open and prepared. */
static sparse_outcome try_side(const bench *b, const sparse_case *c, const sparse_peer *side,
                               sparse_job task, bool profile) {
    egp_context *ctx = b->ctx;
    task.values = copy_in(ctx, task.values, side->memory);
    task.b = copy_in(ctx, task.b, side->memory);
    task.x = copy_in(ctx, task.x, side->memory);
    double start = wall_seconds();
    const char *problem = side->open(b->backend.options.device, threads_of(b));
    double opening = wall_seconds() - start;
    if (problem) {
        fail(EXIT_UNAVAILABLE, "cannot start the peer again: %s", problem);
    }
    sparse_times times = side->time ? side->time(&task) : time_sparse(side, task);
    sparse_outcome tried = {{.seconds = times.seconds,
                             .first_seconds = opening + times.first_seconds,
                             .repeats = times.repeats},
                            .setup_seconds = times.setup_seconds};
    tried.result.plugin_used = our_context() && replacement_ran(our_context());
    if (times.failure[0]) {
        set_failure(&tried, EGP_DECLINED, times.failure);
    } else {
        tried.columns = times.columns;
        tried.iterations = (double)times.iterations /
                           (double)(task.routine == SPARSE_ICCG_BATCH ? times.columns : 1);
        tried.result.seconds /= task.routine == SPARSE_JACOBI ? tried.iterations : 1;
        tried.result.error = check(ctx, c, &task, times.columns);
    }
    if (profile && !times.failure[0]) {
        egp_reset_profile(our_context(), true);
        side->release();
        if (!side->prepare(&task) && !side->run(&task, &times.iterations) && !side->synchronize()) {
            tried.result.profile = capture_profile(our_context());
        }
    }
    free_view(ctx, task.values);
    free_view(ctx, task.b);
    free_view(ctx, task.x);
    return tried;
}

/* ---- One case ---- */

static void run_ours(const bench *b, sparse_row *row) {
    const sparse_case *c = row->what;
    sparse_peer side = our_side(&b->backend, b->report.device->memory, c->op);
    row->ours = try_side(b, c, &side, c->inputs, b->profile);
    row->ours.result.status = our_status();
    row->plan = our_plan();
    side.release();
    side.close();
    row->passed = our_status() == EGP_OK && row->ours.result.error <= sparse_error_bound(c);
    if (b->backend.plugin && our_status() == EGP_OK) {
        backend_choice plain = b->backend;
        plain.plugin = NULL;
        side = our_side(&plain, side.memory, c->op);
        set_builtin(&row->ours.result, try_side(b, c, &side, c->inputs, false).result);
        side.release();
        side.close();
    }
}

static void weigh_variant(sparse_row *row, sparse_outcome tried) {
    outcome *result = &tried.result;
    double bound = sparse_error_bound(row->what);
    if (result->status == EGP_OK && !solves_to_tolerance(row->what->op->routine)) {
        row->passed = row->passed && result->error <= bound;
    } else if (result->status == EGP_OK && !(result->error <= peer_slack * bound)) {
        result->status = EGP_NO_CONVERGENCE;
        snprintf(result->message, sizeof result->message, "its true residual is %.1e",
                 result->error);
    }
    json_object_set_new(row->variants, tried.variant,
                        result->status ? json_string(result->message)
                                       : json_figure(result, result->seconds));
    bool first = !row->theirs.variant;
    if (result->status != EGP_OK) {
        if (first) {
            char *failures = row->theirs.result.message;
            size_t used = strlen(failures);
            snprintf(failures + used, sizeof result->message - used, "%s%s: %.150s",
                     used ? "; " : "", tried.variant, result->message);
        }
        return;
    }
    if (first || result->seconds < row->theirs.result.seconds) {
        row->theirs = tried;
    }
    if (first || total_seconds(&tried) < total_seconds(&row->their_shortest)) {
        row->their_shortest = tried;
    }
}

static void run_theirs(const bench *b, const sparse_peer *side, sparse_row *row) {
    sparse_job task = row->what->inputs;
    task.max_seconds = fmax(1, peer_patience * row->ours.result.seconds);
    row->variants = json_object();
    set_failure(&row->theirs, EGP_DECLINED, side->variant(&task) ? "" : "has no such routine");
    for (; side->variant(&task); task.variant++) {
        sparse_outcome tried = try_side(b, row->what, side, task, false);
        tried.variant = side->variant(&task);
        if (side->release) {
            side->release();
        }
        side->close();
        weigh_variant(row, tried);
        if (row->theirs.variant) {
            /* Well past this, no other variant can win. */
            task.max_seconds = 0.01 + 1.5 * total_seconds(&row->their_shortest);
        }
    }
}

static sparse_row empty_row(const sparse_case *c) {
    return (sparse_row){c, .theirs.result = {EGP_DECLINED, .message = "not run"}};
}

static void report_row(bench *b, const sparse_row *row) {
    print_sparse_row(&b->report, row);
    count_case(b, &row->ours.result, row->passed);
    json_decref(row->ours.result.profile);
    json_decref(row->variants);
}

static void run_case(const sparse_bench *s, sparse_case c) {
    c.inputs.repeat = s->options->repeat;
    sparse_row row = empty_row(&c);
    run_ours(s->options, &row);
    /* A peer does not look whether the method suits the matrix. */
    egp_status status = row.ours.result.status;
    if (s->peer && (status == EGP_OK || status == EGP_NO_CONVERGENCE)) {
        run_theirs(s->options, s->peer, &row);
    }
    report_row(s->options, &row);
    free_sparse_case(&c);
}

/* ---- Matrices ---- */

static void run_subject(const sparse_bench *s, const sparse_subject *subject) {
    const list *ks = &s->options->ks;
    for (int i = 0; i < s->op_count; i++) {
        const sparse_op *op = find_sparse_op(s->ops[i]);
        bool listed = op->default_k && ks->count > 0;
        for (int j = 0; j < (listed ? ks->count : 1); j++) {
            int64_t k = listed ? ks->items[j] : larger(op->default_k, 1);
            run_case(s, make_sparse_case(op, subject, k));
        }
    }
}

static void run_generated(const sparse_bench *s, egp_type type, sparse_kind kind, int64_t edge) {
    sparse_recipe r = {kind,
                       type,
                       edge,
                       DEFAULT_SEED,
                       .unsymmetric = s->options->unsymmetric && kind == QUASI_DIAGONAL,
                       .unstructured = s->options->unstructured && is_finite_element(kind)};
    for (int i = 0; i < s->op_count && is_finite_element(kind); i++) {
        r.with_mass = r.with_mass || find_sparse_op(s->ops[i])->routine == SPARSE_MODES;
    }
    sparse_problem problem = generate_problem(r);
    sparse_subject subject = {.edge = edge, problem.a, problem.m};
    snprintf(subject.name, sizeof subject.name, "%s%s", choice_name(SPARSE_KINDS, (int)kind).text,
             r.unsymmetric    ? "/unsym"
             : r.unstructured ? "/unstr"
                              : "");
    run_subject(s, &subject);
    free_problem(problem);
}

static void refuse_complex(const sparse_bench *s, const sparse_subject *subject) {
    for (int i = 0; i < s->op_count; i++) {
        const sparse_op *op = find_sparse_op(s->ops[i]);
        sparse_case c = {op, subject, op->default_k, .inputs.a = subject->a};
        sparse_row row = empty_row(&c);
        set_failure(&row.ours, EGP_INVALID_ARGUMENT, "the matrix is complex");
        report_row(s->options, &row);
    }
}

static void run_file(const sparse_bench *s, egp_type type, const char *path) {
    matrix_file file;
    open_square(&file, path);
    sparse_subject subject = {.a = {file.rows, .type = type}};
    snprintf(subject.name, sizeof subject.name, "%s", basename(path));
    if (egp_is_complex(file.type)) {
        close_matrix_file(&file);
        refuse_complex(s, &subject);
        return;
    }
    subject.a = read_sparse(&file, "A", type);
    run_subject(s, &subject);
    free_csr(subject.a);
}

/* Generated matrices are timed unless files alone are named. */
static void settle_options(bench *b) {
    for (int t = 0; t < b->types.count; t++) {
        if (egp_is_complex((egp_type)b->types.items[t])) {
            fail(EXIT_BAD_INPUT, "sparse ops take the real types, s and d");
        }
    }
    if (b->kinds.count == 0 && (b->file_count == 0 || b->orders.count > 0)) {
        b->kinds = (list){1,
                          {b->unstructured  ? LAPLACE
                           : b->unsymmetric ? QUASI_DIAGONAL
                                            : STENCIL_7}};
    }
    if (b->orders.count == 0) {
        b->orders = (list){1, {DEFAULT_EDGE}};
    }
}

void run_sparse(bench *b, int op_count, char **ops) {
    settle_options(b);
    start_backend(b,
                  open_backend_for(&b->backend, largest_item(&b->orders) >= GPU_REPAYS_FROM_EDGE));
    sparse_bench s = {b, NULL, op_count, ops};
    if (b->with_peer) {
        const egp_device_info *device = b->report.device;
        s.peer = load_sparse_peer(strcmp(device->backend, "cuda") == 0 ? "cusparse" : "petsc",
                                  b->backend.options.device, threads_of(b));
        b->report.peer = s.peer->name;
    }
    print_sparse_heading(&b->report);
    for (int t = 0; t < b->types.count; t++) {
        egp_type type = (egp_type)b->types.items[t];
        for (int i = 0; i < b->kinds.count; i++) {
            for (int j = 0; j < b->orders.count; j++) {
                run_generated(&s, type, (sparse_kind)b->kinds.items[i], b->orders.items[j]);
            }
        }
        for (int i = 0; i < b->file_count; i++) {
            run_file(&s, type, b->files[i]);
        }
    }
}
