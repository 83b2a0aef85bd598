/* A property: any solvable pencil, put to the solver in any way, meets the accuracy rule. A seed
 * alone determines the pencil and the way.
 *
 *   EIGENPORT_TEST_SEED      the first seed; the default is 1
 *   EIGENPORT_TEST_SEEDS     how many; without it, a quick slice of the small cases runs
 *   EIGENPORT_TEST_SECONDS   no seed starts after this long
 *
 * Each of OpenMP's number of threads takes seeds in turn, on contexts of its own. */
#include "accuracy.h"
#include "harness.h"
#include "pencils.h"

#include <float.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    QUICK_SEEDS = 600,
    QUICK_ORDER = 200,
    LAPACK_IS_QUICK = 300, /* up to this order; only there is B ever ill-conditioned or singular */
    LAPACK_IS_SLOW = 1500,
    MOST_PENCILS = 6,
    MOST_WORKERS = 16
};

/* ---- The running seed ---- */

static thread_local struct {
    char description[2048];
    jmp_buf exit;
    bool is_running, is_undecided;
    egp_context *portable; /* beside `tested`, which holds the matrices */
} seed;

[[gnu::format(printf, 1, 2)]]
static void describe(const char *format, ...) {
    const size_t length = strlen(seed.description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(seed.description + length, sizeof seed.description - length, format, arguments);
    va_end(arguments);
}

static bool one_in(int64_t count) {
    return pick(count) == 0;
}

static int64_t between(int64_t least, int64_t most) {
    return least + pick(most - least + 1);
}

/* ---- Drawing a pencil ---- */

/* Mostly small, and often next to a block size or an order at which an algorithm changes. */
static int64_t draw_order(void) {
    static const struct {
        int64_t per_thousand, most, edges[8];
    } classes[] = {
        {120, 8, {2, 2, 2, 3, 4, 4, 7, 7}},
        {480, 48, {12, 16, 16, 24, 32, 32, 33, 34}},
        {290, 140, {64, 64, 65, 66, 96, 97, 128, 129}},
        {80, LAPACK_IS_QUICK, {160, 161, 192, 193, 224, 256, 256, 257}},
        {26, 910, {384, 385, 500, 512, 600, 750, 768, 900}},
        {4, 2500, {1024, 1100, 1152, 1500, 1650, 2032, 2048, 2250}},
    };
    int64_t least = 1, draw = pick(1000);
    int k = 0;
    for (; draw >= classes[k].per_thousand; k++) {
        draw -= classes[k].per_thousand;
        least = classes[k].most + 1;
    }
    if (one_in(2)) {
        return between(least, classes[k].most);
    }
    const int64_t edge = classes[k].edges[pick(COUNT(classes[k].edges))];
    return between(edge - 1, edge + 1);
}

/* B is well conditioned before GEOMETRIC. SCALED_ALIKE is D B₀ D, with A scaled to match. */
enum { DENSE, DIAGONAL, MASS, GEOMETRIC, ONE_SMALL, ONE_LARGE, SCALED, SCALED_ALIKE, B_KINDS };

typedef struct family {
    egp_type type;
    int64_t n;
    int problem, b_kind;
    double condition; /* of B, about */
} family;

static void draw_kind_of_b(family *f, bool may_be_ill_conditioned) {
    static const char *const names[B_KINDS] = {"dense",     "diagonal",  "mass",   "geometric",
                                               "one-small", "one-large", "scaled", "scaled-alike"};
    f->b_kind = may_be_ill_conditioned && one_in(2) ? (int)between(GEOMETRIC, SCALED_ALIKE)
                : one_in(2)                         ? DENSE
                                                    : (int)between(DIAGONAL, MASS);
    /* The solver refuses from 1 / (8 ε), and B₀ adds a factor of up to 12. */
    const double epsilon = egp_epsilon(f->type);
    const double most = f->b_kind == SCALED_ALIKE ? 1 / (epsilon * epsilon)
                        : f->b_kind == SCALED     ? 1 / (128 * epsilon)
                                                  : 1 / (32 * epsilon);
    f->condition = f->b_kind < GEOMETRIC ? 12 : pow(most, fabs(uniform()));
    describe(" B=%s condition=%.0e", names[f->b_kind], f->condition);
}

/* Before any scaling by D. */
static egp_view draw_b(const family *f) {
    const int64_t n = f->n;
    const egp_type wide = double_type(f->type);
    if (f->b_kind == DENSE || f->b_kind >= SCALED) {
        return random_problem(wide, n, EGP_AX_LBX).b;
    }
    const egp_view b = falling_diagonal(wide, n, f->b_kind == MASS ? 1 : 1 / f->condition);
    for (int64_t i = 1; i < n; i++) {
        if (f->b_kind == MASS) {
            put(b, i, i - 1, 0.25);
        } else if (f->b_kind >= ONE_SMALL && i < n - 1) {
            put(b, i, i, f->b_kind == ONE_SMALL ? 1 : 1 / f->condition);
        }
    }
    if (f->b_kind >= GEOMETRIC) {
        rotate(b);
    }
    return b;
}

/* In double precision, with largest entries near 1. */
static problem draw_pencil(const family *f, egp_view b0) {
    const matrix_kind kind = (matrix_kind)pick(one_in(3) ? RANDOM + 1 : MATRIX_KINDS);
    problem p = {.a = hard_matrix(kind, f->type, f->n), .b = copy_to(cpu, b0)};
    describe(" A=%s", matrix_names[kind]);
    if (p.b.batch) {
        p.type = (egp_problem)f->problem;
        p.sensitivity = f->b_kind < GEOMETRIC ? 0 : f->b_kind < SCALED ? f->condition : 1;
        if (kind < RANDOM && !one_in(4)) {
            keep_spectrum(&p);
            describe("-with-B");
        }
        const double least = 1 / sqrt(f->condition);
        const bool rising = f->n % 2;
        if (f->b_kind >= SCALED) {
            grade(p.b, least, rising);
        }
        if (f->b_kind == SCALED_ALIKE) { /* A must be large where its D is, to count as alike */
            const bool a_rises = rising == (p.type == EGP_AX_LBX);
            const int64_t heavy = a_rises ? f->n - 1 : 0;
            put(p.a, heavy, heavy, largest_entry(p.a));
            grade(p.a, least, a_rises);
        }
    }
    const double largest = largest_entry(p.a);
    scale_matrix(p.a, largest > 0 ? ldexp(1, -ilogb(largest)) : 1);
    return p;
}

/* Often 0, and often as far out as it may be. */
static int draw_exponent(int least, int most) {
    const int64_t drawn = between(least, most);
    const int64_t choices[] = {0, 0, drawn, drawn, drawn / 8, least, most};
    return (int)larger(least, smaller(choices[pick(COUNT(choices))], most));
}

/* Exponents of 2 that keep the largest entry and eigenvalue normal, and B definite. */
typedef struct scales {
    int limit, b;
} scales;

static int bits_lost(const family *f) {
    return ilogb(f->condition * (double)f->n) + 6;
}

static scales draw_scale_of_b(const family *f) {
    scales s = {.limit = (is_single(f->type) ? FLT_MAX_EXP : DBL_MAX_EXP) - 2};
    if (f->problem != STANDARD) {
        s.b = draw_exponent(-s.limit + bits_lost(f), s.limit - 1);
        describe(" B*2^%d", s.b);
    }
    return s;
}

static problem scaled(const family *f, problem p, scales s) {
    const int shift = p.type == EGP_AX_LBX ? -s.b : s.b, reach = s.limit - bits_lost(f);
    const int a = draw_exponent((int)larger(-s.limit, -reach - shift),
                                (int)smaller(s.limit - 2, reach - shift));
    describe(" A*2^%d", a);
    scale_matrix(p.a, ldexp(1, a));
    scale_matrix(p.b, ldexp(1, s.b));
    scale_matrix(p.spectrum, ldexp(1, a + shift));
    return rounded(p, f->type);
}

/* ---- Drawing a way to solve it ---- */

static void set(egp_context *ctx, const char *name, int64_t value) {
    EXPECT_OK(ctx, egp_set_setting(ctx, name, value));
    describe(" %s=%" PRId64, name, value);
}

static void draw_settings(egp_context *ctx, int64_t n) {
    const int64_t narrowest = 1 + n / 16; /* lest launches take all the time */
    const struct {
        const char *name;
        int64_t least, most;
    } settings[] = {
        {"cholesky_block", narrowest, n},
        {"cholesky_leaf", narrowest, n},
        {"standard_form_leaf", narrowest, n},
        {"tridiagonal_block", smaller(narrowest, 16), n > LAPACK_IS_QUICK ? 32 : 40},
        {"leaf_width", 1, 32},
        {"back_transform_block", narrowest, n},
        {"batch_block", narrowest, n},
        {"small_eig_up_to", 0, 0},
        {"in_place_from", 0, 0},
        {"band_look_ahead_from", 0, n},
        {"most_resident_blocks", 1 + n / 64, 4 + n / 16},
        {"host_potrf_from", 1, n},
        {"host_leaves_from", 1, n},
        {"host_deflate_from", 1, n},
        {"vector_bits", 256, 256},
        {"blas_products", 1, 1},
    };
    for (int i = 0; i < COUNT(settings); i++) {
        if (one_in(3)) {
            set(ctx, settings[i].name, between(settings[i].least, settings[i].most));
        }
    }
}

static egp_context *draw_context(int64_t n) {
    const bool portable = one_in(4);
    egp_context *ctx = portable ? seed.portable : tested;
    describe("%s", portable ? " portable" : "");
    if (one_in(2)) {
        draw_settings(ctx, n);
    }
    /* OpenBLAS keeps one thread count for the whole process, which the workers would fight over. */
    int64_t blas = 0;
    EXPECT_OK(ctx, egp_get_setting(ctx, "blas_products", &blas));
    if (blas) {
        omp_set_num_threads(1);
    }
    return ctx;
}

static request draw_request(int64_t rank) {
    static const char *const ranges[] = {"all", "index", "interval"};
    request r = {.triangle = (egp_triangle)pick(2)};
    r.range = one_in(3) ? EGP_ALL : (egp_range)pick(3);
    r.first = one_in(3) ? 0 : pick(rank);
    r.last = one_in(4) ? r.first : between(r.first, rank - 1);
    r.reduction = one_in(3) ? EGP_AUTOMATIC : (egp_reduction)pick(3);
    r.values_only = one_in(4);
    r.overwrite = one_in(2);
    r.x_is_a = one_in(4) && !r.values_only;
    r.packed = one_in(2);
    r.on_device = one_in(3) ? DEVICE_ALL : (unsigned)pick(DEVICE_ALL + 1);
    describe(" %s %s %" PRId64 ":%" PRId64 " stages=%d device=%x%s%s%s%s",
             r.triangle == EGP_LOWER ? "lower" : "upper", ranges[r.range], r.first, r.last,
             (int)r.reduction, r.on_device, r.values_only ? " values" : "",
             r.overwrite ? " overwrite" : "", r.x_is_a ? " x=a" : "", r.packed ? " packed" : "");
    return r;
}

/* ---- Judging ---- */

/* LAPACK's worst errors on a few multiples of the pencil, which differ from it only by rounding. */
static errors lapack_errors_nearby(const problem *p, errors ours) {
    enum { MULTIPLES = 16 };
    errors worst = {};
    for (int k = 0; k < MULTIPLES; k++) {
        problem multiple = rounded((problem){.a = p->a, .b = p->b, .type = p->type}, p->a.type);
        scale_matrix(multiple.a, 0.75 + uniform() / 4);
        scale_matrix(multiple.b, 0.75 + uniform() / 4);
        multiple.spectrum = precise_spectrum(&multiple);
        const errors these = lapack_errors(&multiple, ours);
        for (int i = 0; i < MEASURES; i++) {
            worst.of[i] = fmax(worst.of[i], these.of[i]);
        }
    }
    return worst;
}

/* With an ill-conditioned B, a few roundings make nearly all of an error, and LAPACK's own errors
 * vary by far more than ten times. A miss that this explains is undecided: neither right nor wrong.
 */
static void judge(problem *p, const call *c) {
    const errors ours = errors_of(p, answer_of(p, c), c->first);
    errors lapacks = lapack_errors(p, ours);
    for (int i = 0; i < MEASURES && p->sensitivity > 0; i++) {
        if (!meets_accuracy_rule(ours.of[i], p->a.type, p->a.rows, lapacks.of[i])) {
            const double nearby = lapack_errors_nearby(p, ours).of[i];
            describe(" [%s %.1e; LAPACK's is %.1e, and on multiples up to %.1e]", measure_names[i],
                     ours.of[i], lapacks.of[i], nearby);
            lapacks.of[i] = nearby;
            seed.is_undecided = true;
        }
    }
    expect_within_rule(p, ours, lapacks);
}

/* ---- Solving ---- */

static void destroy_factor(void *factor) {
    egp_destroy_factor(factor);
}

static void solve_once(egp_context *ctx, call *c) {
    if (one_in(c->options.condense || c->options.drop_tolerance > 0 ? 3 : 16) && ctx == tested) {
        describe(" memory-limit");
        size_t bytes = 0;
        EXPECT_OK(ctx, egp_eig_workspace(ctx, c->a.view, c->b.view, c->w.view, c->x.view,
                                         &c->options, &bytes));
        ctx = fresh_context(bytes);
    }
    if (!one_in(4) || !c->b.view.batch) {
        EXPECT_OK(ctx, make_call(ctx, c));
        return;
    }
    describe(" kept-factor");
    egp_b_factor *factor = nullptr;
    EXPECT_OK(ctx, egp_factor_b(ctx, c->b.view, &c->options, &factor, nullptr));
    release_after_case(destroy_factor, factor);
    EXPECT_OK(ctx, egp_eig_factored(ctx, c->a.view, factor, c->w.view, c->x.view, &c->options,
                                    &c->result));
}

/* Where LAPACK is slow, a whole solution that has been judged supplies the eigenvalues. */
static void find_spectrum(const family *f, problem *p, request r) {
    p->beyond_lapack = f->n > LAPACK_IS_SLOW;
    if (f->n > LAPACK_IS_QUICK && (r.values_only || r.range != EGP_ALL)) {
        adopt_spectrum(p, expect_solved(tested, p, (request){}));
    } else if (f->b_kind >= GEOMETRIC && !is_single(f->type)) {
        p->spectrum = precise_spectrum(p);
    }
}

static egp_view draw_b_if_any(family *f) {
    if (f->problem == STANDARD) {
        return egp_none();
    }
    draw_kind_of_b(f, f->n <= LAPACK_IS_QUICK);
    return draw_b(f);
}

static void solve_definite(family f) {
    const egp_view b = draw_b_if_any(&f);
    const scales s = draw_scale_of_b(&f);
    problem p = scaled(&f, draw_pencil(&f, b), s);
    const request r = draw_request(f.n);
    find_spectrum(&f, &p, r);
    call c = prepare_call(&p, r);
    solve_once(draw_context(f.n), &c);
    judge(&p, &c);
}

/* A definite pencil in a random subspace, with nothing or massless unknowns in the rest. */
static void solve_singular(family f) {
    const int64_t n = f.n, rank = between(1, n);
    const bool condense = f.problem == STANDARD;
    describe(" %s rank=%" PRId64, condense ? "condense" : "drop", rank);
    family inner = {f.type, rank, condense ? EGP_AX_LBX : f.problem, DENSE, 1};
    draw_kind_of_b(&inner, false);
    problem p = draw_pencil(&inner, draw_b(&inner));
    if (largest_entry(p.a) == 0) { /* the massless part's rounding would be all there is */
        put(p.a, 0, 0, 1);
    }
    p = padded(p, n);
    if (condense) {
        p = with_massless_part(p, one_in(2));
    }
    const egp_view u = mixing(p.a.type, n, one_in(3) ? n - rank : pick(n - rank + 1));
    inner.n = n;
    inner.condition = 1 / egp_epsilon(f.type); /* for room below B's rounding errors */
    const scales s = draw_scale_of_b(&inner);
    p = scaled(&inner, transformed(p, u), s);

    call c = prepare_call(&p, draw_request(rank));
    c.options.condense = condense;
    c.options.drop_tolerance = condense ? 0 : one_in(2) ? 1e-3 : 1e-30;
    solve_once(draw_context(n), &c);
    EXPECT(c.result.rank == rank, "the rank found is %" PRId64, c.result.rank);
    if (p.type == EGP_BAX_LX) {
        make_invertible(p.b, egp_block(u, 0, 0, n - rank, n));
    }
    judge(&p, &c);
}

/* Moves the k-th of `count` like arguments to its place in one allocation. */
static void stack(argument *member, egp_view *all, int64_t k, int64_t count) {
    const egp_view whole = member->whole;
    if (!whole.batch) {
        return;
    }
    if (k == 0) {
        *all = case_matrix(whole.memory == EGP_HOST ? cpu : tested, whole.type, whole.rows,
                           count * whole.cols);
    }
    const egp_view place = egp_block(*all, 0, k * whole.cols, whole.rows, whole.cols);
    EXPECT_OK(tested, egp_transfer(tested, whole, place));
    member->view.data = (char *)place.data + ((char *)member->view.data - (char *)whole.data);
    member->whole = place;
}

static egp_view batch_of(argument first, int64_t count) {
    return first.view.batch ? egp_batch(first.view, count, first.whole.ld * first.whole.cols)
                            : egp_none();
}

static void solve_batch(family f) {
    const int64_t count = between(1, f.n > 64 ? 2 : MOST_PENCILS);
    const bool one_b = one_in(3);
    describe(" batch=%" PRId64 "%s", count, one_b ? " one-B" : "");
    const request r = draw_request(f.n);
    egp_view b = egp_none(), stacks[4];
    scales s = {};
    problem pencils[MOST_PENCILS];
    call calls[MOST_PENCILS] = {};
    for (int64_t k = 0; k < count; k++) {
        describe(" |");
        if (k == 0 || !(one_b || r.range == EGP_INTERVAL)) {
            b = draw_b_if_any(&f);
            s = draw_scale_of_b(&f);
        }
        if (k > 0 && r.range == EGP_INTERVAL) { /* which suits only the first */
            pencils[k] = pencils[0];
        } else {
            pencils[k] = scaled(&f, draw_pencil(&f, b), s);
            find_spectrum(&f, &pencils[k], r);
        }
        call *c = &calls[k];
        *c = prepare_call(&pencils[k], r);
        stack(&c->a, &stacks[0], k, count);
        stack(&c->b, &stacks[1], k, count);
        stack(&c->w, &stacks[2], k, count);
        if (r.x_is_a) {
            c->x = c->a;
        } else {
            stack(&c->x, &stacks[3], k, count);
        }
    }
    egp_context *ctx = draw_context(f.n);
    egp_eig_result *results = calloc(MOST_PENCILS, sizeof *results);
    EXPECT(results, "out of memory");
    release_after_case(free, results);
    EXPECT_OK(ctx, egp_eig_batch(ctx, batch_of(calls->a, count),
                                 one_b ? calls->b.view : batch_of(calls->b, count),
                                 batch_of(calls->w, count), batch_of(calls->x, count),
                                 &calls->options, results));
    for (int64_t k = 0; k < count; k++) {
        describe(" #%" PRId64, k);
        calls[k].result = results[k];
        judge(&pencils[k], &calls[k]);
    }
}

/* ---- Running ---- */

typedef enum outcome { RIGHT, UNDECIDED, FAILED, TOO_LARGE, OUTCOMES } outcome;

typedef struct campaign {
    _Atomic int64_t next, counts[OUTCOMES];
    int64_t end, most_order;
    double deadline;
} campaign;

void leave_failed_seed(const char *message) {
    if (seed.is_running) {
        printf("FAILED: %s\n    %s\n", seed.description, message);
        longjmp(seed.exit, 1);
    }
}

static outcome solve_drawn(int64_t most_order) {
    family f = {.type = floating_types[pick(COUNT(floating_types))], .condition = 1};
    f.n = draw_order();
    f.problem = one_in(3) ? EGP_AX_LBX : (int)pick(PROBLEM_KINDS);
    const int threads = f.n > 1000 || one_in(5) ? (int)between(2, 5) : 1;
    const int64_t way = f.n > LAPACK_IS_QUICK ? 0 : pick(8);
    if (f.n > most_order) {
        return TOO_LARGE;
    }
    describe(": %c %" PRId64 " %s threads=%d", type_letter(f.type), f.n, problem_names[f.problem],
             threads);
    omp_set_num_threads(threads);
    (way == 1 ? solve_singular : way == 2 ? solve_batch : solve_definite)(f);
    if (seed.is_undecided) {
        printf("Undecided: %s\n", seed.description);
    }
    return seed.is_undecided ? UNDECIDED : RIGHT;
}

static outcome try_seed(int64_t number, int64_t most_order) {
    snprintf(seed.description, sizeof seed.description, "seed %" PRId64, number);
    seed.is_undecided = false;
    start_case(seed.description);
    if (setjmp(seed.exit)) {
        return FAILED;
    }
    return solve_drawn(most_order);
}

static void *work(void *data) {
    campaign *all = data;
    egp_context_options options = tested_options();
    options.portable_kernels = true;
    egp_context *ctx = nullptr;
    if (open_tested(&ctx) != EGP_OK || egp_create(&seed.portable, &options) != EGP_OK) {
        all->counts[FAILED]++;
        printf("A thread cannot open its contexts: %s%s\n", egp_message(ctx),
               seed.portable ? egp_message(seed.portable) : "");
        return nullptr;
    }
    const saved_settings defaults = settings_of(seed.portable);
    seed.is_running = true;
    for (int64_t number; omp_get_wtime() < all->deadline && (number = all->next++) < all->end;) {
        all->counts[try_seed(number, all->most_order)]++;
        restore_settings(seed.portable, &defaults);
    }
    close_contexts();
    egp_destroy(seed.portable);
    return nullptr;
}

static void run_campaign(const void *) {
    const int64_t first = environment_number("EIGENPORT_TEST_SEED", 1);
    const int64_t asked = environment_number("EIGENPORT_TEST_SEEDS", 0);
    const int64_t quick = QUICK_SEEDS / environment_number("EIGENPORT_TEST_ONE_IN", 1);
    const double start = omp_get_wtime();
    campaign all = {
        .next = first,
        .end = first + (asked ? asked : quick),
        .most_order =
            environment_number("EIGENPORT_TEST_MAX_ORDER", asked ? INT64_MAX : QUICK_ORDER),
        .deadline = start + (double)environment_number("EIGENPORT_TEST_SECONDS", INT64_MAX)};
    pthread_t workers[MOST_WORKERS];
    int started = 0;
    while (started < smaller(smaller(omp_get_max_threads(), MOST_WORKERS), all.end - first) &&
           pthread_create(&workers[started], nullptr, work, &all) == 0) {
        started++;
    }
    while (started > 0) {
        pthread_join(workers[--started], nullptr);
    }
    printf("Seeds %" PRId64 " to %" PRId64 " in %.0f s: %" PRId64 " right, %" PRId64
           " undecided, %" PRId64 " failed, %" PRId64 " skipped above order %" PRId64 "\n",
           first, smaller(all.next, all.end) - 1, omp_get_wtime() - start, all.counts[RIGHT],
           all.counts[UNDECIDED], all.counts[FAILED], all.counts[TOO_LARGE],
           smaller(all.most_order, 2500));
    EXPECT(all.counts[FAILED] == 0 && all.counts[RIGHT] > 0,
           "to run one again, set EIGENPORT_TEST_SEED to it and EIGENPORT_TEST_SEEDS to 1");
}

void add_property_cases(void) {
    const char none = 0;
    ADD_CASE(run_campaign, none, 0, "properties");
}
