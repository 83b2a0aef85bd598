/* A few whole solves of each kind, which show that the operators work together. */
#include "check/solving.h"
#include "check/sparse_solving.h"

#include "accuracy.h"

typedef struct whole_case {
    egp_type type;
    int64_t n;
    int kind;
    request request;
    egp_plan_options options;
} whole_case;

static void solve_dense(const void *parameters) {
    const whole_case *c = parameters;
    problem p = random_problem(c->type, c->n, c->kind);
    request r = c->request;
    r.on_device = tested_on_device() && pick(2) ? DEVICE_ALL : 0;
    adopt_spectrum(&p, expect_solved(tested, &p, r));
    r.values_only = true;
    expect_solved(tested, &p, r);
}

/* One B for three A. */
static void solve_batch(const void *parameters) {
    enum { PENCILS = 3 };
    const whole_case *c = parameters;
    const int64_t n = c->n;
    const egp_view b = random_problem(c->type, n, EGP_AX_LBX).b;
    const egp_view a =
        egp_batch(egp_block(random_columns(c->type, n, PENCILS * n), 0, 0, n, n), PENCILS, n * n);
    const egp_view x =
        egp_batch(egp_block(zeros(c->type, n, PENCILS * n), 0, 0, n, n), PENCILS, n * n);
    const egp_view w =
        egp_batch(egp_block(zeros(egp_real_type(c->type), n, PENCILS), 0, 0, n, 1), PENCILS, n);
    EXPECT_OK(tested, egp_eig_batch(tested, a, b, w, x, nullptr, nullptr));
    for (int k = 0; k < PENCILS; k++) {
        problem p = {.a = egp_member(a, k), .b = b};
        expect_accurate(&p, (solution){.w = egp_member(w, k), .x = egp_member(x, k)}, 0);
    }
}

static void solve_sparse(const void *parameters) {
    const whole_case *c = parameters;
    const egp_csr a = dominant_csr(c->type, c->n, 3, needs_definite(c->options));
    checked_solve(solve_plan(a, c->options), a, random_columns(c->type, c->n, 1));
}

static void find_modes(const void *parameters) {
    enum { MODES = 4 };
    const whole_case *c = parameters;
    const sparse_problem sparse =
        case_problem((sparse_recipe){LAPLACE, c->type, c->n, .with_mass = true});
    problem dense = {.a = dense_of(sparse.a), .b = dense_of(sparse.m)};
    const egp_view w = zeros(c->type, MODES, 1),
                   wanted = egp_block(spectrum_of(&dense), 0, 0, MODES, 1);
    EXPECT_OK(tested, egp_modes(tested, sparse.a, &sparse.m, w, egp_none(), nullptr, nullptr));
    const double error = value_error(w, wanted, 0);
    EXPECT(error <= 1e-6, "the modes are %.1e from the dense solver's", error);
}

void add_whole_solve_cases(void) {
    static const char *const reductions[] = {"auto", "one-stage", "two-stage"};
    static const int64_t orders[] = {19, 131, 521, 2111};
    judged_operators = UINT64_C(1) << WHOLE_SOLVES;
    for (int i = 0; i < COUNT(orders); i++) {
        const int64_t n = orders[i];
        skip_added_cases(n > 1000 && !tested_on_device() ? "sized for a GPU's large tiles"
                                                         : nullptr);
        for (int k = 0; k < COUNT(floating_types); k++) {
            whole_case c = {floating_types[k], n, .kind = (i + k) % PROBLEM_KINDS};
            for (egp_reduction r = n > 500; r <= EGP_TWO_STAGE; r++) {
                c.request.reduction = r;
                ADD_CASE(solve_dense, c, n, "whole eig %c %" PRId64 " %s %s", type_letter(c.type),
                         n, problem_names[c.kind], reductions[r]);
            }
            if (n < 500) {
                ADD_CASE(solve_batch, c, n, "whole batch %c %" PRId64, type_letter(c.type), n);
            }
        }
    }
    skip_added_cases(nullptr);
    for (int i = 0; i < sparse_solver_count; i++) {
        const whole_case c = {real_types[i % 3 > 0], 1031, .options = sparse_solvers[i].options};
        ADD_CASE(solve_sparse, c, 85, "whole solve %c %s", type_letter(c.type),
                 sparse_solvers[i].name);
    }
    const whole_case modes = {EGP_F64, .n = 6};
    ADD_CASE(find_modes, modes, 216, "whole modes d laplace 6");
}
