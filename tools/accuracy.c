#include "accuracy.h"

#include "element.h"

#include <float.h>
#include <stdlib.h>

enum {
    PANEL_WIDTH = 512, /* columns that pass through the host at a time */
    POWER_STEPS = 30
};

/* The problem in double precision, scaled by powers of two so that A and B are near 1. */
typedef struct meter {
    egp_context *ctx;
    egp_status status; /* the first failure, after which no call is made */
    egp_problem problem;
    egp_view a, b, x;
    egp_view y;       /* B X, or A X for EGP_BAX_LX */
    egp_view panel;   /* in the backend's memory, as are those above */
    egp_view host[2]; /* two panels */
    egp_view given_w, given_x;
    double norm_a, norm_b, scale_x;
    int exponent_w;
} meter;

#define TRY(m, call) ((m)->status = (m)->status ? (m)->status : (call))

static egp_view columns(egp_view a, int64_t first, int64_t count) {
    return egp_block(a, 0, first, a.rows, count);
}

static double quotient(double numerator, double denominator) {
    return numerator == 0 ? 0 : numerator / denominator;
}

static double column_norm(egp_view a, int64_t j) {
    double largest = DBL_MIN;
    for (int64_t i = 0; i < a.rows; i++) {
        largest = worse(largest, largest_part(element(a, i, j)));
    }
    double inverse = 1 / largest;
    double sum = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        sum += squared_magnitude(inverse * element(a, i, j));
    }
    return largest * sqrt(sum);
}

/* An even e for which the triangle's largest element is near 2^e, and 2^-e is finite. */
static int exponent_of(egp_view a, egp_triangle triangle) {
    double largest = 0;
#pragma omp parallel for schedule(static, 1)                                                       \
    reduction(max : largest) if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j++) {
        int64_t end = triangle == EGP_LOWER ? a.rows : j + 1;
        for (int64_t i = triangle == EGP_LOWER ? j : 0; i < end; i++) {
            largest = worse(largest, largest_part(hermitian_element(a, triangle, i, j)));
        }
    }
    return largest == 0 ? 0 : ilogb(fmin(fmax(largest, DBL_MIN), DBL_MAX)) / 2 * 2;
}

/* to = scale × from, where from is Hermitian if a triangle is named. */
static void upload(meter *m, egp_view from, const egp_triangle *triangle, double scale,
                   egp_view to) {
    for (int64_t first = 0; first < to.cols && !m->status; first += PANEL_WIDTH) {
        egp_view panel = columns(m->host[0], 0, smaller(PANEL_WIDTH, to.cols - first));
#pragma omp parallel for if (panel.rows * panel.cols > PARALLEL_FROM)
        for (int64_t top = 0; top < panel.rows; top += ROW_TILE) {
            for (int64_t j = 0; j < panel.cols; j++) {
                for (int64_t i = top; i < smaller(top + ROW_TILE, panel.rows); i++) {
                    double complex value = triangle
                                               ? hermitian_element(from, *triangle, i, first + j)
                                               : element(from, i, first + j);
                    set_element(panel, i, j, scale * value);
                }
            }
        }
        TRY(m, egp_transfer(m->ctx, panel, columns(to, first, panel.cols)));
    }
}

static egp_view download(meter *m, egp_view from, int slot) {
    egp_view to = egp_block(m->host[slot], 0, 0, from.rows, from.cols);
    TRY(m, egp_transfer(m->ctx, from, to));
    return to;
}

/* The 2-norm of a Hermitian matrix, from below, by power iteration. */
static double estimate_norm(meter *m, egp_view a) {
    egp_view v = columns(m->host[0], 0, 1);
    egp_view in = columns(m->panel, 0, 1);
    egp_view out = columns(m->panel, 1, 1);
    for (int64_t i = 0; i < v.rows; i++) {
        set_element(v, i, 0, sin(1 + (double)i * (double)i)); /* like no structured vector */
    }
    double norm = column_norm(v, 0);
    for (int step = 0; step < POWER_STEPS && norm > 0; step++) {
        TRY(m, egp_transfer(m->ctx, v, in));
        TRY(m, egp_gemv(m->ctx, EGP_PLAIN, 1 / norm, a, in, 0, out));
        norm = column_norm(download(m, out, 0), 0);
    }
    return norm;
}

static void load(meter *m, pencil input) {
    int exponent_a = exponent_of(input.a, input.triangle);
    int exponent_b = 0;
    upload(m, input.a, &input.triangle, ldexp(1, -exponent_a), m->a);
    m->norm_a = estimate_norm(m, m->a);
    m->norm_b = 1;
    if (input.b.batch) {
        exponent_b = exponent_of(input.b, input.triangle);
        upload(m, input.b, &input.triangle, ldexp(1, -exponent_b), m->b);
        m->norm_b = estimate_norm(m, m->b);
    }
    m->exponent_w = (m->problem == EGP_AX_LBX ? exponent_b : -exponent_b) - exponent_a;
    m->scale_x = ldexp(1, (m->problem == EGP_BAX_LX ? -exponent_b : exponent_b) / 2);
    upload(m, m->given_x, nullptr, m->scale_x, m->x);
}

/* The worst residual of left = λ right, whose columns belong to the pairs from `first` on. */
static double panel_residual(const meter *m, egp_view left, egp_view right, int64_t first) {
    double worst = 0;
#pragma omp parallel for reduction(max : worst) if (left.rows * left.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < left.cols; j++) {
        double value = ldexp(creal(element(m->given_w, first + j, 0)), m->exponent_w);
        for (int64_t i = 0; i < left.rows; i++) {
            set_element(left, i, j, element(left, i, j) - value * element(right, i, j));
        }
        double size = m->problem == EGP_AX_LBX ? m->norm_a + fabs(value) * m->norm_b
                                               : m->norm_a * m->norm_b + fabs(value);
        double norm_x = m->scale_x * column_norm(m->given_x, first + j);
        worst = worse(worst, quotient(quotient(column_norm(left, j), size), norm_x));
    }
    return worst;
}

static double residual(meter *m) {
    bool pencil_form = m->problem == EGP_AX_LBX;
    egp_view inner = m->problem == EGP_BAX_LX ? m->a : m->b;
    egp_view outer = m->problem == EGP_BAX_LX ? m->b : m->a;
    if (m->b.batch) {
        TRY(m, egp_gemm(m->ctx, EGP_PLAIN, EGP_PLAIN, 1, inner, m->x, 0, m->y));
    }
    egp_view y = m->b.batch ? m->y : m->x;
    double worst = 0;
    for (int64_t first = 0; first < y.cols && !m->status; first += PANEL_WIDTH) {
        int64_t count = smaller(PANEL_WIDTH, y.cols - first);
        egp_view product = columns(m->panel, 0, count);
        TRY(m, egp_gemm(m->ctx, EGP_PLAIN, EGP_PLAIN, 1, outer,
                        columns(pencil_form ? m->x : y, first, count), 0, product));
        egp_view left = download(m, product, 0);
        egp_view right = download(m, columns(pencil_form ? y : m->x, first, count), 1);
        worst = worse(worst, panel_residual(m, left, right, first));
    }
    return worst;
}

/* Follows residual, whose B X it uses. */
static double orthogonality(meter *m) {
    egp_view y = m->b.batch ? m->y : m->x;
    if (m->problem == EGP_BAX_LX) {
        /* Xᴴ B⁻¹ X = (L⁻¹ X)ᴴ (L⁻¹ X) */
        TRY(m, egp_cholesky(m->ctx, m->b, nullptr));
        TRY(m, egp_trsm(m->ctx, EGP_LEFT, EGP_PLAIN, m->b, m->x));
        y = m->x;
    }
    double worst = 0;
    for (int64_t first = 0; first < y.cols && !m->status; first += PANEL_WIDTH) {
        /* The product is Hermitian, so each panel stops at the diagonal. */
        int64_t count = smaller(PANEL_WIDTH, y.cols - first);
        egp_view product = egp_block(m->panel, 0, 0, first + count, count);
        /* One long sum over a constant vector would itself be off by up to n ε / 4. */
        int64_t run = 4 * (int64_t)sqrt((double)y.rows);
        for (int64_t top = 0; top < y.rows; top += run) {
            int64_t rows = smaller(run, y.rows - top);
            TRY(m, egp_gemm(m->ctx, EGP_ADJOINT, EGP_PLAIN, 1,
                            egp_block(m->x, top, 0, rows, first + count),
                            egp_block(y, top, first, rows, count), top > 0, product));
        }
        egp_view gram = download(m, product, 0);
#pragma omp parallel for reduction(max : worst) if (gram.rows * count > PARALLEL_FROM)
        for (int64_t j = 0; j < count; j++) {
            for (int64_t i = 0; i < gram.rows; i++) {
                worst = worse(worst, squared_magnitude(element(gram, i, j) - (i == first + j)));
            }
        }
    }
    return sqrt(worst);
}

egp_status measure_accuracy(egp_context *ctx, pencil input, egp_view w, egp_view x,
                            accuracy *result) {
    int64_t n = input.a.rows;
    *result = (accuracy){0, 0};
    if (n == 0 || x.cols == 0) {
        return EGP_OK;
    }
    meter m = {.ctx = ctx,
               .problem = input.b.batch ? input.problem : EGP_AX_LBX,
               .given_w = w,
               .given_x = x};
    egp_type type = double_type(input.a.type);
    int64_t width = smaller(PANEL_WIDTH, n + 1); /* power iteration needs two columns */
    for (int slot = 0; slot < 2; slot++) {
        m.host[slot] = egp_host_matrix(type, n, width, nullptr, n);
        m.host[slot].data = calloc((size_t)(n * width), (size_t)egp_type_size(type));
        TRY(&m, m.host[slot].data ? EGP_OK : EGP_NO_MEMORY);
    }
    TRY(&m, egp_allocate(ctx, type, n, n, &m.a));
    TRY(&m, egp_allocate(ctx, type, n, x.cols, &m.x));
    TRY(&m, egp_allocate(ctx, type, n, width, &m.panel));
    if (input.b.batch) {
        TRY(&m, egp_allocate(ctx, type, n, n, &m.b));
        TRY(&m, egp_allocate(ctx, type, n, x.cols, &m.y));
    }
    if (!m.status) {
        load(&m, input);
        result->residual = residual(&m);
        result->orthogonality = orthogonality(&m);
    }
    if (m.status) {
        *result = (accuracy){INFINITY, INFINITY};
    }
    const egp_view held[] = {m.a, m.b, m.x, m.y, m.panel};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) {
        egp_free(ctx, held[i]);
    }
    free(m.host[0].data);
    free(m.host[1].data);
    return m.status;
}

double value_error(egp_view w, egp_view reference, int64_t first) {
    double size = 0;
    for (int64_t i = 0; i < reference.rows; i++) {
        size = worse(size, largest_part(element(reference, i, 0)));
    }
    double difference = 0;
    for (int64_t i = 0; i < w.rows; i++) {
        difference =
            worse(difference, largest_part(element(w, i, 0) - element(reference, first + i, 0)));
    }
    return isfinite(size) ? quotient(difference, size) : INFINITY;
}

double accuracy_bound(egp_type type, int64_t n) {
    return 10 * sqrt((double)n) * egp_epsilon(type);
}

bool meets_accuracy_rule(double error, egp_type type, int64_t n, double lapack_error) {
    /* Where LAPACK broke down it excuses nothing. */
    return error <= fmax(accuracy_bound(type, n), isfinite(lapack_error) ? 10 * lapack_error : 0);
}
