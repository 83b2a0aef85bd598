/* cuSPARSE as a peer: each job composed from its calls and cuBLAS's, with scalars on the host. */
#include "element.h"
#include "peers/cusparse/calls.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

/* Work vectors. The first two belong to the factors, if there are any. */
enum { INVERSE_DIAGONAL = 0, RESIDUAL = 2, DIRECTION = 3, PRODUCT = 4, BASIS = DIRECTION };

/* Variants */
enum { WITH_FACTORS = 0, SPMV_ALGORITHMS = 2, MOST_VARIANTS = 5 };

static const char *variant(const job *task) {
    static const char *const names[][MOST_VARIANTS + 1] = {
        [ROUTINE_SPMV] = {"SpMV-1", "SpMV-2", "SpMM-1", "SpMM-2", "SpMM-3"},
        [ROUTINE_SPTRSV] = {"SpSV"},
        [ROUTINE_JACOBI] = {"Jacobi"},
        [ROUTINE_ICCG] = {"ICCG", "CG"},
        [ROUTINE_ICCG_BATCH] = {"ICCG", "CG"},
        [ROUTINE_ILU_GMRES] = {"GMRES"},
        [ROUTINE_MODES] = {nullptr}};
    bool needless = task->variant >= SPMV_ALGORITHMS && task->c.cols == 1;
    return needless ? nullptr : names[task->routine][task->variant];
}

static void *column(egp_view a, int64_t j) {
    return egp_block(a, 0, j, a.rows, 1).data;
}

/* ---- Iterations. Each returns how many it took. ---- */

static void form_residual(const void *b, void *x, void *r) {
    copy(b, r);
    spmv(-1, x, 1, r);
}

/* On y = D x, a sweep is y' = b − (A − D) D⁻¹ y, and the residual is y' − y. That needs the fewest
 * calls, and reads the least. */
static int64_t jacobi(const job *task) {
    void *y = work_vector(DIRECTION);
    void *next = work_vector(PRODUCT);
    clear(y);
    for (int64_t sweep = 0; sweep < task->max_iterations && !problem(); sweep++) {
        form_residual(task->b.data, y, next);
        axpy(-1, next, y);
        if (!isfinite(dot(y, y))) {
            give_up("the residual is not finite");
        }
        void *spent = y;
        y = next;
        next = spent;
    }
    scale_rows(work_vector(INVERSE_DIAGONAL), y, task->c.data);
    return task->max_iterations;
}

typedef struct course {
    const job *task;
    double start, b_norm;
    int64_t iterations;
} course;

static bool goes_on(course *c, double r_norm) {
    if (c->iterations <= 1) {
        c->start = omp_get_wtime(); /* the first iteration may have to load its kernels */
    }
    if (r_norm <= c->task->tolerance * c->b_norm) {
        return false;
    }
    double seconds = omp_get_wtime() - c->start;
    if (!isfinite(r_norm) || c->iterations >= c->task->max_iterations ||
        seconds > c->task->max_seconds) {
        give_up("residual %.1e after %" PRId64 " iterations, %.2g s", r_norm / c->b_norm,
                c->iterations, seconds);
    }
    return !problem();
}

/* The direction is kept as d = p / (r · z), which one axpy updates. */
static int64_t cg(const job *task, const void *b, void *x) {
    void *r = work_vector(RESIDUAL);
    void *d = work_vector(DIRECTION);
    void *q = work_vector(PRODUCT);
    course c = {.task = task};
    clear(x);
    clear(d);
    copy(b, r);
    double squares = dot(r, r);
    for (c.b_norm = sqrt(squares); goes_on(&c, sqrt(squares)); c.iterations++) {
        void *z = precondition(r);
        axpy(1 / (z == r ? squares : dot(r, z)), z, d);
        spmv(1, d, 0, q);
        double step = 1 / dot(d, q);
        axpy(step, d, x);
        axpy(-step, q, r);
        squares = dot(r, r);
    }
    return c.iterations;
}

static void rotate(double cosine, double sine, double *pair) {
    double first = cosine * pair[0] + sine * pair[1];
    pair[1] = cosine * pair[1] - sine * pair[0];
    pair[0] = first;
}

/* Starts from the residual in the basis's first vector, with one pass of Gram–Schmidt a step. */
static void gmres_cycle(course *c, double r_norm, void *x) {
    double h[GMRES_RESTART][GMRES_RESTART + 1]; /* by columns */
    double cosines[GMRES_RESTART];
    double sines[GMRES_RESTART];
    double g[GMRES_RESTART + 1] = {r_norm};
    double length = r_norm;
    int k = 0;
    for (; k < GMRES_RESTART && goes_on(c, fabs(g[k])); k++, c->iterations++) {
        void *v = work_vector(BASIS + k);
        void *w = work_vector(BASIS + k + 1);
        scale(1 / length, v);
        spmv(1, precondition(v), 0, w);
        orthogonalize(work_vector(BASIS), k + 1, w, h[k]);
        length = h[k][k + 1];
        for (int i = 0; i < k; i++) {
            rotate(cosines[i], sines[i], &h[k][i]);
        }
        double radius = hypot(h[k][k], length);
        cosines[k] = h[k][k] / radius;
        sines[k] = length / radius;
        h[k][k] = radius;
        rotate(cosines[k], sines[k], &g[k]);
    }
    for (int j = k - 1; j >= 0; j--) {
        g[j] /= h[j][j];
        for (int i = 0; i < j; i++) {
            g[i] -= h[j][i] * g[j];
        }
    }
    combine(work_vector(BASIS), k, g, work_vector(RESIDUAL));
    axpy(1, precondition(work_vector(RESIDUAL)), x);
}

static int64_t gmres(const job *task) {
    void *r = work_vector(BASIS);
    course c = {.task = task};
    clear(task->c.data);
    copy(task->b.data, r);
    double r_norm = c.b_norm = sqrt(dot(r, r));
    while (goes_on(&c, r_norm)) {
        gmres_cycle(&c, r_norm, task->c.data);
        form_residual(task->b.data, task->c.data, r);
        r_norm = sqrt(dot(r, r));
    }
    return c.iterations;
}

/* ---- Jobs ---- */

/* Fills D⁻¹ and (A − D) D⁻¹, and returns the latter. */
static egp_csr split_diagonal(egp_csr a, egp_view inverse, int32_t *indices, egp_view scaled) {
    egp_view values = {(void *)a.values, .type = a.type};
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
            if (a.columns[at] == i) {
                set_element(inverse, i, 0, 1 / creal(element(values, at, 0)));
            }
        }
    }
    int32_t *columns = indices + a.rows + 1;
    int32_t count = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
            int32_t j = a.columns[at];
            if (j != i) {
                set_element(scaled, count, 0,
                            creal(element(values, at, 0)) * creal(element(inverse, j, 0)));
                columns[count++] = j;
            }
        }
        indices[i + 1] = count;
    }
    return (egp_csr){a.rows, a.cols, count, indices, columns, scaled.data, a.type, EGP_HOST};
}

static void upload_sweep(egp_csr a) {
    egp_view inverse = {calloc((size_t)a.rows, sizeof(double)), .type = a.type};
    egp_view scaled = {calloc((size_t)a.entries, sizeof(double)), .type = a.type};
    int32_t *indices = calloc((size_t)(a.rows + 1 + a.entries), sizeof *indices);
    if (inverse.data && scaled.data && indices) {
        upload_matrix(split_diagonal(a, inverse, indices, scaled), 1 + PRODUCT);
        copy(inverse.data, work_vector(INVERSE_DIAGONAL));
        synchronize();
    } else {
        give_up("no host memory");
    }
    free(inverse.data);
    free(scaled.data);
    free(indices);
}

static const char *prepare(const job *task) {
    switch (task->routine) {
    case ROUTINE_SPMV:
        upload_matrix(task->matrix, 0);
        if (task->variant < SPMV_ALGORITHMS) {
            plan_spmv(task->variant, task->b.data, task->c.data);
        } else {
            plan_spmm(task->variant - SPMV_ALGORITHMS, task->b, task->c);
        }
        break;
    case ROUTINE_SPTRSV:
        upload_matrix(task->matrix, 0);
        plan_spsv(task->triangle, task->b.data, task->c.data);
        break;
    case ROUTINE_JACOBI:
        upload_sweep(task->matrix);
        plan_spmv(0, work_vector(DIRECTION), work_vector(PRODUCT));
        break;
    default:
        upload_matrix(task->matrix,
                      1 + (task->routine == ROUTINE_ILU_GMRES ? BASIS + GMRES_RESTART : PRODUCT));
        plan_spmv(0, work_vector(DIRECTION), work_vector(PRODUCT));
        if (task->variant == WITH_FACTORS) {
            plan_factors(task->routine != ROUTINE_ILU_GMRES);
        }
    }
    return problem();
}

static const char *run(const job *task, int64_t *iterations) {
    *iterations = 0;
    switch (task->routine) {
    case ROUTINE_SPMV:
        if (task->variant >= SPMV_ALGORITHMS) {
            spmm();
            break;
        }
        for (int64_t j = 0; j < task->c.cols; j++) {
            spmv(1, column(task->b, j), 0, column(task->c, j));
        }
        break;
    case ROUTINE_SPTRSV:
        spsv(task->b.data, task->c.data);
        break;
    case ROUTINE_JACOBI:
        *iterations = jacobi(task);
        break;
    case ROUTINE_ILU_GMRES:
        *iterations = gmres(task);
        break;
    default:
        for (int64_t j = 0; j < task->c.cols; j++) {
            if (task->routine == ROUTINE_ICCG_BATCH) {
                set_values(column(task->a, j));
            }
            *iterations += cg(task, column(task->b, j), column(task->c, j));
        }
    }
    return problem();
}

const peer eigenport_peer = {.name = library_names,
                             .memory = EGP_DEVICE,
                             .loops = true,
                             .open = open_libraries,
                             .close = close_libraries,
                             .variant = variant,
                             .prepare = prepare,
                             .run = run,
                             .synchronize = synchronize,
                             .release = release};
