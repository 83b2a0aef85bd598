/* What M must be, beyond what its single entries show. */
#include "modes.h"

#include <math.h>

enum { USUAL_STEPS = 100, MOST_STEPS = 1000 };

static egp_verdict probe_mass(egp_search *s, egp_terms terms, const double *diagonal,
                              double steps) {
    egp_context *ctx = s->ctx;
    egp_sum sum = {};
    egp_inverse jacobi = {};
    egp_form_sum(ctx, &sum, s->p->type, terms);
    egp_build_inverse(ctx, &jacobi, &sum.sparse,
                      (egp_plan_options){.preconditioner = EGP_DIAGONAL});
    egp_probe probe = egp_begin_probe(ctx, &sum, diagonal, &jacobi);
    while ((double)probe.steps < steps && egp_advance_probe(ctx, &probe)) {
    }
    egp_drain(ctx, &probe.pool);
    egp_free_inverse(ctx, &jacobi);
    egp_free_sum(ctx, &sum);
    return probe.verdict;
}

/* M + √ε D must be positive definite, where D is M's diagonal with 1 for each 0. CG shows that for
 * a usual consistent mass in some tens of steps, unless factoring it costs less. */
void egp_check_mass(egp_search *s) {
    egp_context *ctx = s->ctx;
    const egp_pencil *p = s->p;
    if (p->lumped || !egp_running(ctx)) {
        return;
    }
    egp_pool pool = {};
    double *diagonal = EGP_TAKE(ctx, &pool, double, p->n);
    for (int64_t i = 0; diagonal && i < p->n; i++) {
        diagonal[i] = p->m_diagonal[i] > 0 ? p->m_diagonal[i] : 1;
    }
    const egp_csr d =
        egp_diagonal_csr(ctx, &pool, egp_column_of(EGP_HOST, EGP_F64, p->n, diagonal));
    const egp_terms terms = {{p->terms.second.matrix, p->terms.second.scale, 1},
                             {d, 1, sqrt(egp_epsilon(p->type))}};
    const bool has_factors = s->t.kind == EGP_CHOLESKY;
    const double steps = has_factors ? egp_factoring_seconds(&s->t.factor) /
                                           egp_step_seconds(ctx, terms.first.matrix, 1)
                                     : MOST_STEPS;
    const egp_verdict verdict = steps > USUAL_STEPS && egp_running(ctx)
                                    ? probe_mass(s, terms, diagonal, steps)
                                    : EGP_UNDECIDED;
    if (verdict == EGP_NEGATIVE ||
        (verdict != EGP_DEFINITE && has_factors && !egp_factor_sum(ctx, &s->t.factor, terms))) {
        egp_fail(ctx, EGP_NOT_POSITIVE_DEFINITE,
                 "M is not positive semidefinite: it has a negative eigenvalue");
    }
    egp_drain(ctx, &pool);
}

void egp_limit_block(egp_search *s, int64_t rank) {
    if (rank < s->wanted) {
        egp_fail(s->ctx, EGP_INVALID_ARGUMENT,
                 "M has rank %" PRId64 ", so only that many eigenvalues are finite, not %" PRId64,
                 rank, s->wanted);
    }
    s->ritz.block = s->block = egp_min(s->block, rank);
}
