/* eig --check: the accuracy rule, with LAPACK called only where the rule needs it. */
#include "cli.h"
#include "eig/eig.h"
#include "peers/peer.h"

#include <stdio.h>
#include <stdlib.h>

/* Reverses the order of both rows and columns, which keeps the eigenvalues. */
static void reverse(egp_view a) {
    for (int64_t i = 0, j = a.rows * a.cols - 1; i < j; i++, j--) {
        double complex kept = element(a, i, 0);
        set_element(a, i, 0, element(a, j, 0));
        set_element(a, j, 0, kept);
    }
}

static job copy_problem(pencil input, egp_type type, bool vectors) {
    return (job){ROUTINE_EIG,
                 .eig.problem = input.problem,
                 .vectors = vectors,
                 .count = input.a.rows,
                 .a = converted_copy(input.a, type),
                 .b = input.b.batch ? converted_copy(input.b, type) : egp_none(),
                 .c = new_matrix(egp_real_type(type), input.a.rows, 1)};
}

static bool solve_with_lapack(const job *task) {
    const peer *lapack = load_peer("lapack", 0);
    const char *problem = lapack->prepare(task);
    problem = problem ? problem : lapack->run(task, &(int64_t){});
    lapack->release();
    if (problem) {
        fprintf(stderr, "LAPACK gave no answer to compare with: %s\n", problem);
    }
    return !problem;
}

/* lapack_error is NaN where LAPACK was not needed. An error up to `blur` cannot be told from the
 * rounding of a projected pencil. */
static bool judge(const char *measure, double error, double lapack_error, egp_view a, double blur) {
    bool passed = meets_accuracy_rule(error, a.type, a.rows, lapack_error) || error <= blur;
    fprintf(stderr, "%-14s %.2e  (10 sqrt(n) eps = %.2e", measure, error,
            accuracy_bound(a.type, a.rows));
    if (!isnan(lapack_error)) {
        fprintf(stderr, "; LAPACK's %.2e", lapack_error);
    }
    if (blur > accuracy_bound(a.type, a.rows)) {
        fprintf(stderr, "; the projection's rounding %.2e", blur);
    }
    fprintf(stderr, ")  %s\n", passed ? "ok" : "FAILED");
    return passed;
}

/* `definite` is the pencil that LAPACK gets, and has the same eigenvalues. */
static bool check_pairs(egp_context *ctx, pencil input, pencil definite, egp_view w, egp_view x,
                        int64_t first, double blur) {
    accuracy ours;
    accuracy lapack = {NAN, NAN};
    require(ctx, measure_accuracy(ctx, input, w, x, &ours));
    if (fmax(ours.residual, ours.orthogonality) > accuracy_bound(x.type, x.rows)) {
        job task = copy_problem(definite, x.type, true);
        if (solve_with_lapack(&task)) {
            require(ctx,
                    measure_accuracy(ctx, definite, egp_block(task.c, first, 0, x.cols, 1),
                                     egp_block(task.a, 0, first, task.a.rows, x.cols), &lapack));
        }
        free_host_job(task);
    }
    bool passed = judge("residual", ours.residual, lapack.residual, input.a,
                        input.problem == EGP_AX_LBX ? 0 : blur);
    return judge("orthogonality", ours.orthogonality, lapack.orthogonality, input.a, blur) &&
           passed;
}

/* The reference is LAPACK in double precision. Its own error in double shows in how far its
 * answer moves when the unknowns are taken in reverse order. */
static bool check_values(pencil input, egp_view w, int64_t first, double blur) {
    egp_type type = input.a.type;
    job reference = copy_problem(input, double_type(type), false);
    double error = solve_with_lapack(&reference) ? value_error(w, reference.c, first) : INFINITY;
    double lapack_error = NAN;
    if (isfinite(error) && error > accuracy_bound(type, input.a.rows)) {
        job task = copy_problem(input, type, false);
        if (!is_single(type)) {
            reverse(task.a);
            reverse(task.b);
        }
        if (solve_with_lapack(&task)) {
            lapack_error = value_error(task.c, reference.c, 0);
        }
        free_host_job(task);
    }
    free_host_job(reference);
    return judge("value error", error, lapack_error, input.a, blur);
}

bool check_solution(egp_context *ctx, pencil input, const egp_eig_options *options, egp_view w,
                    egp_view x, egp_eig_result result) {
    use_plugin(ctx, nullptr);
    if (w.rows == 0) {
        fputs("no eigenvalue to check\n", stderr);
        return true;
    }
    bool drops = options->drop_tolerance > 0;
    projection small = {};
    if (drops || options->condense) {
        small = project(ctx, input, options, result.rank, drops ? x : egp_none());
    }
    /* Condensing gives eigenvectors of the whole pencil, and dropping those of the projected. */
    pencil definite = small.pencil.a.batch ? small.pencil : input;
    bool passed = !x.batch ? check_values(definite, w, result.first, small.blur)
                  : drops
                      ? check_pairs(ctx, definite, definite, w, small.x, result.first, small.blur)
                      : check_pairs(ctx, input, definite, w, x, result.first, small.blur);
    free(small.pencil.a.data);
    free(small.pencil.b.data);
    free(small.x.data);
    return passed;
}
