/* The inputs of the sparse ops. */
#include "bench/bench.h"
#include "generate.h"
#include "sparse/csr.h"

#include <float.h>

/* Both sides give up here. A step of GMRES costs several of CG. */
enum { MOST_CG_ITERATIONS = 30000, MOST_GMRES_ITERATIONS = 3000 };

static int64_t triangle_row(const void *data, int64_t i, int32_t *columns, double *values) {
    const job *task = data;
    egp_csr a = task->matrix;
    int64_t length = 0;
    for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
        if (task->triangle == EGP_LOWER ? a.columns[at] > i : a.columns[at] < i) {
            continue;
        }
        if (columns) {
            columns[length] = a.columns[at];
            values[length] = csr_value(a, at);
        }
        length++;
    }
    return length;
}

/* Column j holds S A S for a diagonal S of its own, within a tenth of I. That keeps any matrix as
 * symmetric and as definite as it was. */
static egp_view varied_values(egp_csr a, int64_t systems) {
    recipe noise = random_matrix(EGP_F64, a.rows, systems, 3);
    noise.scale = 0.2;
    egp_view scales = generate(noise);
    egp_view values = new_matrix(a.type, a.entries, systems);
#pragma omp parallel for
    for (int64_t j = 0; j < systems; j++) {
        const double *s = (const double *)scales.data + j * scales.ld;
        for (int64_t i = 0; i < a.rows; i++) {
            for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
                set_element(values, at, j, (1 + s[i]) * (1 + s[a.columns[at]]) * csr_value(a, at));
            }
        }
    }
    free(scales.data);
    return values;
}

/* Each column of B becomes A·1, as in `eigenport solve`. For an ill-conditioned file, no x of the
 * type may meet the tolerance on a random b. */
static void sum_rows(egp_csr a, egp_view b) {
    egp_view ones = new_matrix(a.type, a.cols, b.cols);
    for (int64_t i = 0; i < ones.rows * ones.cols; i++) {
        set_element(ones, i, 0, 1);
    }
    multiply_csr(a, ones, b);
    free(ones.data);
}

/* A's values, with each diagonal entry larger by the sizes of the rest of its column. */
static egp_view dominant_values(egp_csr a) {
    egp_view values = converted_copy(csr_values(a), a.type);
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t at = a.starts[i]; at < a.starts[i + 1]; at++) {
            int64_t j = a.columns[at];
            int64_t diagonal = j == i ? -1 : find_entry(a, j, j);
            if (diagonal >= 0) {
                double old = creal(element(values, diagonal, 0));
                set_element(values, diagonal, 0, old + copysign(csr_value(a, at), old));
            }
        }
    }
    return values;
}

/* A sweep's cost depends on the pattern alone. So where the iteration diverges, and leaves no
 * iterate to check, it gets values for which it converges. */
static void settle_sweeps(bench_case *c) {
    job *task = &c->inputs;
    int64_t sweeps = reference_jacobi(task->matrix, task->b, c->k, &c->reference);
    if (sweeps == 0) {
        task->a = dominant_values(task->matrix);
        task->matrix.values = task->a.data;
        sweeps = reference_jacobi(task->matrix, task->b, c->k, &c->reference);
    }
    task->tolerance = DBL_MIN;
    task->max_iterations = larger(sweeps, 1);
}

void make_sparse_inputs(bench_case *c) {
    const bench_op *op = c->op;
    egp_csr a = c->matrix;
    int64_t cols = op->takes_k && op->routine != ROUTINE_JACOBI ? c->k : 1;
    job *task = &c->inputs;
    *task = (job){op->routine,
                  .b = generate(random_matrix(a.type, a.rows, cols, 1)),
                  .c = generate(random_matrix(a.type, a.rows, cols, 2)),
                  .matrix = a,
                  .mass = c->mass,
                  .triangle = op->triangle,
                  .unconsolidated = op->unconsolidated,
                  .tolerance = is_single(a.type) ? 1e-4 : 1e-8,
                  .max_iterations = MOST_CG_ITERATIONS};
    switch (op->routine) {
    case ROUTINE_SPTRSV:
        task->matrix = csr_from_rows(a.rows, a.cols, triangle_row, task);
        convert_csr(&task->matrix, a.type);
        break;
    case ROUTINE_JACOBI:
        settle_sweeps(c);
        break;
    case ROUTINE_ICCG_BATCH:
        task->members = c->k;
        task->a = varied_values(a, c->k);
        break;
    case ROUTINE_ILU_GMRES:
        task->max_iterations = MOST_GMRES_ITERATIONS;
        break;
    case ROUTINE_MODES:
        free(task->b.data);
        task->vectors = true;
        task->count = c->k;
        task->a = task->c;
        task->b = egp_none();
        task->c = generate(random_matrix(a.type, c->k, 1, 1));
        break;
    default:
        break;
    }
    if (solves_to_tolerance(op->routine) && c->edge == 0) {
        sum_rows(a, task->b);
    }
}
