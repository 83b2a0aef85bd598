#include "check/solving.h"

#include "accuracy.h"

const char *const problem_names[PROBLEM_KINDS] = {"Ax=lBx", "ABx=lx", "BAx=lx", "Ax=lx"};
const char *const measure_names[MEASURES] = {"residual", "orthogonality", "value error"};

/* ---- Problems ---- */

static egp_view random_symmetric(egp_type type, int64_t n, double scale, double shift) {
    const egp_view a = case_matrix(cpu, type, n, n);
    fill_random(a, scale);
    for (int64_t j = 0; j < n; j++) {
        put(a, j, j, creal(get(a, j, j)) + shift);
    }
    return a;
}

problem random_problem(egp_type type, int64_t n, int kind) {
    problem p = {.a = random_symmetric(type, n, 1, 0)};
    if (kind != STANDARD) {
        /* Wigner's law puts the eigenvalues within 2 ± 1.7. */
        p.b = random_symmetric(type, n, 1 / sqrt((double)n + 1), 2);
        p.type = (egp_problem)kind;
    }
    return p;
}

egp_view in_type(egp_view a, egp_type type) {
    if (a.batch == 0) {
        return a;
    }
    const egp_view copy = case_matrix(cpu, type, a.rows, a.cols);
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            put(copy, i, j, get(a, i, j));
        }
    }
    return copy;
}

double largest_entry(egp_view a) {
    double largest = 0;
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            largest = worse(largest, largest_part(hermitian_element(a, EGP_LOWER, i, j)));
        }
    }
    return largest;
}

/* Divides by the power of 4 that brings A near 1, and returns that power's square root. */
static double normalize(egp_view a) {
    const double largest = largest_entry(a);
    const double root = largest > 0 ? ldexp(1, ilogb(largest) / 2) : 1;
    scale_matrix(a, 1 / root);
    scale_matrix(a, 1 / root);
    return root;
}

/* w is absent if LAPACK fails. Its sygvd does not scale a pencil into range, so that is done here.
 */
static solution lapack_solution(const problem *p, egp_type type, bool vectors) {
    const egp_view b = in_type(p->b, type);
    const solution s = {.w = case_matrix(cpu, egp_real_type(type), p->a.rows, 1),
                        .x = in_type(p->a, type)};
    const double root_a = normalize(s.x), root_b = normalize(b);
    if (!oracle_solve(p->type, vectors, s.x, b, s.w)) {
        return (solution){};
    }
    for (int half = 0; half < 2; half++) {
        scale_matrix(s.w, p->type == EGP_AX_LBX ? root_a / root_b : root_a * root_b);
    }
    scale_matrix(s.x, p->type == EGP_BAX_LX ? root_b : 1 / root_b);
    return s;
}

egp_view spectrum_of(problem *p) {
    if (p->spectrum.batch == 0) {
        p->spectrum = lapack_solution(p, double_type(p->a.type), false).w;
        EXPECT(p->spectrum.batch, "the oracle failed");
    }
    return p->spectrum;
}

void adopt_spectrum(problem *p, solution s) {
    p->spectrum = in_type(s.w, EGP_F64);
}

/* ---- Calls ---- */

static int64_t rank_of(const problem *p) {
    return p->spectrum.batch ? p->spectrum.rows : p->a.rows;
}

request random_request(int64_t size) {
    request r = {.triangle = (egp_triangle)pick(2)};
    r.range = (egp_range)pick(3);
    r.first = pick(size);
    r.last = r.first + pick(size - r.first);
    r.reduction = (egp_reduction)pick(3);
    r.values_only = pick(4) == 0;
    r.on_device = tested_on_device() ? (unsigned)pick(DEVICE_ALL + 1) : 0;
    return r;
}

static egp_view inner(egp_view whole, egp_view shape) {
    const int64_t margin = whole.cols > shape.cols;
    return egp_block(whole, margin, margin, shape.rows, shape.cols);
}

static argument poisoned(egp_type type, int64_t rows, int64_t cols, bool packed) {
    const egp_view whole = packed ? case_matrix(cpu, type, rows, cols)
                                  : case_matrix(cpu, type, (rows + 2) | 1, cols + 2);
    poison(whole);
    return (argument){.view = inner(whole, (egp_view){.rows = rows, .cols = cols}),
                      .original = whole};
}

static argument one_triangle(egp_view a, egp_triangle triangle, bool packed) {
    const argument made = poisoned(a.type, a.rows, a.cols, packed);
#pragma omp parallel for if (a.cols > 300)
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = triangle == EGP_LOWER ? j : 0;
             i < (triangle == EGP_LOWER ? a.rows : j + 1); i++) {
            put(made.view, i, j, hermitian_element(a, EGP_LOWER, i, j));
        }
    }
    poison_unread(made.view, triangle);
    return made;
}

static argument placed(argument made, bool on_device) {
    made.whole = copy_to(on_device ? tested : cpu, made.original);
    made.view = inner(made.whole, made.view);
    return made;
}

/* Moves *edge by `step` until the gap below that index is clear, and returns the gap's middle. */
static double clear_gap(problem *p, int64_t *edge, int64_t step) {
    const int64_t n = rank_of(p);
    const double *w = spectrum_of(p).data;
    const double clear = 4 * accuracy_bound(p->a.type, p->a.rows) * fmax(1, p->sensitivity);
    for (; 0 < *edge && *edge < n; *edge += step) {
        const double scale = fmax(fabs(w[0]), fabs(w[n - 1]));
        if (w[*edge] - w[*edge - 1] > clear * scale) {
            return w[*edge] / 2 + w[*edge - 1] / 2;
        }
    }
    return (double)step * INFINITY;
}

call prepare_call(problem *p, request r) {
    const egp_type type = p->a.type;
    const int64_t n = p->a.rows;
    call c = {.options = {.problem = p->type,
                          .triangle = r.triangle,
                          .range = r.range,
                          .overwrite = r.overwrite,
                          .reduction = r.reduction}};
    int64_t end = r.range == EGP_ALL ? rank_of(p) : r.last + 1;
    c.first = r.range == EGP_ALL ? 0 : r.first;
    if (r.range == EGP_INDEX) {
        c.options.first = r.first;
        c.options.last = r.last;
    } else if (r.range == EGP_INTERVAL) {
        c.options.low = clear_gap(p, &c.first, -1);
        c.options.high = clear_gap(p, &end, 1);
    }
    c.count = end - c.first;

    c.a = placed(one_triangle(p->a, r.triangle, r.packed), r.on_device & DEVICE_A);
    if (p->b.batch) {
        c.b = placed(one_triangle(p->b, r.triangle, r.packed), r.on_device & DEVICE_B);
    }
    c.w = placed(poisoned(egp_real_type(type), c.count, 1, r.packed), r.on_device & DEVICE_W);
    if (r.x_is_a) {
        c.x = c.a;
    } else if (!r.values_only) {
        c.x = placed(poisoned(type, n, c.count, r.packed), r.on_device & DEVICE_X);
    }
    return c;
}

egp_status make_call(egp_context *ctx, call *c) {
    return egp_eig(ctx, c->a.view, c->b.view, c->w.view, c->x.view, &c->options, &c->result);
}

static void expect_intact(argument made, bool but_for_its_block, const char *name) {
    if (made.view.batch == 0) {
        return;
    }
    const egp_view now = copy_to(cpu, made.whole);
    if (but_for_its_block) {
        EXPECT_OK(cpu, egp_transfer(cpu, inner(made.original, made.view), inner(now, made.view)));
    }
    EXPECT(same_bits(now, made.original), "%s was written%s", name,
           but_for_its_block ? " outside its block" : "");
}

void expect_same_answer(const call *c, solution s) {
    EXPECT(same_bits(s.w, copy_to(cpu, c->w.view)) &&
               (s.x.batch == 0 || same_bits(s.x, copy_to(cpu, c->x.view))),
           "the same problem gave other bits");
}

void expect_inputs_intact(const call *c) {
    expect_intact(c->a, false, "A");
    expect_intact(c->b, false, "B");
}

/* ---- Judging ---- */

errors errors_of(problem *p, solution s, int64_t first) {
    /* Reference LAPACK is slow, and a full set of good pairs leaves no room for a bad value. */
    if (p->a.rows <= 300 || s.x.batch == 0 || s.w.rows < p->a.rows) {
        spectrum_of(p);
    }
    accuracy pairs = {};
    if (s.x.batch) {
        /* The products take a CPU far longer than a GPU takes over the solve. */
        egp_context *ctx = tested_on_device() && p->a.rows > 1500 ? tested : cpu;
        EXPECT_OK(
            ctx, measure_accuracy(ctx, (pencil){p->a, p->b, p->type, EGP_LOWER}, s.w, s.x, &pairs));
    }
    return (errors){{pairs.residual, pairs.orthogonality,
                     p->spectrum.batch ? value_error(s.w, p->spectrum, first) : 0}};
}

errors lapack_errors(problem *p, errors ours) {
    const double bound = accuracy_bound(p->a.type, p->a.rows);
    const bool vectors = ours.of[RESIDUAL] > bound || ours.of[ORTHOGONALITY] > bound;
    if (p->beyond_lapack || (!vectors && ours.of[VALUE_ERROR] <= bound)) {
        return (errors){};
    }
    const solution s = lapack_solution(p, p->a.type, vectors);
    return s.w.batch ? errors_of(p, (solution){.w = s.w, .x = vectors ? s.x : egp_none()}, 0)
                     : (errors){};
}

void expect_within_rule(const problem *p, errors ours, errors lapacks) {
    for (int i = 0; i < MEASURES; i++) {
        EXPECT(meets_accuracy_rule(ours.of[i], p->a.type, p->a.rows, lapacks.of[i]),
               "the %s is %.2e; 10 √n ε is %.2e, and the oracle's is %.2e", measure_names[i],
               ours.of[i], accuracy_bound(p->a.type, p->a.rows), lapacks.of[i]);
    }
}

void expect_accurate(problem *p, solution s, int64_t first) {
    const errors ours = errors_of(p, s, first);
    expect_within_rule(p, ours, lapack_errors(p, ours));
}

solution answer_of(const problem *p, const call *c) {
    EXPECT(c->result.count == c->count && c->result.first == c->first,
           "%" PRId64 " values from index %" PRId64 ", not %" PRId64 " from %" PRId64,
           c->result.count, c->result.first, c->count, c->first);
    const bool x_is_a = c->x.whole.data == c->a.whole.data;
    expect_intact(c->a, c->options.overwrite || x_is_a, "A");
    expect_intact(c->b, c->options.overwrite, "B");
    expect_intact(c->w, true, "w");
    expect_intact(c->x, true, "X");

    const solution s = {copy_to(cpu, c->w.view),
                        copy_to(cpu, egp_block(c->x.view, 0, 0, p->a.rows, c->count)),
                        c->result.reduction};
    for (int64_t i = 1; i < c->count; i++) {
        EXPECT(creal(get(s.w, i - 1, 0)) <= creal(get(s.w, i, 0)),
               "value %" PRId64 " does not ascend", i);
    }
    return s;
}

solution expect_solved(egp_context *ctx, problem *p, request r) {
    call c = prepare_call(p, r);
    EXPECT_OK(ctx, make_call(ctx, &c));
    const egp_reduction wanted = r.reduction ? r.reduction : required_reduction();
    EXPECT(p->a.rows == 0 || wanted == EGP_AUTOMATIC || c.result.reduction == wanted,
           "the reduction had %d stages, not %d", (int)c.result.reduction, (int)wanted);
    const solution s = answer_of(p, &c);
    if (c.count > 0) {
        expect_accurate(p, s, c.first);
    }
    return s;
}
