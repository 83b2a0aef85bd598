#include "batches.h"

#include "accuracy.h"

enum { GUARD = 5 };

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
        .view = egp_batch(egp_host_matrix(type, rows, cols, nullptr, ld), count, stride),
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

batch random_batch(batch_case c) {
    batch t = {.what = c};
    ck_assert_int_le(c.count, MOST_PENCILS);
    for (int k = 0; k < c.count; k++) {
        t.pencils[k] = random_problem(c.type, c.n, c.kind);
        t.pencils[k].b = t.pencils[c.shared_b ? 0 : k].b;
    }
    return t;
}

void lay_out(batch *t) {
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
    t->b = c->kind == STANDARD ? (stack){} : input_stack(t, true);
    t->w = new_stack(c->layout, egp_real_type(c->type), room, 1, c->count);
    place(&t->w, r.on_device & DEVICE_W);
    t->x = r.x_is_a ? t->a : (stack){};
    if (!r.x_is_a && !r.values_only) {
        t->x = new_stack(c->layout, c->type, c->n, room, c->count);
        place(&t->x, r.on_device & DEVICE_X);
    }
}

egp_status solve_batch(egp_context *ctx, batch *t) {
    lay_out(t);
    return egp_eig_batch(ctx, t->a.view, t->b.view, t->w.view, t->x.view, &t->options, t->results);
}

/* ---- Judging ---- */

void download_batch(batch *t) {
    t->a.after = copy_to(cpu, t->a.buffer);
    t->b.after = copy_to(cpu, t->b.buffer);
    t->w.after = copy_to(cpu, t->w.buffer);
    t->x.after = copy_to(cpu, t->x.buffer);
}

solution solution_of(const batch *t, int k) {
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

void expect_batch(batch *t, unsigned failing) {
    const request r = t->what.request;
    download_batch(t);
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

void expect_same_bits(const batch *t, int k, const batch *other, int j) {
    const solution ours = solution_of(t, k), theirs = solution_of(other, j);
    EXPECT(same_bits(ours.w, theirs.w) && same_bits(ours.x, theirs.x),
           "pencil %d has other bits as pencil %d of another batch", k, j);
}
