/* egp_eig_batch: answers, layouts, failures of single pencils, arguments and memory. */
#include "accuracy.h"
#include "formats/matrix_file.h"
#include "harness.h"

#include "check/solving.h"

#include <eigenport/backend.h>
#include <inttypes.h>
#include <stdio.h>

/* ---- A batch, laid out as a caller might ---- */

enum { MOST_PENCILS = 12, GUARD = 5 };

typedef enum layout { PACKED, PADDED, SPACED, INTERLEAVED, LAYOUTS } layout;

/* A batch within a buffer of one column, which holds NaN wherever the solver may not read. */
typedef struct stack {
    egp_view view, buffer;
    egp_view before, after; /* host copies of the buffer */
} stack;

typedef struct batch_case {
    egp_type type;
    int64_t n;
    int kind, count;
    layout layout;
    bool shared_b;
    request request;
    const char *settings;
} batch_case;

typedef struct batch {
    batch_case what;
    problem pencils[MOST_PENCILS];
    stack a, b, w, x;
    egp_eig_options options;
    egp_eig_result results[MOST_PENCILS];
} batch;

static egp_view member_in(const stack *s, egp_view buffer, int64_t k) {
    egp_view view = s->view;
    view.data = address(buffer, GUARD, 0);
    view.memory = buffer.memory;
    return egp_member(view, k);
}

static stack new_stack(layout form, egp_type type, int64_t rows, int64_t cols, int64_t count) {
    const int64_t padded = rows + (form == PACKED ? 0 : 3);
    const int64_t ld = form == INTERLEAVED ? padded * (count - 1) + rows : padded;
    const int64_t stride = form == INTERLEAVED ? padded : ld * cols + (form == SPACED ? 7 : 0);
    const stack s = {
        .view = egp_batch(egp_host_matrix(type, rows, cols, NULL, ld), count, stride),
        .before = case_matrix(cpu, type, stride * (count - 1) + ld * cols + 2 * (int64_t)GUARD, 1)};
    poison(s.before);
    return s;
}

static void place(stack *s, bool on_device) {
    s->buffer = copy_to(on_device ? tested : cpu, s->before);
    s->view = egp_batch(member_in(s, s->buffer, 0), s->view.batch, s->view.stride);
}

static stack input_stack(const batch *t, bool is_b) {
    const batch_case *c = &t->what;
    const int count = is_b && c->shared_b ? 1 : c->count;
    stack s = new_stack(c->layout, c->type, c->n, c->n, count);
    for (int k = 0; k < count; k++) {
        const egp_view from = is_b ? t->pencils[k].b : t->pencils[k].a;
        const egp_view to = member_in(&s, s.before, k);
        ck_assert_ptr_nonnull(from.data);
        for (int64_t j = 0; j < c->n; j++) {
            for (int64_t i = 0; i < c->n; i++) {
                put(to, i, j, hermitian_element(from, EGP_LOWER, i, j));
            }
        }
        poison_unread(to, c->request.triangle);
    }
    place(&s, c->request.on_device & (is_b ? DEVICE_B : DEVICE_A));
    return s;
}

static batch random_batch(batch_case c) {
    batch t = {.what = c};
    ck_assert_int_le(c.count, MOST_PENCILS);
    for (int k = 0; k < c.count; k++) {
        t.pencils[k] = random_problem(c.type, c.n, c.kind);
        t.pencils[k].b = t.pencils[c.shared_b ? 0 : k].b;
    }
    return t;
}

/* An interval takes the positive eigenvalues. */
static void lay_out(batch *t) {
    const batch_case *c = &t->what;
    const request r = c->request;
    const int64_t room = r.range == EGP_INDEX ? r.last - r.first + 1 : c->n;
    t->options = (egp_eig_options){.problem = t->pencils[0].type,
                                   .triangle = r.triangle,
                                   .range = r.range,
                                   .first = r.first,
                                   .last = r.last,
                                   .high = INFINITY,
                                   .overwrite = r.overwrite,
                                   .reduction = r.reduction};
    t->a = input_stack(t, false);
    t->b = c->kind == STANDARD ? (stack){0} : input_stack(t, true);
    t->w = new_stack(c->layout, egp_real_type(c->type), room, 1, c->count);
    place(&t->w, r.on_device & DEVICE_W);
    t->x = r.x_is_a ? t->a : (stack){0};
    if (!r.x_is_a && !r.values_only) {
        t->x = new_stack(c->layout, c->type, c->n, room, c->count);
        place(&t->x, r.on_device & DEVICE_X);
    }
}

static egp_status solve(egp_context *ctx, batch *t) {
    lay_out(t);
    return egp_eig_batch(ctx, t->a.view, t->b.view, t->w.view, t->x.view, &t->options, t->results);
}

/* ---- Judging ---- */

static void download(batch *t) {
    t->a.after = copy_to(cpu, t->a.buffer);
    t->b.after = copy_to(cpu, t->b.buffer);
    t->w.after = copy_to(cpu, t->w.buffer);
    t->x.after = copy_to(cpu, t->x.buffer);
}

static solution solution_of(const batch *t, int k) {
    const int64_t count = t->results[k].count;
    solution s = {.w = egp_block(member_in(&t->w, t->w.after, k), 0, 0, count, 1)};
    if (t->x.view.batch) {
        s.x = egp_block(member_in(&t->x, t->x.after, k), 0, 0, t->what.n, count);
    }
    return s;
}

/* Only the members of pencils that were solved may have changed, and only if `written`. */
static void expect_kept(const batch *t, const stack *s, bool written, const char *name) {
    const egp_view now = copy_to(cpu, s->after);
    for (int k = 0; written && k < s->view.batch; k++) {
        if (t->results[k].status == EGP_OK) {
            EXPECT_OK(cpu, egp_transfer(cpu, member_in(s, s->before, k), member_in(s, now, k)));
        }
    }
    EXPECT(same_bits(now, s->before), "%s was written where it may not be", name);
}

static void expect_pencil_solved(batch *t, int k) {
    const request r = t->what.request;
    const int64_t n = t->what.n;
    const egp_eig_result result = t->results[k];
    int64_t first = r.range == EGP_INDEX ? r.first : 0;
    while (r.range == EGP_INTERVAL && first < n &&
           creal(get(spectrum_of(&t->pencils[k]), first, 0)) <= 0) {
        first++;
    }
    ck_assert_int_eq(result.status, EGP_OK);
    ck_assert_int_eq(result.first, first);
    ck_assert_int_eq(result.count, (r.range == EGP_INDEX ? r.last + 1 : n) - first);
    ck_assert(r.reduction == EGP_AUTOMATIC || result.reduction == r.reduction);
    if (result.count > 0) {
        expect_accurate(&t->pencils[k], solution_of(t, k), first);
    }
}

/* Every pencil but those in the mask `failing` is right, and nothing else was written. */
static void expect_batch(batch *t, unsigned failing) {
    const request r = t->what.request;
    download(t);
    for (int k = 0; k < t->what.count; k++) {
        if (!(failing >> k & 1)) {
            expect_pencil_solved(t, k);
        }
    }
    expect_kept(t, &t->a, r.overwrite || r.x_is_a, "A");
    expect_kept(t, &t->b, r.overwrite && !t->what.shared_b, "B");
    expect_kept(t, &t->w, true, "w");
    expect_kept(t, &t->x, true, "X");
}

static void expect_same_bits(const batch *t, int k, const batch *other, int j) {
    const solution ours = solution_of(t, k), theirs = solution_of(other, j);
    EXPECT(same_bits(ours.w, theirs.w) && same_bits(ours.x, theirs.x),
           "pencil %d has other bits as pencil %d of another batch", k, j);
}

static int64_t calls_of(const egp_context *ctx, egp_operator op) {
    return egp_operator_timing(ctx, (int)op)->calls;
}

/* ---- Answers ---- */

static void answers(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    apply_settings(tested, t.what.settings ? t.what.settings : "");
    EXPECT_OK(tested, solve(tested, &t));
    /* A device must not have fallen back on single solves, which start with column_max. */
    const bool together = tested_on_device() && !t.what.settings &&
                          t.what.request.range != EGP_INTERVAL &&
                          t.what.request.reduction != EGP_TWO_STAGE;
    ck_assert(!together || calls_of(tested, EGP_OP_column_max) == 0);
    expect_batch(&t, 0);
}

static void scales(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    const int far = is_single(t.what.type) ? 115 : 1000;
    const int sign = t.what.kind == EGP_AX_LBX ? 1 : -1;
    const int exponents[][2] = {{far, sign * far}, {-far, -sign * far}, {far, 0}, {-far, 1},
                                {0, far - 1},      {1, 1 - far},        {-7, -22}};
    for (int k = 0; k < COUNT(exponents); k++) {
        scale_matrix(t.pencils[k].a, ldexp(1, exponents[k][0]));
        scale_matrix(t.pencils[k].b, ldexp(1, exponents[k][1]));
    }
    scale_matrix(t.pencils[COUNT(exponents)].a, 0);
    EXPECT_OK(tested, solve(tested, &t));
    ck_assert(!tested_on_device() || calls_of(tested, EGP_OP_column_max) == 0);
    expect_batch(&t, 0);
}

static void independence(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    const int last = t.what.count - 1;
    EXPECT_OK(tested, solve(tested, &t));
    download(&t);
    /* Alone, and then in the middle of a failing pencil and a huge one. */
    for (int count = 1; count <= 3; count += 2) {
        batch_case c = t.what;
        c.count = count;
        batch other = random_batch(c);
        put(other.pencils[0].a, 0, 0, NAN);
        scale_matrix(other.pencils[count - 1].a, 1e20);
        other.pencils[count / 2] = t.pencils[last];
        ck_assert_int_eq(solve(tested, &other), count == 1 ? EGP_OK : EGP_NOT_FINITE);
        download(&other);
        expect_same_bits(&t, last, &other, count / 2);
    }
}

static void destroy_context(void *ctx) {
    egp_destroy(ctx);
}

/* At an order that no threads share, a thread of a batch does just what its context would. */
static void like_the_context(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *ctx = NULL;
    EXPECT_OK(ctx, egp_create(&ctx, &(egp_context_options){"cpu", .portable_kernels = true}));
    release_after_case(destroy_context, ctx);
    apply_settings(ctx, SMALL_BLOCKS);
    EXPECT_OK(ctx, solve(ctx, &t));
    download(&t);
    const solution batched = solution_of(&t, 0);
    const egp_view w = copy_to(cpu, batched.w), x = copy_to(cpu, batched.x);
    EXPECT_OK(ctx, egp_eig(ctx, t.pencils[0].a, t.pencils[0].b, w, x, NULL, NULL));
    EXPECT(same_bits(w, batched.w) && same_bits(x, batched.x), "the thread gave other bits");
}

/* Pencil k is ([[k, 1], [1, k]], 2 I), with the eigenvalues (k ∓ 1) / 2. */
static void past_a_grid(const void *parameters) {
    const int64_t count = *(const int64_t *)parameters;
    const egp_view a = case_matrix(cpu, EGP_F64, 4, count), w = zeros(EGP_F64, 2, count);
    const double b[] = {2, 0, 0, 2};
    for (int64_t k = 0; k < count; k++) {
        memcpy(address(a, 0, k), (double[]){(double)k, 1, 1, (double)k}, sizeof b);
    }
    const egp_view pencils = egp_batch(egp_host_matrix(EGP_F64, 2, 2, a.data, 2), count, 4);
    EXPECT_OK(tested,
              egp_eig_batch(tested, pencils, egp_host_matrix(EGP_F64, 2, 2, b, 2),
                            egp_batch(egp_block(w, 0, 0, 2, 1), count, 2), egp_none(), NULL, NULL));
    for (int64_t k = 0; k < count; k++) {
        const double exact[] = {(double)(k - 1) / 2, (double)(k + 1) / 2};
        EXPECT(value_error(egp_block(w, 0, k, 2, 1), egp_host_matrix(EGP_F64, 2, 1, exact, 2), 0) <=
                   accuracy_bound(EGP_F64, 2),
               "pencil %" PRId64 " is wrong", k);
    }
}

/* ---- Failures ---- */

typedef enum flaw { NAN_IN_A, INF_IN_B, INDEFINITE, SINGULAR, TOO_LARGE, FLAWS } flaw;

static const struct {
    const char *name;
    egp_status status;
    const char *words;
} flaws[FLAWS] = {
    {"nan-in-A", EGP_NOT_FINITE, "pencil 1: A has NaN in row 2, column 1"},
    {"inf-in-B", EGP_NOT_FINITE, "pencil 1: B has Inf in row 2, column 2"},
    {"indefinite", EGP_NOT_POSITIVE_DEFINITE, "pencil 1: B is not positive definite"},
    {"singular", EGP_NOT_POSITIVE_DEFINITE, "pencil 1: B is singular"},
    {"overflow", EGP_OVERFLOW, "pencil 1: "},
};

static void spoil(const problem *p, flaw kind) {
    const double huge = is_single(p->a.type) ? 1e30 : 1e300;
    if (kind == NAN_IN_A) {
        put(p->a, 2, 1, NAN);
    } else if (kind == TOO_LARGE) {
        scale_matrix(p->a, huge);
        scale_matrix(p->b, 1 / huge);
    } else if (kind == SINGULAR) { /* but with a Cholesky factor */
        scale_matrix(egp_block(p->b, 0, 0, p->b.rows, 1), 1e-10);
        scale_matrix(egp_block(p->b, 0, 0, 1, 1), 1e-10);
    } else {
        put(p->b, 2, 2, kind == INF_IN_B ? INFINITY : -1);
    }
}

typedef struct failure_case {
    batch_case batch;
    flaw kind;
} failure_case;

/* The second pencil fails, and so does the last, in another way. */
static void failures(const void *parameters) {
    const failure_case *c = parameters;
    const flaw other = c->kind == NAN_IN_A ? INDEFINITE : NAN_IN_A;
    batch t = random_batch(c->batch);
    const int last = t.what.count - 1;
    spoil(&t.pencils[1], c->kind);
    spoil(&t.pencils[last], other);
    EXPECT_FAILURE(tested, solve(tested, &t), flaws[c->kind].status, flaws[c->kind].words);
    ck_assert_int_eq(t.results[1].status, flaws[c->kind].status);
    ck_assert_int_eq(t.results[last].status, flaws[other].status);
    ck_assert_int_eq(t.results[1].failed_order, c->kind == INDEFINITE ? 3 : 0);
    expect_batch(&t, 1U << 1 | 1U << last);
}

static void expect_refused(batch t, const char *words) {
    EXPECT_FAILURE(
        tested,
        egp_eig_batch(tested, t.a.view, t.b.view, t.w.view, t.x.view, &t.options, t.results),
        EGP_INVALID_ARGUMENT, words);
    for (int k = 0; k < t.a.view.batch; k++) {
        ck_assert_int_eq(t.results[k].status, EGP_INVALID_ARGUMENT);
    }
}

#define REFUSED(change, words)                                                                     \
    do {                                                                                           \
        batch t = good;                                                                            \
        (change);                                                                                  \
        expect_refused(t, words);                                                                  \
    } while (0)

static void bad_arguments(const void *parameters) {
    batch good = random_batch(*(const batch_case *)parameters);
    lay_out(&good);
    REFUSED(t.a.view.batch = -1, "negative");
    REFUSED(t.b.view.stride = -1, "negative");
    REFUSED(t.b.view.batch = 2, "B is a batch of 2, but A is one of 3");
    REFUSED(t.w.view.batch = 1, "w is a batch of 1");
    REFUSED(t.w.view.batch = 0, "w is a batch of 0");
    REFUSED(t.x.view.batch = 4, "x is a batch of 4");
    REFUSED(t.a.view.batch = 0, "but A is one of 0");
    REFUSED(t.w.view.stride--, "members of w overlap");
    REFUSED(t.x.view.stride--, "members of x overlap");
    REFUSED(t.x.view.stride = 0, "members of x overlap");
    REFUSED((t.x.view.data = t.a.view.data, t.a.view.stride = 0), "x starts where A does");
    REFUSED(t.a.view.data = NULL, "NULL");
    REFUSED(t.a.view.cols--, "square");
    REFUSED(t.b.view.type = EGP_F32, "type");
    REFUSED(t.w.view.rows--, "w is");
    REFUSED((t.options.range = EGP_INDEX, t.options.last = t.what.n), "index range");
    for (int k = 0; k < good.what.count; k++) {
        good.results[k].status = EGP_INVALID_ARGUMENT;
    }
    expect_batch(&good, ~0U);
    ck_assert_int_eq(
        egp_eig_batch(NULL, good.a.view, good.b.view, good.w.view, good.x.view, NULL, NULL),
        EGP_INVALID_ARGUMENT);
}

static void empty(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    lay_out(&t);
    t.results[0].status = EGP_DECLINED;
    EXPECT_OK(tested, egp_eig_batch(tested, egp_batch(t.a.view, 0, 0), egp_member(t.b.view, 0),
                                    egp_batch(t.w.view, 0, 0), egp_none(), NULL, t.results));
    ck_assert_int_eq(t.results[0].status, EGP_DECLINED);
    expect_batch(&t, ~0U);

    t.what.n = 0;
    t = random_batch(t.what);
    EXPECT_OK(tested, solve(tested, &t));
    expect_batch(&t, 0);
}

/* ---- Memory ---- */

static void second_call(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *ctx = fresh_context(0);
    EXPECT_OK(ctx, solve(ctx, &t));
    const size_t held = egp_workspace_held(ctx);
    batch again = random_batch(t.what);
    EXPECT_OK(ctx, solve(ctx, &again));
    ck_assert_uint_gt(held, 0);
    ck_assert_uint_eq(egp_workspace_held(ctx), held);
    expect_batch(&again, 0);
}

static void limited(const void *parameters) {
    batch t = random_batch(*(const batch_case *)parameters);
    egp_context *free_ctx = fresh_context(0);
    EXPECT_OK(free_ctx, solve(free_ctx, &t));
    download(&t);

    /* Room for some of the pencils; and for one larger problem, but not beside them. */
    const size_t whole = egp_workspace_held(free_ctx);
    problem large = random_problem(t.what.type, t.what.n + 1, t.what.kind);
    const call single = prepare_call(&large, (request){0});
    size_t one = 0;
    EXPECT_OK(tested, egp_eig_workspace(tested, single.a.view, single.b.view, single.w.view,
                                        single.x.view, NULL, &one));
    const size_t limit = whole > one ? one + (whole - one) / 2 : one;
    egp_context *ctx = fresh_context(limit);
    for (int round = 0; round < 2; round++) {
        batch parts = t;
        egp_reset_profile(ctx, false);
        EXPECT_OK(ctx, solve(ctx, &parts));
        ck_assert_uint_le(egp_workspace_held(ctx), limit);
        ck_assert(!tested_on_device() ||
                  calls_of(ctx, EGP_OP_scale_in) > calls_of(free_ctx, EGP_OP_scale_in));
        download(&parts);
        for (int k = 0; k < t.what.count; k++) {
            expect_same_bits(&t, k, &parts, k);
        }
        expect_solved(ctx, &large, (request){0});
        ck_assert_uint_le(egp_workspace_held(ctx), limit);
    }

    egp_context *starved = fresh_context(100);
    EXPECT_FAILURE(starved, solve(starved, &t), EGP_NO_MEMORY, "limit");
    for (int k = 0; k < t.what.count; k++) {
        ck_assert_int_eq(t.results[k].status, EGP_NO_MEMORY);
    }
    expect_batch(&t, ~0U);
}

/* ---- Part of a stack in a file ---- */

static void close_stream(void *stream) {
    (void)fclose(stream);
}

static void some_members(const void *parameters) {
    enum { MEMBERS = 40, ORDER = 3, FIRST = 17, WANTED = 12, HEADER = 118 };
    const bool fortran_order = *(const bool *)parameters;
    FILE *stream = tmpfile();
    ck_assert_ptr_nonnull(stream);
    release_after_case(close_stream, stream);
    char text[HEADER];
    snprintf(text, sizeof text, "{'descr': '=f8', 'fortran_order': %s, 'shape': (%d, %d, %d)}",
             fortran_order ? "True" : "False", MEMBERS, ORDER, ORDER);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER, 0, HEADER - 1, text);
    for (int position = 0; position < MEMBERS * ORDER * ORDER; position++) {
        EXPECT(fwrite(&(double){position}, sizeof(double), 1, stream) == 1, "cannot write");
    }
    ck_assert_int_eq(fflush(stream), 0);

    const egp_view a =
        egp_batch(egp_block(zeros(EGP_F64, ORDER, (int64_t)ORDER * WANTED), 0, 0, ORDER, ORDER),
                  WANTED, (int64_t)ORDER * ORDER);
    snprintf(text, sizeof text, "/proc/self/fd/%d", fileno(stream));
    matrix_file file;
    const bool read = open_matrix_or_stack(&file, text) && npy_read_members(&file, FIRST, a);
    close_matrix_file(&file);
    EXPECT(read, "%s", file.message);
    for (int64_t k = FIRST; k < FIRST + WANTED; k++) {
        for (int64_t j = 0; j < ORDER; j++) {
            for (int64_t i = 0; i < ORDER; i++) {
                const int64_t position =
                    fortran_order ? k + MEMBERS * (i + ORDER * j) : j + ORDER * (i + ORDER * k);
                EXPECT(get(egp_member(a, k - FIRST), i, j) == (double)position,
                       "member %" PRId64 " is wrong", k);
            }
        }
    }
}

/* ---- Cases ---- */

#define ADD(function, c, label)                                                                    \
    ADD_CASE(function, c, (c).n, "batches %s %c %" PRId64 " %s", label, type_letter((c).type),     \
             (c).n, problem_names[(c).kind])

static void add_orders(batch_case c) {
    /* A device's block holds a member up to about 64 to 230, by the type and the device. */
    static const int64_t orders[] = {1, 2, 3, 32, 33, 65, 100, 129, 177, 260};
    for (int i = 0; i < COUNT(orders); i++) {
        c.n = orders[i];
        c.count = c.n > 100 ? 2 : 3;
        c.layout = (layout)((i + c.kind) % LAYOUTS);
        c.request =
            (request){.triangle = (egp_triangle)(i % 2), .on_device = i / 2 % 2 * DEVICE_ALL};
        if (c.n <= 65 || (i + (int)c.type) % PROBLEM_KINDS == c.kind) {
            ADD(answers, c, "orders");
        }
    }
}

static void add_variants(batch_case base) {
    static const struct {
        const char *name;
        batch_case c;
    } variants[] = {
        {"values", {.request = {.values_only = true, .on_device = DEVICE_W}}},
        {"index", {.layout = PADDED, .request = {.range = EGP_INDEX, .first = 2, .last = 4}}},
        {"index-values",
         {.request = {.range = EGP_INDEX, .first = 6, .last = 6, .values_only = true}}},
        {"index-in-a",
         {.request = {.range = EGP_INDEX,
                      .first = 1,
                      .last = 5,
                      .x_is_a = true,
                      .on_device = DEVICE_ALL}}},
        {"interval", {.layout = SPACED, .request = {.range = EGP_INTERVAL}}},
        {"shared-b", {.shared_b = true, .request = {.overwrite = true, .on_device = DEVICE_A}}},
        {"shared-device-b",
         {.shared_b = true, .request = {.overwrite = true, .on_device = DEVICE_B}}},
        {"in-place",
         {.layout = INTERLEAVED,
          .request = {.overwrite = true, .x_is_a = true, .on_device = DEVICE_ALL}}},
        {"x-is-a", {.layout = PADDED, .request = {EGP_UPPER, .x_is_a = true}}},
        {"one-stage", {.request = {.reduction = EGP_ONE_STAGE, .on_device = DEVICE_X}}},
        {"two-stage", {.request = {.reduction = EGP_TWO_STAGE}}},
        {"small-blocks", {.settings = SMALL_BLOCKS " batch_block=7 small_eig_up_to=0"}},
        {"host-steps", {.settings = "host_potrf_from=1 host_leaves_from=1 host_deflate_from=1"}},
        {"one-by-one",
         {.shared_b = true, .request = {.overwrite = true}, .settings = "batch_up_to=0"}},
    };
    for (int i = 0; i < COUNT(variants); i++) {
        batch_case c = variants[i].c;
        c.type = base.type;
        c.kind = base.kind;
        c.count = 3;
        c.n = (i + c.kind + (int)c.type / 2) % 2 ? 37 : 7;
        ADD(answers, c, variants[i].name);
    }
}

static void add_failures(batch_case c) {
    for (flaw kind = 0; kind < FLAWS; kind++) {
        /* An overflow shows only once the inputs may have been overwritten. */
        const bool in_place = kind != TOO_LARGE && c.n > 32;
        c.request = (request){
            .overwrite = in_place, .x_is_a = in_place, .on_device = in_place * DEVICE_ALL};
        const failure_case failure = {c, kind};
        ADD_CASE(failures, failure, c.n, "batches failure %s %c %" PRId64, flaws[kind].name,
                 type_letter(c.type), c.n);
    }
}

void add_batch_cases(void) {
    for (int i = 0; i < COUNT(floating_types); i++) {
        const egp_type type = floating_types[i];
        for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
            batch_case c = {type, .n = (i + kind) % 2 ? 34 : 5, .kind = kind, .count = 8};
            add_orders(c);
            add_variants(c);
            ADD(scales, c, "scales");
        }
        for (int64_t n = 5; n < 300; n = 2 * n + 25) {
            const batch_case c = {type, n, i % 2 ? EGP_AX_LBX : STANDARD, .count = n < 100 ? 7 : 3};
            ADD(independence, c, "independence");
        }
        add_failures((batch_case){type, 5, EGP_AX_LBX, .count = 5});
        add_failures((batch_case){type, 33, EGP_AX_LBX, .count = 5, .layout = PADDED});
        const batch_case several = {type, i % 2 ? 33 : 9, EGP_AX_LBX, .count = MOST_PENCILS - 1};
        ADD(second_call, several, "second-call");
        ADD(limited, several, "memory-limit");
    }
    const batch_case in_panels = {EGP_C64, 100, STANDARD, .count = 2,
                                  .settings = "most_resident_blocks=1"};
    ADD(answers, in_panels, "in-panels");
    const batch_case on_threads = {EGP_F64, 40, EGP_AX_LBX, .count = 2};
    ADD(like_the_context, on_threads, "threads");
    const batch_case three = {EGP_F64, 4, EGP_AX_LBX, .count = 3};
    ADD(bad_arguments, three, "arguments");
    ADD(empty, three, "empty");
    static const bool fortran_orders[] = {false, true};
    for (int i = 0; i < COUNT(fortran_orders); i++) {
        ADD_CASE(some_members, fortran_orders[i], 1, "batches file %c-order", "CF"[i]);
    }
    const int64_t count = EGP_MOST_MEMBERS + 2;
    ADD_CASE(past_a_grid, count, 512, "batches past-a-grid");
}
