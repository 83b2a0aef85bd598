/* B's Cholesky factor, and whether B is singular to working precision. The estimates and the rule
 * are those of docs/accuracy.md, on the same random vectors, so that a pencil meets the same fate
 * here and in egp_eig. */
#include "pencil.h"

#include <stdlib.h>

enum { PROBES = 2, POWER_STEPS = 3 };

typedef struct probing {
    egp_mpi_team *team;
    const matrix *l;
    matrix v, spare;
    double *diagonal; /* of B */
} probing;

static bool is_singular(const matrix *b, double condition) {
    return !(condition * 8 * egp_epsilon(b->local.type) < 1);
}

static void randomize(const matrix *v) {
    const int parts = parts_of(v->local.type);
    uint64_t state = 1;
    for (int64_t j = 0; j < v->local.cols; j++) {
        int64_t held = 0;
        for (int64_t k = 0; k < (int64_t)v->rows.size * parts; k++) {
            const double random = next_random(&state);
            if (egp_mpi_index(v->rows, held / parts) == k / parts) {
                set_number(v->local, held++, j, random);
            }
        }
    }
}

/* v = D^power v, where D² is B's diagonal. Returns the norm, with the same bits on all ranks. */
static double rescale(const probing *p, const matrix *v, double power) {
    const int parts = parts_of(v->local.type);
    double mine = 0, squares = 0;
    for (int64_t j = 0; j < v->local.cols; j++) {
        for (int64_t k = 0; k < v->local.rows * parts; k++) {
            const double scale = pow(p->diagonal[egp_mpi_index(v->rows, k / parts)], power / 2);
            const double value = scale * number(v->local, k, j);
            set_number(v->local, k, j, value);
            mine += value * value;
        }
    }
    MPI_Reduce(&mine, &squares, 1, MPI_DOUBLE, MPI_SUM, 0, p->team->ranks);
    MPI_Bcast(&squares, 1, MPI_DOUBLE, 0, p->team->ranks);
    return sqrt(squares);
}

static void apply_factor(const probing *p, bool inverse, bool adjoint, double scale) {
    egp_apply_triangle(p->l, inverse, adjoint, scale, (egp_corner){&p->v, 0, 0}, PROBES);
}

/* ‖B² G‖ / ‖B G‖, before B is factored. */
static double largest_eigenvalue(const probing *p) {
    randomize(&p->v);
    egp_hermitian_product(p->l, &p->v, &p->spare);
    egp_hermitian_product(p->l, &p->spare, &p->v);
    const double once = rescale(p, &p->spare, 0);
    return rescale(p, &p->v, 0) / once;
}

/* ‖L⁻¹ G‖² / ‖L⁻ᴴ L⁻¹ G‖² */
static double least_eigenvalue(const probing *p) {
    randomize(&p->v);
    apply_factor(p, true, false, 1);
    const double once = rescale(p, &p->v, 0);
    apply_factor(p, true, true, 1);
    return pow(once / rescale(p, &p->v, 0), 2);
}

/* The largest eigenvalue of D⁻¹ B D⁻¹, or of its inverse. */
static double equilibrated_extreme(const probing *p, bool inverse) {
    const double power = inverse ? 1 : -1;
    randomize(&p->v);
    double norm = rescale(p, &p->v, 0);
    for (int step = 0; step < POWER_STEPS; step++) {
        rescale(p, &p->v, power);
        apply_factor(p, inverse, !inverse, 1 / norm);
        apply_factor(p, inverse, inverse, 1);
        norm = rescale(p, &p->v, power);
    }
    return norm;
}

/* Of A's largest entry, under the scaling that equilibrates B. This uses up the diagonal. */
static double growth(const probing *p, const egp_job *job) {
    const double power = job->options.problem == EGP_AX_LBX ? -0.5 : 0.5;
    double *weights = p->diagonal, least = INFINITY;
    for (int i = 0; i < job->a.rows.size; i++) {
        weights[i] = pow(weights[i], power);
        least = fmin(least, weights[i]);
    }
    for (int i = 0; i < job->a.rows.size; i++) {
        weights[i] /= least;
    }
    const double plain = egp_largest(p->team, &job->a, job->options.triangle, nullptr);
    return plain > 0 ? egp_largest(p->team, &job->a, job->options.triangle, weights) / plain : 0;
}

static bool is_only_badly_scaled(const probing *p, const egp_job *job) {
    const double largest = equilibrated_extreme(p, false);
    return !is_singular(p->l, pow(largest * equilibrated_extreme(p, true), 2)) &&
           !is_singular(p->l, pow(growth(p, job), 2));
}

/* Some LAPACKs take a pivot that has overflowed to NaN for a positive one. */
static int first_bad_minor(const probing *p, double *pivots) {
    int order = egp_factor_in_place(p->l);
    MPI_Allreduce(MPI_IN_PLACE, &order, 1, MPI_INT, MPI_MAX, p->team->ranks);
    egp_share_diagonal(p->team, p->l, pivots);
    for (int i = 0; i < (order ? order : p->l->rows.size); i++) {
        order = isfinite(pivots[i]) ? order : i + 1;
    }
    return order;
}

static void factor_and_judge(const probing *p, egp_job *job) {
    egp_eig_result *result = &job->result;
    egp_share_diagonal(p->team, p->l, p->diagonal);
    const double largest = largest_eigenvalue(p);
    result->failed_order = first_bad_minor(p, p->diagonal + p->l->rows.size);
    if (result->failed_order) {
        egp_team_fail(p->team, EGP_NOT_POSITIVE_DEFINITE,
                      "B is not positive definite: Cholesky fails at the leading minor of order "
                      "%" PRId64 ". If it is semidefinite, solve in one process with "
                      "options.drop_tolerance or options.condense",
                      result->failed_order);
        return;
    }
    const double condition = largest / least_eigenvalue(p);
    result->condition = isnan(condition) ? INFINITY : fmax(condition, 1);
    if (is_singular(p->l, result->condition) && !job->options.accept_singular &&
        !is_only_badly_scaled(p, job)) {
        egp_team_fail(p->team, EGP_NOT_POSITIVE_DEFINITE,
                      "B is singular to working precision: its condition number is at least %.1e. "
                      "Solve in one process with options.drop_tolerance or options.condense. With "
                      "options.accept_singular it is taken as it is, and the results may have no "
                      "correct digit",
                      result->condition);
    }
}

void egp_factor_definite(egp_mpi_team *team, egp_job *job, const matrix *l) {
    const matrix thin = egp_layout_like(l, PROBES);
    const probing p = {team, l, egp_new_matrix(team, thin), egp_new_matrix(team, thin),
                       egp_team_memory(team, 2 * (int64_t)l->rows.size, sizeof(double))};
    if (egp_agree(team)) {
        factor_and_judge(&p, job);
    }
    free(p.v.local.data);
    free(p.spare.local.data);
    free(p.diagonal);
}
