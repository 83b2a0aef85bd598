/* One cycle of GMRES, preconditioned on the right (Saad and Schultz, 1986). The backend builds the
 * basis V and the Hessenberg matrix H, and the host solves min ‖ ‖r‖ e₀ − H y ‖ by rotations. */
#include "iteration.h"

#include <math.h>

/* Gram-Schmidt runs twice from when the basis is this far from orthogonal. */
constexpr double tolerable_loss = 1e-3;

typedef struct cycle {
    egp_view v, z, correction;
    /* With w = A M⁻¹ v(j), column j of h has Vᵀ w and then w · w, and squares(j) is H(j + 1, j)².
     */
    egp_view h, squares;

    /* On the host: the first `columns` of H as a triangle, its rotations, and the rotated ‖r‖ e₀.
     */
    int32_t columns;
    double *triangle, *cosines, *sines, *g;
} cycle;

/* v(j + 1), by classical Gram-Schmidt. */
static void extend_basis(const egp_round *round, const cycle *c, int32_t j) {
    egp_context *ctx = round->ctx;
    const egp_view basis = egp_columns(c->v, 0, j + 1), w = egp_columns(c->v, j + 1, 1);
    const egp_view h = egp_block(c->h, 0, j, j + 1, 1), squares = egp_rows(c->squares, j, 1);
    egp_apply_inverse(ctx, round->m, egp_columns(c->v, j, 1), c->z);
    egp_spmv(ctx, 1, round->a, c->z, 0, w);
    /* h = Vᵀ w, w −= V h */
    egp_gemv(ctx, EGP_ADJOINT, 1, egp_columns(c->v, 0, j + 2), w, 0,
             egp_block(c->h, 0, j, j + 2, 1));
    egp_gemv(ctx, EGP_PLAIN, -1, basis, h, 1, w);
    if (round->reorthogonalizes) {
        const egp_view correction = egp_rows(c->correction, 0, j + 1);
        egp_gemv(ctx, EGP_ADJOINT, 1, basis, w, 0, correction);
        egp_gemv(ctx, EGP_PLAIN, -1, basis, correction, 1, w);
        egp_axpby(ctx, 1, correction, 1, h);
    }
    /* w /= ‖w‖ */
    egp_dots(ctx, w, w, squares);
    const egp_ratio over_norm = {.scale = 1, .denominator = squares, .root = true};
    egp_combine(ctx, over_norm, w, egp_times(0), w);
}

static double *triangle_column(const cycle *c, int64_t j) {
    return c->triangle + j * (j + 1) / 2;
}

/* Reads the next column of H, and returns whether V is still orthonormal, as Pythagoras shows. */
static bool read_column(const cycle *c, const void *h, double squares) {
    double *column = triangle_column(c, c->columns), projected = 0;
    for (int32_t i = 0; i <= c->columns; i++) {
        column[i] = egp_number(h, c->h.type, i);
        projected += column[i] * column[i];
    }
    const double defect = egp_number(h, c->h.type, c->columns + 1) - projected - squares;
    return fabs(defect) <= tolerable_loss * sqrt(projected) * sqrt(squares);
}

/* Takes that column in, unless it would make the triangle singular. */
static bool rotate(cycle *c, double squares) {
    const int32_t j = c->columns;
    double *column = triangle_column(c, j);
    for (int32_t i = 0; i < j; i++) {
        const double upper = column[i], lower = column[i + 1];
        column[i] = c->cosines[i] * upper + c->sines[i] * lower;
        column[i + 1] = c->cosines[i] * lower - c->sines[i] * upper;
    }
    const double pivot = hypot(column[j], sqrt(squares));
    if (pivot == 0 || !isfinite(pivot)) {
        return false;
    }
    c->cosines[j] = column[j] / pivot;
    c->sines[j] = sqrt(squares) / pivot;
    column[j] = pivot;
    c->g[j + 1] = -c->sines[j] * c->g[j];
    c->g[j] *= c->cosines[j];
    c->columns++;
    return true;
}

/* Columns past the one that ends the cycle are left unused. */
static void judge_burst(egp_round *round, cycle *c) {
    egp_context *ctx = round->ctx;
    const egp_mark mark = egp_mark_scratch(ctx);
    const int32_t first = c->columns, count = round->burst.count;
    const char *h = egp_queue_download(ctx, egp_columns(c->h, first, count));
    const double *squares = egp_download(ctx, egp_rows(c->squares, first, count));
    for (int32_t k = 0; squares && k < count && round->progress->outcome == EGP_RUNNING; k++) {
        if (!read_column(c, h + egp_bytes(c->h.type, c->h.rows, k), squares[k])) {
            round->reorthogonalizes = true;
        }
        if (!rotate(c, squares[k])) {
            round->budget = c->columns;
            break;
        }
        egp_record(round, c->columns, c->g[c->columns] * c->g[c->columns]);
    }
    egp_release(ctx, mark);
}

/* d = M⁻¹ V y */
static void finish(const egp_round *round, const cycle *c) {
    egp_context *ctx = round->ctx;
    const egp_view host_y = egp_host_scratch(ctx, c->h.type, c->columns, 1);
    const egp_view y = egp_rows(c->correction, 0, c->columns);
    for (int32_t j = c->columns - 1; egp_running(ctx) && j >= 0; j--) {
        const double *column = triangle_column(c, j), unknown = c->g[j] / column[j];
        egp_set_number(host_y, j, 0, unknown);
        for (int32_t i = 0; i < j; i++) {
            c->g[i] -= column[i] * unknown;
        }
    }
    /* With an exact M there is one column, and z is still M⁻¹ v(0). */
    if (egp_running(ctx) && c->columns == 1 && egp_burst_end(round) == 2) {
        egp_combine(ctx, egp_times(c->g[0] / c->triangle[0]), c->z, egp_times(0), round->d);
        return;
    }
    egp_queue_transfer(ctx, host_y, y);
    egp_gemv(ctx, EGP_PLAIN, 1, egp_columns(c->v, 0, c->columns), y, 0, c->z);
    egp_apply_inverse(ctx, round->m, c->z, round->d);
}

void egp_gmres(egp_round *round) {
    egp_context *ctx = round->ctx;
    const egp_view r = round->r;
    const int64_t most = egp_min(egp_min(round->m->options.restart, r.rows), round->budget);
    cycle c = {};
    c.v = egp_aligned_scratch(ctx, r.type, r.rows, most + 1);
    c.z = egp_take_vector(round);
    c.correction = egp_scratch(ctx, r.type, most, 1);
    c.h = egp_scratch(ctx, r.type, most + 1, most);
    c.squares = egp_scratch(ctx, EGP_F64, most, 1);
    c.triangle = egp_host_scratch(ctx, EGP_F64, most * (most + 1) / 2, 1).data;
    c.cosines = egp_host_scratch(ctx, EGP_F64, most, 1).data;
    c.sines = egp_host_scratch(ctx, EGP_F64, most, 1).data;
    c.g = egp_host_scratch(ctx, EGP_F64, most + 1, 1).data;
    if (!egp_running(ctx)) {
        return;
    }
    round->budget = (int32_t)most;
    c.g[0] = sqrt(round->progress->squares);
    egp_combine(ctx, egp_times(1 / c.g[0]), r, egp_times(0), egp_columns(c.v, 0, 1));
    while (egp_next_composed_burst(round)) {
        for (int32_t k = round->burst.first; k < egp_burst_end(round); k++) {
            extend_basis(round, &c, k - 1);
        }
        judge_burst(round, &c);
    }
    finish(round, &c);
}
