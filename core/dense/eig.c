/* The driver: B = L Lᴴ, C = L⁻¹ A L⁻ᴴ, C = Q T Qᴴ, T = Z Λ Zᴴ, X = L⁻ᴴ Q Z. */
#include "dense.h"

#include <math.h>

static bool may_overwrite(const egp_context *ctx, const egp_eig_problem *problem, egp_view input) {
    return problem->options.overwrite && input.memory == ctx->backend.info.memory &&
           input.rows >= ctx->backend.tuning.in_place_from && !egp_overlap(input, problem->x) &&
           !egp_overlap(problem->a, problem->b);
}

/* With a basis, A may yet be refused after it has been worked on. */
static bool works_in_a(const egp_context *ctx, const egp_eig_problem *problem) {
    return may_overwrite(ctx, problem, problem->a) &&
           !(egp_is_present(problem->b) && egp_wants_basis(&problem->options));
}

/* Of a factor that is `given`, or else of one that is begun here, in *factor. */
static egp_factoring factoring(egp_context *ctx, const egp_eig_problem *problem,
                               const egp_b_factor *given, egp_b_factor *factor) {
    const egp_eig_options *options = &problem->options;
    if (given) {
        *factor = *given;
        return (egp_factoring){.options = options, .factor = factor};
    }
    const bool in_b = may_overwrite(ctx, problem, problem->b) && !egp_solves_whole(ctx, problem);
    *factor = egp_empty_factor(ctx, options, problem->b, in_b, egp_aligned_scratch);
    if (egp_factor_whole(ctx, options, problem->b, factor)) {
        return (egp_factoring){.options = options, .factor = factor};
    }
    const egp_factoring job = egp_begin_factoring(ctx, options, problem->b, factor);
    if (factor->kind != EGP_TRIANGULAR && egp_running(ctx)) {
        egp_check_range(ctx, problem, factor->rank);
    }
    return job;
}

static bool replaces_input(const egp_context *ctx, const egp_eig_problem *problem,
                           const egp_b_factor *factor) {
    return factor->is_in_b || works_in_a(ctx, problem);
}

static void judge_pencil(egp_context *ctx, const egp_eig_problem *problem,
                         const egp_factoring *job) {
    egp_judge_condition(ctx, job);
    egp_require_graded_alike(ctx, problem, job->factor);
}

/* C, of the order of B's rank, in `work`. Nothing of the caller's is replaced until the pencil has
 * passed. */
static egp_scaled standard_form(egp_context *ctx, const egp_eig_problem *problem,
                                const egp_factoring *job, egp_view work, egp_eig_result *result) {
    const egp_eig_options *options = &problem->options;
    const egp_b_factor *factor = job->factor;

    egp_begin_stage(ctx, EGP_STAGE_LOAD);
    const egp_magnitudes a = egp_survey_meanwhile(ctx, job, problem->a, work, result);
    if (replaces_input(ctx, problem, factor) && a.bad_column < 0) {
        judge_pencil(ctx, problem, job);
    }
    egp_scaled c = egp_load(ctx, "A", a, work);
    egp_end_factoring(ctx, job);

    egp_begin_stage(ctx, EGP_STAGE_STANDARD_FORM);
    if (factor->kind != EGP_TRIANGULAR) {
        c.matrix = egp_to_subspace(ctx, options, factor, work);
    }
    egp_to_standard_form(ctx, options->problem, c.matrix, egp_triangle_of(factor));
    c.exponent += egp_power_in_values(options->problem) * factor->exponent;
    return c;
}

static void back_substitute(egp_context *ctx, egp_problem problem, const egp_b_factor *factor,
                            egp_view work, egp_view x) {
    egp_begin_stage(ctx, EGP_STAGE_BACK_SUBSTITUTE);
    egp_from_standard_form(ctx, problem, egp_triangle_of(factor), egp_rows(x, 0, factor->rank));
    if (factor->kind != EGP_TRIANGULAR) {
        egp_from_subspace(ctx, factor, work, x);
    }
    if (factor->exponent != 0) {
        egp_axpby(ctx, ldexp(1, egp_power_in_vectors(problem) * factor->exponent), x, 0, x);
    }
}

/* Where the eigenvectors are formed: in the caller's x if the backend can reach it. */
static egp_view vectors_home(egp_context *ctx, const egp_eig_problem *problem) {
    const egp_view x = problem->x;
    if (!egp_is_present(x) || x.memory == ctx->backend.info.memory) {
        return x;
    }
    return egp_aligned_scratch(ctx, x.type, x.rows, egp_most_results(problem));
}

/* `given` is B's factor, or null. */
static void solve(egp_context *ctx, const egp_eig_problem *problem, const egp_b_factor *given,
                  egp_eig_result *result) {
    const egp_view a = problem->a;
    const bool generalized = egp_is_present(problem->b);
    *result = (egp_eig_result){.rank = a.rows, .condition = 1};

    egp_begin_stage(ctx, EGP_STAGE_LOAD);
    const egp_view work =
        works_in_a(ctx, problem) ? a : egp_aligned_scratch(ctx, a.type, a.rows, a.cols);
    egp_b_factor factor;
    const egp_factoring job =
        generalized ? factoring(ctx, problem, given, &factor) : (egp_factoring){};
    const egp_scaled c = generalized ? standard_form(ctx, problem, &job, work, result)
                                     : egp_load_now(ctx, "A", problem->options.triangle, a, work);
    egp_eig_problem standard = *problem;
    standard.a = c.matrix;
    const egp_standard begun = egp_begin_standard(ctx, &standard, c.matrix, egp_new_info(ctx));
    if (generalized) {
        if (!replaces_input(ctx, problem, &factor)) { /* so late, it overlaps all that is queued */
            judge_pencil(ctx, problem, &job);
        }
        result->rank = factor.rank;
        result->condition = factor.condition;
    }
    if (ctx->status != EGP_OK) {
        return;
    }

    const egp_view home = vectors_home(ctx, &standard);
    const egp_view values = egp_finish_standard(ctx, &standard, begun, c.exponent,
                                                egp_rows(home, 0, c.matrix.rows), result);
    if (ctx->status != EGP_OK) {
        return;
    }
    const egp_view x = egp_columns(home, 0, result->count);
    if (generalized && egp_is_present(x)) {
        back_substitute(ctx, problem->options.problem, &factor, work, x);
    }

    egp_begin_stage(ctx, EGP_STAGE_STORE);
    if (x.memory != problem->x.memory) {
        egp_transfer(ctx, x, egp_columns(problem->x, 0, result->count));
    }
    egp_queue_transfer(ctx, values, egp_rows(problem->w, 0, result->count));
    egp_synchronize(ctx);
}

static void measure(egp_context *ctx, const egp_eig_problem *problem, const egp_b_factor *given,
                    size_t *bytes) {
    if (ctx->status == EGP_OK && problem->a.rows > 0) {
        const egp_mark mark = egp_begin_sizing(ctx);
        solve(ctx, problem, given, &(egp_eig_result){});
        egp_end_sizing(ctx, mark, problem->a, bytes);
    }
}

/* The rest of a call whose arguments have been checked. */
static egp_status run(egp_context *ctx, const egp_eig_problem *problem, const egp_b_factor *given,
                      egp_eig_result *result) {
    egp_eig_result found = {.condition = 1, .status = EGP_DECLINED};
    egp_solve_whole(ctx, problem, given, &found);
    if (found.status == EGP_DECLINED) {
        size_t sizes[EGP_HOST_ARENA] = {};
        measure(ctx, problem, given, sizes);
        egp_reserve_workspace(ctx, sizes);
        if (egp_running(ctx) && problem->a.rows > 0) {
            solve(ctx, problem, given, &found);
        }
    }
    found.status = egp_leave(ctx);
    if (result) {
        *result = found;
    }
    return found.status;
}

egp_status egp_eig(egp_context *ctx, egp_view a, egp_view b, egp_view w, egp_view x,
                   const egp_eig_options *options, egp_eig_result *result) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    const egp_eig_problem problem = {a, b, w, x, options ? *options : (egp_eig_options){}};
    egp_enter(ctx);
    egp_check_eig_arguments(ctx, &problem);
    return run(ctx, &problem, nullptr, result);
}

egp_status egp_eig_factored(egp_context *ctx, egp_view a, const egp_b_factor *factor, egp_view w,
                            egp_view x, const egp_eig_options *options, egp_eig_result *result) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    egp_eig_problem problem = {a, egp_none(), w, x, options ? *options : (egp_eig_options){}};
    egp_enter(ctx);
    egp_check_factored_arguments(ctx, &problem, factor);
    return run(ctx, &problem, factor, result);
}

egp_status egp_eig_workspace(egp_context *ctx, egp_view a, egp_view b, egp_view w, egp_view x,
                             const egp_eig_options *options, size_t *bytes) {
    if (!ctx) {
        return EGP_INVALID_ARGUMENT;
    }
    const egp_eig_problem problem = {a, b, w, x, options ? *options : (egp_eig_options){}};
    egp_enter(ctx);
    ctx->sizing = true;
    egp_check_eig_arguments(ctx, &problem);
    ctx->sizing = false;
    size_t sizes[EGP_HOST_ARENA] = {};
    measure(ctx, &problem, nullptr, sizes);
    if (bytes) {
        *bytes = egp_saturating_add(sizes[EGP_ALGORITHM_ARENA],
                                    sizes[EGP_MAIN_QUEUE] + sizes[EGP_SIDE_QUEUE]);
    } else {
        egp_fail(ctx, EGP_INVALID_ARGUMENT, "egp_eig_workspace: bytes is NULL");
    }
    return egp_leave(ctx);
}
