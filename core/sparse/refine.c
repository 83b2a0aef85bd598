#include "refine.h"

#include "iteration.h"

#include "scalar/judge.h"

/* A method's own residual drifts from the true one, so it aims a little lower, and much lower once
 * it has been caught out. */
constexpr double first_aim = 0.99;
constexpr double later_aim = 0.25;
/* The share of the residual that each iteration must remove, on average over a round. */
constexpr double least_gain = 1e-5;
constexpr double least_gain_if_impatient = 5e-3;
/* A round that met its own goal has only hit rounding, if it leaves more than this share. */
constexpr double most_left = 0.9;

enum { LONGEST_ROUND = 1 << 30 };

typedef struct refinement {
    egp_context *ctx;
    const egp_group *group;
    int64_t systems;
    /* Each system is solved for scale · b, with a power of two that keeps all squares in range. */
    egp_view b, scales;
    egp_view x, next, r;
    bool from_zero; /* x is not set, and b is its residual */
    egp_view b_squares, squares;
    double *host_b_squares, *host_squares;
    egp_progress *progress;
} refinement;

static double *host_numbers(const refinement *s, int64_t each) {
    return egp_host_scratch(s->ctx, EGP_F64, each, s->systems).data;
}

static egp_view host_column(const refinement *s, const double *numbers) {
    return egp_column_of(EGP_HOST, EGP_F64, s->systems, numbers);
}

/* ---- Starting ---- */

/* Brings the largest entry near 1. */
static double scale_for(egp_context *ctx, egp_view b, egp_standing *standing) {
    const egp_mark mark = egp_mark_scratch(ctx);
    const void *copy = egp_download(ctx, b);
    double largest = 0;
    for (int64_t i = 0; copy && i < b.rows && isfinite(largest); i++) {
        const double size = fabs(egp_number(copy, b.type, i));
        largest = size <= largest ? largest : size;
        standing->bad_row = i;
    }
    egp_release(ctx, mark);
    if (!isfinite(largest)) {
        standing->ending = standing->ending == EGP_UNDER_WAY ? EGP_BAD_B : standing->ending;
        return 1;
    }
    return egp_scale_to_one(largest, b.type);
}

static void multiply_by_scales(const refinement *s, egp_view from, egp_view to) {
    egp_combine(s->ctx, egp_quotient(1, s->scales, egp_none()), from, egp_times(0), to);
}

static void divide_by_scales(const refinement *s, egp_view x) {
    egp_combine(s->ctx, egp_quotient(1, egp_none(), s->scales), x, egp_times(0), x);
}

static void measure_b(const refinement *s) {
    egp_dots(s->ctx, s->b, s->b, s->b_squares);
    egp_transfer(s->ctx, s->b_squares, host_column(s, s->host_b_squares));
}

static void scale_b(refinement *s) {
    egp_context *ctx = s->ctx;
    double *scales = host_numbers(s, 1);
    bool needed = false;
    measure_b(s);
    for (int64_t j = 0; egp_running(ctx) && j < s->systems; j++) {
        scales[j] = egp_is_moderate(sqrt(s->host_b_squares[j]), s->b.type)
                        ? 1
                        : scale_for(ctx, egp_columns(s->b, j, 1), &s->group->standings[j]);
        needed = needed || scales[j] != 1;
    }
    if (needed) {
        s->scales = egp_scratch(ctx, EGP_F64, s->systems, 1);
        s->b = egp_aligned_scratch(ctx, s->b.type, s->b.rows, s->systems);
        egp_queue_transfer(ctx, host_column(s, scales), s->scales);
        multiply_by_scales(s, s->group->b, s->b);
        measure_b(s);
    }
}

static void recompute_residual(const refinement *s, egp_view x) {
    const egp_group *group = s->group;
    const egp_mark mark = egp_mark_scratch(s->ctx);
    egp_view b = s->b;
    /* A column of zeros would hide a NaN or Inf in x, but b + 0 x shows it. */
    if (group->plan->a.flaws[EGP_FLAW_ZERO_DIAGONAL] >= 0) {
        b = egp_aligned_scratch(s->ctx, b.type, b.rows, b.cols);
        egp_copy_vectors(s->ctx, s->b, b);
        egp_combine(s->ctx, egp_times(0), x, egp_times(1), b);
    }
    egp_residual(s->ctx, &group->plan->product.hdc, group->values, b, x, s->r, s->squares);
    egp_transfer(s->ctx, s->squares, host_column(s, s->host_squares));
    egp_release(s->ctx, mark);
}

static void start(refinement *s) {
    const egp_group *group = s->group;
    const egp_solve_options options = group->options;
    scale_b(s);
    if (!s->from_zero) {
        multiply_by_scales(s, group->guess, s->x);
        recompute_residual(s, s->x);
    }
    for (int64_t j = 0; egp_running(s->ctx) && j < s->systems; j++) {
        egp_standing *standing = &group->standings[j];
        const double b_squares = s->host_b_squares[j];
        standing->method = group->m->options.method;
        standing->residual = NAN;
        if (standing->ending != EGP_UNDER_WAY) {
            continue;
        }
        if (b_squares == 0 && !s->from_zero) {
            egp_clear_vectors(s->ctx, egp_columns(s->x, j, 1));
        }
        standing->residual = b_squares == 0 ? 0
                             : s->from_zero ? 1
                                            : sqrt(s->host_squares[j] / b_squares);
        standing->ending = standing->residual <= options.tolerance ? EGP_SOLVED
                           : isfinite(standing->residual)          ? EGP_UNDER_WAY
                                                                   : EGP_BAD_GUESS;
        if (options.monitor && !standing->resumed) {
            options.monitor(options.monitor_data, 0, standing->residual);
        }
    }
}

/* ---- Rounds ---- */

/* Zeroes the residuals of the systems that have ended, so that a method leaves them at once.
 * Returns the most iterations that another one has had, or −1 if there is none. */
static int64_t open_round(const refinement *s, egp_burst goal, egp_view *r) {
    double *weights = host_numbers(s, 1);
    int64_t earlier = -1, ended = 0;
    for (int64_t j = 0; egp_running(s->ctx) && j < s->systems; j++) {
        const egp_standing *standing = &s->group->standings[j];
        const bool goes_on = standing->ending == EGP_UNDER_WAY;
        const double b_squares = s->host_b_squares[j];
        const double squares = s->from_zero ? b_squares : s->host_squares[j];
        egp_judge(&s->progress[j], goal, b_squares, 0, goes_on ? squares : 0);
        weights[j] = goes_on;
        ended += !goes_on;
        earlier = goes_on ? egp_max(earlier, standing->iterations) : earlier;
    }
    *r = s->from_zero ? s->b : s->r;
    if (ended > 0 && earlier >= 0) {
        egp_queue_transfer(s->ctx, host_column(s, weights), s->squares);
        egp_combine(s->ctx, egp_quotient(1, s->squares, egp_none()), *r, egp_times(0), s->r);
        *r = s->r;
    }
    return earlier;
}

/* next = x + d, as the caller will get it. */
static void add_correction(const refinement *s) {
    if (!s->from_zero) {
        egp_combine(s->ctx, egp_times(1), s->x, egp_times(1), s->next);
    }
    if (egp_is_present(s->scales)) {
        divide_by_scales(s, s->next);
        multiply_by_scales(s, s->next, s->next);
    }
}

static egp_ending ending_of(const refinement *s, const egp_progress *claim, double residual,
                            const egp_standing *standing, int64_t limit) {
    const egp_group *group = s->group;
    if (residual <= group->options.tolerance) {
        return EGP_SOLVED;
    }
    if (claim->outcome == EGP_INDEFINITE) {
        return EGP_NOT_CURVED;
    }
    if (claim->outcome == EGP_DIVERGED) {
        return EGP_GROWING;
    }
    if (!isfinite(residual)) {
        return egp_is_present(s->scales) ? EGP_OUT_OF_RANGE : EGP_GROWING;
    }
    if (standing->iterations >= limit) {
        return EGP_OUT_OF_ITERATIONS;
    }
    const bool reached = claim->outcome == EGP_REACHED;
    const double gain = group->impatient ? least_gain_if_impatient : least_gain;
    if (residual < (reached ? most_left : pow(1 - gain, claim->iteration)) * standing->residual) {
        return EGP_UNDER_WAY;
    }
    /* CG's iterates only grow, so its own residual is off by no more than the rounding of x. */
    return reached && standing->method == EGP_CG ? EGP_AT_PRECISION : EGP_STALLED;
}

/* Returns whether the system takes its new iterate. */
static bool judge_round(const refinement *s, int64_t j, int64_t limit) {
    const egp_progress *claim = &s->progress[j];
    egp_standing *standing = &s->group->standings[j];
    if (standing->ending != EGP_UNDER_WAY) {
        return standing->ending == EGP_SOLVED && claim->outcome == EGP_REACHED; /* by d = 0 */
    }
    const double residual = sqrt(s->host_squares[j] / s->host_b_squares[j]);
    standing->iterations += claim->iteration;
    standing->ending = ending_of(s, claim, residual, standing, limit);
    /* CG lowers the error even while its residual rises. */
    const bool takes = residual < standing->residual || standing->ending == EGP_OUT_OF_ITERATIONS;
    standing->residual = takes ? residual : standing->residual;
    return takes;
}

static void close_round(refinement *s, int64_t limit) {
    add_correction(s);
    recompute_residual(s, s->next);
    for (int64_t j = 0; egp_running(s->ctx) && j < s->systems; j++) {
        const egp_view next = egp_columns(s->next, j, 1);
        if (judge_round(s, j, limit)) {
            continue;
        }
        if (s->from_zero) {
            egp_clear_vectors(s->ctx, next);
        } else {
            egp_copy_vectors(s->ctx, egp_columns(s->x, j, 1), next);
        }
    }
    const egp_view old = s->x;
    s->x = s->next;
    s->next = old;
    s->from_zero = false;
}

static void iterate(refinement *s) {
    static void (*const methods[])(egp_round *) = {[EGP_CG] = egp_cg,
                                                   [EGP_GMRES] = egp_gmres,
                                                   [EGP_BICGSTAB] = egp_bicgstab,
                                                   [EGP_JACOBI] = egp_jacobi_iteration};
    const egp_group *group = s->group;
    const egp_solve_options options = group->options;
    const int64_t limit =
        options.max_iterations > 0
            ? options.max_iterations
            : group->standings->iterations +
                  egp_default_limit(group->m->options.method, s->b.rows, group->impatient);
    egp_round round = {
        .ctx = s->ctx,
        .a = &group->plan->product.hdc,
        .m = group->m,
        .diagonal = group->plan->a.diagonal,
        .values = group->values,
        .b_squares = s->b_squares,
        .host_b_squares = s->host_b_squares,
        .progress = s->progress,
        .burst = {.tolerance = first_aim * options.tolerance, .reduction = egp_epsilon(s->b.type)},
        .monitor = options.monitor,
        .monitor_data = options.monitor_data,
    };
    const egp_mark mark = egp_mark_scratch(s->ctx);
    while ((round.earlier = open_round(s, round.burst, &round.r)) >= 0) {
        round.d = s->next;
        round.budget = (int32_t)egp_min(limit - round.earlier, LONGEST_ROUND);
        methods[group->m->options.method](&round);
        close_round(s, limit);
        egp_release(s->ctx, mark);
        for (int64_t j = 0; egp_running(s->ctx) && j < s->systems; j++) {
            if (s->progress[j].outcome == EGP_REACHED) {
                round.burst.tolerance = later_aim * options.tolerance;
            }
        }
    }
}

egp_view egp_refine(const egp_group *group) {
    egp_context *ctx = group->plan->ctx;
    const egp_view b = group->b;
    refinement s = {.ctx = ctx, .group = group, .systems = b.cols, .b = b};
    s.from_zero = !egp_is_present(group->guess);
    s.x = egp_aligned_scratch(ctx, b.type, b.rows, b.cols);
    s.next = egp_aligned_scratch(ctx, b.type, b.rows, b.cols);
    s.r = egp_aligned_scratch(ctx, b.type, b.rows, b.cols);
    s.b_squares = egp_scratch(ctx, EGP_F64, b.cols, 1);
    s.squares = egp_scratch(ctx, EGP_F64, b.cols, 1);
    s.host_b_squares = host_numbers(&s, 1);
    s.host_squares = host_numbers(&s, 1);
    s.progress = (egp_progress *)host_numbers(&s, EGP_PROGRESS_ROWS);
    start(&s);
    iterate(&s);
    egp_explain_stalls(group, s.x, s.host_b_squares);
    if (s.from_zero) {
        egp_clear_vectors(ctx, s.x);
    } else if (egp_is_present(s.scales)) {
        divide_by_scales(&s, s.x);
    }
    return s.x;
}
