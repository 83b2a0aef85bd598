/* The loops over cases, and within a case over the sides and their variants. */
#include "bench/bench.h"
#include "generate.h"
#include "sparse/command.h"
#include "sparse/problems.h"

#include <string.h>

enum { DEFAULT_ORDER = 2048, DEFAULT_BATCH_ORDER = 64 };

/* A peer's loop over the members of a batch is cut to about this long. */
constexpr double loop_seconds = 0.1;
/* A peer's solve may take a second, or this many times ours. */
constexpr double peer_patience = 30;

/* ---- The peer ---- */

/* An iteration stops on its recurrence's residual, from which the true one drifts. LAPACK finds a
 * subset by inverse iteration, which leaves vectors unorthogonalized at gaps as small as 1e-3 of
 * the norm. So a right answer of theirs can exceed our bound. */
static double peer_error_bound(const bench_case *c) {
    int slack = solves_to_tolerance(c->op->routine) ? 2 : c->op->range != EGP_ALL ? 10 : 1;
    return slack * error_bound(c);
}

/* Times as many of the first members as the loop has time for, and scales up. */
static outcome sample_loop(const bench *b, const bench_case *whole) {
    enum { FEW = 2 };
    int64_t all = whole->inputs.members;
    bench_case part = *whole;
    part.inputs = some_members(whole->inputs, 0, smaller(FEW, all));
    part.inputs.repeat = 1;
    outcome few = run_trial(b, &part, b->peer, false);
    if (few.status != EGP_OK) {
        return few;
    }
    double fit = loop_seconds / few.times.seconds * (double)few.members;
    part.inputs = some_members(whole->inputs, 0, (int64_t)fmin(fmax(fit, 1), (double)all));
    outcome some = run_trial(b, &part, b->peer, false);
    double rest = some.times.seconds * ((double)all / (double)part.inputs.members - 1);
    some.times.seconds += rest;
    some.times.first_seconds += rest;
    return some;
}

static outcome try_variant(const bench *b, bench_case *c, bool *passed) {
    bool loops = b->peer->loops && c->inputs.members && c->inputs.b.data;
    outcome tried = loops ? sample_loop(b, c) : run_trial(b, c, b->peer, false);
    if (tried.status != EGP_OK || tried.error <= peer_error_bound(c)) {
        return tried;
    }
    if (solves_to_tolerance(c->op->routine)) {
        tried.status = EGP_NO_CONVERGENCE;
        snprintf(tried.times.failure, sizeof tried.times.failure, "its true residual is %.1e",
                 tried.error);
    } else {
        *passed = false;
    }
    return tried;
}

static void weigh_variant(bench_row *row, outcome tried) {
    bool first = row->theirs.status != EGP_OK;
    json_object_set_new(row->variants, tried.variant,
                        tried.status ? json_string(tried.times.failure)
                                     : json_real(tried.times.seconds));
    if (tried.status != EGP_OK && first) {
        char *failures = row->theirs.times.failure;
        size_t used = strlen(failures);
        snprintf(failures + used, sizeof tried.times.failure - used, "%s%s: %.150s",
                 used ? "; " : "", tried.variant, tried.times.failure);
    }
    if (tried.status == EGP_OK && (first || tried.times.seconds < row->theirs.times.seconds)) {
        row->theirs = tried;
    }
    if (tried.status == EGP_OK &&
        (first || total_seconds(&tried) < total_seconds(&row->their_shortest))) {
        row->their_shortest = tried;
    }
}

static void run_variants(const bench *b, bench_case *c, bench_row *row) {
    job *task = &c->inputs;
    task->max_seconds = fmax(1, peer_patience * row->ours.times.seconds);
    row->variants = json_object();
    row->theirs = failed_outcome(EGP_DECLINED, b->peer->variant(task) ? "" : "has no such routine");
    for (; b->peer->variant(task); task->variant++) {
        outcome tried = try_variant(b, c, &row->passed);
        tried.variant = b->peer->variant(task);
        weigh_variant(row, tried);
        if (row->theirs.status == EGP_OK) {
            /* Well past this, no other variant can win. */
            task->max_seconds = 0.01 + 1.5 * total_seconds(&row->their_shortest);
        }
    }
}

/* ---- One case ---- */

static bench_row begin_row(outcome ours) {
    outcome absent = failed_outcome(EGP_DECLINED, "not run");
    return (bench_row){ours, absent, absent, absent, .passed = false};
}

/* The first case that has not passed sets the exit status. */
static void end_row(bench *b, const bench_case *c, const bench_row *row) {
    json_t *line = describe_row(b, c, row);
    if (b->json) {
        json_dumpf(line, stdout, JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print_table_row(b, line);
    }
    flush_output();
    json_decref(line);
    json_decref(row->ours.profile);
    json_decref(row->variants);
    if (!row->passed && b->exit_status == EXIT_SUCCESS) {
        b->exit_status = row->ours.status ? exit_status_of(row->ours.status) : EXIT_NUMERICAL;
    }
}

static void run_case(bench *b, bench_case c) {
    if (b->sparse) {
        make_sparse_inputs(&c);
    } else {
        make_dense_inputs(b->ctx, &c);
    }
    c.inputs.repeat = b->repeat;
    egp_memory memory = c.host ? EGP_HOST : egp_device(b->ctx)->memory;
    bench_row row = begin_row(run_trial(b, &c, our_side(&b->backend, memory), b->profile));
    egp_status status = row.ours.status;
    row.passed = status == EGP_OK && row.ours.error <= error_bound(&c);
    if (b->backend.plugin && status == EGP_OK) {
        backend_choice plain = b->backend;
        plain.plugin = nullptr;
        row.builtin = run_trial(b, &c, our_side(&plain, memory), false);
    }
    /* A peer does not look whether the method suits the matrix. */
    if (b->peer && b->peer->variant && (status == EGP_OK || status == EGP_NO_CONVERGENCE)) {
        run_variants(b, &c, &row);
    } else if (b->peer && status == EGP_OK) {
        row.theirs = try_variant(b, &c, &row.passed);
    }
    end_row(b, &c, &row);
    if (c.op->routine == ROUTINE_SPTRSV) {
        free_csr(c.inputs.matrix);
    }
    free_host_job(c.inputs);
    free(c.reference.data);
}

static void run_each_k(bench *b, bench_case c) {
    list ks = c.op->takes_k && b->ks.count
                  ? b->ks
                  : (list){1, {default_k(c.op, c.n, egp_device(b->ctx)->compute_units)}};
    for (int i = 0; i < ks.count; i++) {
        c.k = ks.items[i];
        run_case(b, c);
    }
}

void run_dense(bench *b) {
    for (int i = 0; i < b->op_count; i++) {
        const bench_op *op = b->ops[i];
        list orders = b->orders.count
                          ? b->orders
                          : (list){1, {op->batch ? DEFAULT_BATCH_ORDER : DEFAULT_ORDER}};
        bench_case c = op->routine == ROUTINE_EIG ? b->dense : (bench_case){};
        c.op = op;
        c.trans = b->dense.trans && op->takes_trans;
        for (int t = 0; t < b->types.count; t++) {
            c.type = (egp_type)b->types.items[t];
            for (int j = 0; j < orders.count; j++) {
                c.n = orders.items[j];
                run_each_k(b, c);
            }
        }
    }
}

/* ---- Sparse matrices, each made once for all ops ---- */

static void run_each_op(bench *b, bench_case c) {
    for (int i = 0; i < b->op_count; i++) {
        c.op = b->ops[i];
        run_each_k(b, c);
    }
}

static void run_generated(bench *b, egp_type type, sparse_kind kind, int64_t edge) {
    sparse_recipe r = {kind,
                       type,
                       edge,
                       DEFAULT_SEED,
                       .unsymmetric = b->unsymmetric && kind == QUASI_DIAGONAL,
                       .unstructured = b->unstructured && is_finite_element(kind)};
    for (int i = 0; i < b->op_count && is_finite_element(kind); i++) {
        r.with_mass |= b->ops[i]->routine == ROUTINE_MODES;
    }
    sparse_problem p = generate_problem(r);
    bench_case c = {.type = type, .n = p.a.rows, .edge = edge, .matrix = p.a, .mass = p.m};
    snprintf(c.matrix_name, sizeof c.matrix_name, "%s%s", choice_name(SPARSE_KINDS, (int)kind).text,
             r.unsymmetric    ? "/unsym"
             : r.unstructured ? "/unstr"
                              : "");
    run_each_op(b, c);
    free_problem(p);
}

static void run_file(bench *b, egp_type type, const char *path) {
    matrix_file file;
    open_square(&file, path);
    bench_case c = {.type = type, .n = file.rows};
    snprintf(c.matrix_name, sizeof c.matrix_name, "%s", basename(path));
    if (!egp_is_complex(file.type)) {
        c.matrix = read_sparse(&file, "A", type);
        run_each_op(b, c);
        free_csr(c.matrix);
        return;
    }
    close_matrix_file(&file);
    bench_row refusal = begin_row(failed_outcome(EGP_INVALID_ARGUMENT, "the matrix is complex"));
    for (int i = 0; i < b->op_count; i++) {
        c.op = b->ops[i];
        c.k = c.op->default_k;
        end_row(b, &c, &refusal);
    }
}

void run_sparse(bench *b) {
    for (int t = 0; t < b->types.count; t++) {
        egp_type type = (egp_type)b->types.items[t];
        for (int i = 0; i < b->kinds.count; i++) {
            for (int j = 0; j < b->orders.count; j++) {
                run_generated(b, type, (sparse_kind)b->kinds.items[i], b->orders.items[j]);
            }
        }
        for (int i = 0; i < b->file_count; i++) {
            run_file(b, type, b->files[i]);
        }
    }
}
