#include "check/trial.h"

#include <stdarg.h>
#include <stdio.h>

/* ---- Operands ---- */

enum { GUARD = 64, BATCH = 3 };

/* The operand's place in one of its buffers. */
static egp_view within(const operand *o, egp_view buffer) {
    egp_view view = o->before;
    view.data = address(buffer, o->offset, 0);
    view.memory = buffer.memory;
    return view;
}

static void fill(egp_view a, operand_part part) {
    const bool dominant = part == DEFINITE || part == FACTOR;
    fill_random(a, a.type == EGP_I32 ? 100 : dominant ? 0.5 / sqrt((double)a.rows + 1) : 1);
    for (int64_t j = 0; dominant && j < a.cols; j++) {
        put(a, j, j, 2.5 + uniform() / 2);
    }
    if (part != FULL) {
        poison_unread(a, part == UPPER ? EGP_UPPER : EGP_LOWER);
    }
    for (int64_t j = 0; part == FACTOR && j < a.cols; j++) {
        put(a, j, j, creal(get(a, j, j)));
    }
}

operand *new_operand(trial *t, operand_role role, operand_part part, egp_type type, int64_t rows,
                     int64_t cols) {
    EXPECT(t->operand_count < MOST_OPERANDS, "too many operands");
    const bool unaligned = t->layout >= UNALIGNED;
    const int64_t ld = unaligned              ? (rows + 1 + 2 * pick(3)) | 1
                       : t->layout == ALIGNED ? rows / 16 * 16 + 16
                                              : rows + (rows == 0);
    egp_view shape = egp_host_matrix(type, rows, cols, nullptr, ld);
    if (t->layout == BATCHED) {
        shape.batch = BATCH;
        shape.stride = ld * cols + pick(8);
    }
    operand *o = &t->operands[t->operand_count++];
    *o = (operand){.name = "an operand",
                   .before = shape,
                   .role = role,
                   .written = part,
                   .unique = true,
                   .offset = GUARD + unaligned};
    const int64_t length = o->offset + (shape.batch - 1) * shape.stride + ld * (cols + 1) + GUARD;
    o->original = case_matrix(cpu, type, length, 1);
    o->result = case_matrix(cpu, type, length, 1);
    o->on_backend = case_matrix(tested, type, length, 1);
    o->before = within(o, o->original);
    o->after = within(o, o->result);
    poison(o->original);
    for (int64_t member = 0; role != OUTPUT && member < shape.batch; member++) {
        fill(egp_member(o->before, member), part);
    }
    return o;
}

operand *input(trial *t, operand_part part, int64_t rows, int64_t cols) {
    return new_operand(t, INPUT, part, t->type, rows, cols);
}

operand *output(trial *t, operand_part part, int64_t rows, int64_t cols) {
    return new_operand(t, OUTPUT, part, t->type, rows, cols);
}

operand *updated(trial *t, operand_part part, int64_t rows, int64_t cols) {
    return new_operand(t, UPDATED, part, t->type, rows, cols);
}

operand *accumulated(trial *t, operand_part part, int64_t rows, int64_t cols) {
    return new_operand(t, t->beta == 0 ? OUTPUT : UPDATED, part, t->type, rows, cols);
}

operand *info_flag(trial *t, int32_t value) {
    operand *info = new_operand(t, UPDATED, FULL, EGP_I32, 1, 1);
    for (int64_t member = 0; member < info->before.batch; member++) {
        put(egp_member(info->before, member), 0, 0, value);
    }
    return info;
}

void allow_sums(trial *t, int64_t terms) {
    t->tolerance = 4 * (double)(terms + 2);
}

/* ---- Judging ---- */

typedef struct number_text {
    char text[64];
} number_text;

static number_text number(double complex z) {
    number_text n;
    snprintf(n.text, sizeof n.text, cimag(z) == 0 ? "%.17g" : "%.17g%+.17gi", creal(z), cimag(z));
    return n;
}

void fail_value(double complex got, double complex wanted, double tolerance, const char *format,
                ...) {
    char what[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if (isnan(creal(got)) || isnan(cimag(got))) {
        note_for_failure("Outputs start as NaN, and so does all that may not be read.");
    }
    FAIL("%s is %s; expected %s, within %.1e", what, number(got).text, number(wanted).text,
         tolerance);
}

static void expect_untouched(const operand *o, int64_t start, int64_t end) {
    const size_t size = (size_t)egp_type_size(o->result.type);
    if (memcmp(address(o->original, start, 0), address(o->result, start, 0),
               (size_t)(end - start) * size) == 0) {
        return;
    }
    while (memcmp(address(o->original, start, 0), address(o->result, start, 0), size) == 0) {
        start++;
    }
    const int64_t at = start - o->offset;
    FAIL("%s(%" PRId64 ", %" PRId64 ") may not be written, and became %s", o->name,
         at % o->before.ld, at / o->before.ld, number(get(o->result, start, 0)).text);
}

static int64_t first_written_row(const operand *o, int64_t j) {
    return o->written == FULL ? 0 : j;
}

static void expect_like_oracle(const trial *t, const operand *o, int64_t member) {
    const egp_view actual = egp_member(o->after, member);
    const egp_view expected = egp_member(within(o, o->expected), member);
    const double tolerance = actual.type == EGP_I32 ? 0 : t->tolerance * egp_epsilon(t->type);
    int64_t bad = INT64_MAX;
#pragma omp parallel for reduction(min : bad) if (actual.rows * actual.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < actual.cols; j++) {
        for (int64_t i = first_written_row(o, j); i < actual.rows; i++) {
            const double complex got = get(actual, i, j);
            const double complex wanted = get(expected, i, j);
            const bool close = got == wanted || largest_part(got - wanted) <= tolerance;
            if (!close || (o->written != FULL && i == j && cimag(got) != 0)) {
                bad = smaller(bad, i + j * actual.rows);
            }
        }
    }
    if (bad != INT64_MAX) {
        const int64_t i = bad % actual.rows;
        const int64_t j = bad / actual.rows;
        if (o->before.batch > 1) {
            note_for_failure("This is member %" PRId64 " of the batch.", member);
        }
        fail_value(get(actual, i, j), get(expected, i, j), tolerance,
                   "%s(%" PRId64 ", %" PRId64 ")", o->name, i, j);
    }
}

/* What the operator may write is compared with the oracle, and each gap with the original. */
static void judge(const trial *t, const operand *o) {
    const egp_view a = o->before;
    int64_t checked = 0;
    for (int64_t member = 0; o->role != INPUT && !t->declined && member < a.batch; member++) {
        if (t->oracle && o->unique) {
            expect_like_oracle(t, o, member);
        }
        for (int64_t j = 0; j < a.cols; j++) {
            const int64_t column = o->offset + member * a.stride + j * a.ld;
            expect_untouched(o, checked, column + first_written_row(o, j));
            checked = column + a.rows;
        }
    }
    expect_untouched(o, checked, o->original.rows);
}

/* ---- Running ---- */

enum { ORACLE_RUN, FIRST_RUN, SECOND_RUN, DONE };

static void start_run(trial *t) {
    t->ctx = t->runs == ORACLE_RUN ? t->oracle : tested;
    for (operand *o = t->operands; o < t->operands + t->operand_count; o++) {
        if (t->runs == ORACLE_RUN) {
            o->expected = o->role == INPUT ? o->original : copy_to(cpu, o->original);
        } else if (t->runs == FIRST_RUN || o->role != INPUT) {
            EXPECT_OK(tested, egp_transfer(tested, o->original, o->on_backend));
        }
        o->view = within(o, t->runs == ORACLE_RUN ? o->expected : o->on_backend);
    }
}

static void note_operands(const trial *t) {
    static const char *const roles[] = {"input", "output", "updated"};
    static const char *const type_names[] = {"EGP_F32", "EGP_F64", "EGP_C32", "EGP_C64", "EGP_I32"};
    for (const operand *o = t->operands; o < t->operands + t->operand_count; o++) {
        const egp_view a = o->before;
        note_for_failure("%s: %s, %s, %" PRId64 " x %" PRId64 ", ld %" PRId64 "%s", o->name,
                         roles[o->role], type_names[a.type], a.rows, a.cols, a.ld,
                         a.batch > 1 ? ", a batch" : "");
    }
}

static void finish_run(trial *t) {
    if (t->runs == FIRST_RUN) {
        note_operands(t);
    }
    t->declined = t->status == EGP_DECLINED;
    EXPECT(t->status == EGP_OK || t->declined, "%s on %s: %s", egp_status_name(t->status),
           egp_device(t->ctx)->backend, egp_message(t->ctx));
    EXPECT_OK(t->ctx, egp_synchronize(t->ctx));
    for (operand *o = t->operands; o < t->operands + t->operand_count; o++) {
        if (t->runs == FIRST_RUN && o->role != INPUT) {
            o->first_result = copy_to(cpu, o->on_backend);
        } else if (t->runs == SECOND_RUN) {
            EXPECT_OK(tested, egp_transfer(tested, o->on_backend, o->result));
            judge(t, o);
            EXPECT(o->role == INPUT || same_bits(o->first_result, o->result),
                   "%s differs between two runs on the same input", o->name);
        }
    }
}

bool next_run(trial *t) {
    if (t->ctx) {
        finish_run(t);
        t->runs++;
    } else {
        t->runs = t->oracle ? ORACLE_RUN : FIRST_RUN;
    }
    if (t->runs != DONE) {
        start_run(t);
    }
    return t->runs != DONE;
}

void prepare_waiting(trial *t, egp_view entry) {
    t->oracle = nullptr;
    if (t->variant == WITH_NAN) {
        put(entry, 0, 0, NAN);
    }
    apply_settings(tested, t->variant == ONE_BLOCK      ? "most_resident_blocks=1"
                           : t->variant == THREE_BLOCKS ? "most_resident_blocks=3"
                                                        : "");
}

bool has_result(const trial *t, egp_view a, egp_view other) {
    if (!t->declined && t->variant == WITH_NAN) {
        bool shows = isnan(column_norm(other, 0));
        for (int64_t i = 0; i < a.rows; i++) {
            shows |= isnan(creal(get(a, i, i)));
        }
        EXPECT(shows, "a NaN gave a finite result");
    }
    return !t->declined && t->variant != WITH_NAN;
}

/* ---- Cases ---- */

typedef struct operator_case {
    const operator_test *test;
    egp_type type;
    sizes size;
    int variant;
    operand_layout layout;
    double alpha, beta;
} operator_case;

static int64_t order_of(sizes s) {
    const double m = (double)s.m;
    const double n = (double)(s.n > 0 ? s.n : s.m);
    const double k = (double)s.k;
    return (int64_t)sqrt(fmax(m * n, k * fmax(m, n)));
}

/* Plain loops would take too long as the oracle. */
static bool is_large(sizes s) {
    return order_of(s) > 600 || s.m * (s.n > 0 ? s.n : s.m) * larger(s.k, 1) > 5000000;
}

static void run_operator_case(const void *parameters) {
    const operator_case *c = parameters;
    const bool reference_is_tested = strcmp(egp_device(tested)->backend, "reference") == 0;
    trial t = {.type = c->type,
               .m = c->size.m,
               .n = c->size.n,
               .k = c->size.k,
               .variant = c->variant,
               .layout = c->layout,
               .alpha = c->alpha,
               .beta = c->beta,
               .oracle = is_large(c->size) || reference_is_tested ? cpu : reference};
    c->test->run(&t);
    EXPECT(t.runs == DONE, "the test ran nothing");
    EXPECT(!t.declined || !t.oracle, "a required operator declined");
    if (t.declined) {
        skip_this_case("the backend declines the fused operator");
    }
}

static void add_layouts(operator_case c) {
    static const char *const layouts[] = {"packed", "aligned", "unaligned", "batched"};
    const char *variant = c.test->variants[c.variant];
    char name[96];
    snprintf(name, sizeof name, "operators %s %c %" PRId64 ",%" PRId64 ",%" PRId64 "%s%s",
             c.test->name, type_letter(c.type), c.size.m, c.size.n, c.size.k, variant ? " " : "",
             variant ? variant : "");
    /* The name picks layouts and scalars, which covers their combinations at little cost. */
    const uint64_t choice = hash_name(name);
    const bool large = is_large(c.size);
    skip_added_cases(large && !tested_on_device() ? "sized for a GPU's large tiles" : nullptr);
    for (uint64_t half = c.test->only_batched; half < 2; half++) {
        if (large && !c.test->as_update && half != (choice >> 8 & 1)) {
            continue;
        }
        c.layout =
            c.test->only_batched ? BATCHED : (operand_layout)(2 * half + (choice >> half & 1));
        if (c.layout == BATCHED && (c.test->unbatched || order_of(c.size) > 600)) {
            c.layout = UNALIGNED;
        }
        const double *pair = scalar_pairs[((choice >> 2) + 2 * half) % COUNT(scalar_pairs)];
        if (c.test->as_update) {
            c.layout = half ? UNALIGNED : ALIGNED;
            pair = scalar_pairs[1];
        }
        c.alpha = pair[0];
        c.beta = pair[1];
        ADD_CASE(run_operator_case, c, order_of(c.size), "%s %s alpha=%g beta=%g", name,
                 layouts[c.layout], c.alpha, c.beta);
    }
    skip_added_cases(nullptr);
}

static egp_operator_set operators_of(const operator_test *test) {
    for (int op = 0; op < EGP_OPERATOR_COUNT; op++) {
        if (strcmp(test->name, egp_operator_timing(tested, op)->name) == 0) {
            return UINT64_C(1) << op;
        }
    }
    return test->operators;
}

void add_operator_tests(const operator_test *tests, int count) {
    for (const operator_test *test = tests; test < tests + count; test++) {
        judged_operators = operators_of(test);
        const unsigned types = test->types ? test->types : (1U << EGP_I32) - 1;
        for (const sizes *size = test->shapes; size->m >= 0; size++) {
            for (egp_type type = EGP_F32; type <= EGP_I32; type++) {
                for (int v = 0; types >> type & 1 && (v == 0 || test->variants[v]); v++) {
                    add_layouts(
                        (operator_case){.test = test, .type = type, .size = *size, .variant = v});
                }
            }
        }
    }
}
