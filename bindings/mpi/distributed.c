/* B = L Lᴴ, C = L⁻¹ A L⁻ᴴ, C = Z Λ Zᴴ, X = L⁻ᴴ Z, on ScaLAPACK and ELPA. */
#include "pencil.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>

/* ELPA allocates about so many matrices for itself. */
enum { ELPA_MATRICES = 3 };

typedef struct workspace {
    matrix c, l, z; /* in one layout; each may lie in the caller's a, b or x */
    void *spare_l;  /* the caller's b, if L may move there once B has passed */
    egp_view values;
    egp_work work;
} workspace;

static bool overlap(egp_view a, egp_view b) {
    const uintptr_t p = (uintptr_t)a.data, q = (uintptr_t)b.data;
    return p < q + b.ld * b.cols * egp_type_size(b.type) &&
           q < p + a.ld * a.cols * egp_type_size(a.type);
}

/* Each rank decides for itself. ELPA allows no padding. */
static void *lent(egp_mpi_team *team, const matrix *a, const matrix *layout, bool allowed) {
    const bool fits = egp_same_layout(team, a, layout) && a->local.ld == layout->local.ld;
    return fits && allowed ? a->local.data : nullptr;
}

static void require_room(egp_mpi_team *team, const egp_job *job, const matrix *layout,
                         const egp_work *work, double bytes) {
    const egp_view a = layout->local;
    if (a.rows * a.cols > INT_MAX || work->element_count > INT_MAX || work->real_count > INT_MAX) {
        egp_team_fail(team, EGP_NO_MEMORY,
                      "rank %d would hold more than ScaLAPACK's integers count; use more ranks",
                      team->rank);
    }
    if (team->memory_limit && egp_device(team->ctx)->memory == EGP_HOST &&
        bytes > (double)team->memory_limit) {
        egp_team_fail(team, EGP_NO_MEMORY,
                      "out of memory: rank %d needs %.0f bytes of workspace, and its limit is %zu",
                      team->rank, bytes, team->memory_limit);
    }
    egp_require_memory(team, bytes + egp_local_bytes(&job->a) + egp_local_bytes(&job->b) +
                                 egp_local_bytes(&job->x));
}

static workspace new_workspace(egp_mpi_team *team, const egp_job *job) {
    const egp_view a = job->a.local, b = job->b.local, x = job->x.local;
    const int n = job->a.rows.size;
    const bool elpa = job->engine == EGP_MPI_ELPA, vectors = is_present(&job->x);
    const bool overwrite = job->options.overwrite && !overlap(a, b);
    const matrix layout = egp_suits_engines(team, &job->a)
                              ? egp_layout_like(&job->a, n)
                              : egp_new_layout(team, a.type, n, n, team->size);
    const matrix none = {};
    workspace s = {.c = layout,
                   .l = is_present(&job->b) ? layout : none,
                   .z = vectors ? layout : none,
                   .work = egp_work_for(&layout, vectors && !elpa)};
    s.c.local.data = lent(team, &job->a, &layout, overwrite && !overlap(a, x));
    s.spare_l = lent(team, &job->b, &layout, overwrite && !overlap(b, x));
    s.z.local.data = lent(team, &job->x, &layout, job->result.count == n);

    const int64_t size = egp_type_size(a.type), real_size = egp_type_size(job->w.type);
    const double each = egp_local_bytes(&layout), of_elpa = elpa ? ELPA_MATRICES * each : 0;
    const int count = !s.c.local.data + is_present(&s.l) + (vectors && !s.z.local.data);
    require_room(team, job, &layout, &s.work,
                 count * each + of_elpa +
                     (double)(s.work.element_count * size + s.work.real_count * real_size));
    s.c = egp_new_matrix(team, s.c);
    s.l = egp_new_matrix(team, s.l);
    s.z = egp_new_matrix(team, s.z);
    s.values = egp_host_matrix(job->w.type, n, 1, egp_team_memory(team, n, real_size), n);
    s.work.elements = egp_team_memory(team, s.work.element_count, size);
    s.work.reals = egp_team_memory(team, s.work.real_count, real_size);
    s.work.integers = egp_team_memory(team, s.work.integer_count, sizeof(int));
    /* ELPA stops the program when an allocation fails, so try first. */
    free(egp_team_memory(team, (int64_t)of_elpa, 1));
    return s;
}

static void free_workspace(const egp_job *job, const workspace *s) {
    free(s->c.local.data == job->a.local.data ? nullptr : s->c.local.data);
    free(s->l.local.data == job->b.local.data ? nullptr : s->l.local.data);
    free(s->z.local.data == job->x.local.data ? nullptr : s->z.local.data);
    free(s->values.data);
    free(s->work.elements);
    free(s->work.reals);
    free(s->work.integers);
}

/* The even exponent to take out of a finite matrix, so that products of a few such are in range.
 * Going no further leaves the most room for a wide range of entries. */
static int excess_exponent(egp_mpi_team *team, const char *name, const matrix *a,
                           egp_triangle triangle) {
    const double largest = egp_largest(team, a, triangle, nullptr);
    if (isinf(largest)) {
        egp_fail_not_finite(team, name, a, triangle);
        return 0;
    }
    const int slack = (is_single(a->local.type) ? FLT_MAX_EXP : DBL_MAX_EXP) / 8 - 1;
    const int exponent = largest > 0 ? ilogb(largest) + 1 : 0;
    return (exponent > slack ? exponent - slack : exponent < -slack ? exponent + slack : 0) / 2 * 2;
}

/* Leaves the lower triangle of 2^-exponent times the input. */
static void load(egp_mpi_team *team, const matrix *input, egp_triangle triangle, int exponent,
                 const matrix *to) {
    egp_copy_columns(team, input, 0, to->cols.size, to);
    egp_keep_triangle(to, triangle, -exponent);
    if (triangle == EGP_UPPER) {
        egp_mirror_triangle(to, triangle);
    }
}

static void move_factor_into_b(egp_mpi_team *team, workspace *s) {
    matrix home = s->l;
    home.local.data = s->spare_l ? s->spare_l : home.local.data;
    egp_copy_columns(team, &s->l, 0, home.cols.size, &home);
    free(s->spare_l ? s->l.local.data : nullptr);
    s->l = home;
}

/* The engines' tolerances are absolute, so they get a matrix whose largest entry is near 1.
 * Returns the exponent that was taken out. */
static int normalize(egp_mpi_team *team, const matrix *c) {
    const double largest = egp_largest(team, c, EGP_LOWER, nullptr);
    if (isinf(largest)) {
        egp_team_fail(team, EGP_OVERFLOW,
                      "the reduction to standard form overflows: B is too close to singular");
    }
    const int exponent = largest > 0 && isfinite(largest) ? ilogb(largest) : 0;
    egp_keep_triangle(c, EGP_LOWER, -exponent);
    return exponent;
}

static void solve_standard(egp_mpi_team *team, egp_job *job, const workspace *s) {
    egp_eig_result *result = &job->result;
    result->reduction = job->engine == EGP_MPI_ELPA ? EGP_TWO_STAGE : EGP_ONE_STAGE;
#if EGP_HAS_ELPA
    if (job->engine == EGP_MPI_ELPA) {
        egp_elpa_eig(team, &s->c, s->values.data, &s->z, (int)(result->first + result->count));
        return;
    }
#endif
    const int info = egp_scalapack_eig(&s->c, s->values.data, &s->z, &s->work);
    if (info) {
        egp_team_fail(team, EGP_NO_CONVERGENCE, "ScaLAPACK's eigensolver failed with info %d",
                      info);
    }
}

/* Rank 0 is on every grid that the engines work on. */
static void store_values(egp_mpi_team *team, const egp_job *job, egp_view values, int exponent) {
    MPI_Bcast(values.data, (int)values.rows, is_single(values.type) ? MPI_FLOAT : MPI_DOUBLE, 0,
              team->ranks);
    for (int64_t i = 0; i < job->result.count; i++) {
        const int64_t index = job->result.first + i;
        const double scaled = number(values, index, 0);
        set_number(job->w, i, 0, ldexp(scaled, exponent));
        if (!isfinite(scaled)) {
            egp_team_fail(team, EGP_NO_CONVERGENCE, "%s did not find eigenvalue %" PRId64,
                          egp_mpi_engine_name(job->engine), index);
        } else if (!isfinite(number(job->w, i, 0))) {
            egp_team_fail(team, EGP_OVERFLOW, "eigenvalue %" PRId64 " is beyond the type's range",
                          index);
        }
    }
}

static void solve(egp_mpi_team *team, egp_job *job, workspace *s) {
    const egp_problem problem = job->options.problem;
    const egp_triangle triangle = job->options.triangle;
    const bool generalized = is_present(&job->b);
    const int of_b = generalized ? excess_exponent(team, "B", &job->b, triangle) : 0;
    const int of_a = excess_exponent(team, "A", &job->a, triangle);
    if (generalized && egp_agree(team)) {
        load(team, &job->b, triangle, of_b, &s->l);
        egp_factor_definite(team, job, &s->l);
    }
    if (!egp_agree(team)) {
        return;
    }
    load(team, &job->a, triangle, of_a, &s->c);
    if (generalized) {
        move_factor_into_b(team, s);
        egp_reduce_to_standard(problem, &s->c, &s->l, &s->work);
    }
    const int of_c = normalize(team, &s->c);
    if (egp_agree(team)) {
        solve_standard(team, job, s);
    }
    if (egp_agree(team)) {
        store_values(team, job, s->values, of_a + of_c + (problem == EGP_AX_LBX ? -of_b : of_b));
    }
    if (!egp_agree(team) || !is_present(&job->x)) {
        return;
    }
    const int first = (int)job->result.first, count = (int)job->result.count;
    if (generalized) {
        /* X = L Z for B A x = λ x, and otherwise L⁻ᴴ Z. */
        const bool inverse = problem != EGP_BAX_LX;
        egp_apply_triangle(&s->l, inverse, inverse, ldexp(1, (inverse ? -of_b : of_b) / 2),
                           (egp_corner){&s->z, 0, first}, count);
    }
    egp_copy_columns(team, &s->z, first, count, &job->x);
}

void egp_solve_distributed(egp_mpi_team *team, egp_job *job) {
    workspace s = new_workspace(team, job);
    if (egp_agree(team)) {
        const bool before = egp_set_repeatable(&s.c, true);
        solve(team, job, &s);
        egp_set_repeatable(&s.c, before);
    }
    free_workspace(job, &s);
}
