/* For eig --check with a singular B: the definite pencil that has the same finite eigenvalues.
 * It is formed on the host, in double precision. */
#include "eig/eig.h"

#include <stdlib.h>

typedef struct projector {
    egp_context *host;
    egp_view held[24];
    int count;
} projector;

static egp_view keep(projector *p, egp_view a) {
    return p->held[p->count++] = a;
}

static egp_view product(projector *p, egp_trans trans, egp_view a, egp_view b) {
    egp_view c = keep(p, new_matrix(a.type, trans == EGP_PLAIN ? a.rows : a.cols, b.cols));
    require(p->host, egp_gemm(p->host, trans, EGP_PLAIN, 1, a, b, 0, c));
    return c;
}

/* Uᴴ A U */
static egp_view restricted(projector *p, egp_view a, egp_view u) {
    return product(p, EGP_ADJOINT, u, product(p, EGP_PLAIN, a, u));
}

/* In double precision, however A's were computed. */
static egp_view eigenvectors(projector *p, egp_context *ctx, egp_reduction reduction, egp_view a,
                             egp_view *w) {
    egp_view q = new_matrix(a.type, a.rows, a.cols);
    *w = keep(p, new_matrix(egp_real_type(a.type), a.rows, 1));
    require(ctx, egp_eig(ctx, a, egp_none(), *w, q, &(egp_eig_options){.reduction = reduction},
                         nullptr));
    return keep(p, converted(q, double_type(a.type)));
}

/* An orthogonal matrix that mixes all columns. Without it the projected B is diagonal, and LAPACK
 * would be spared the rounding errors that B's condition costs any solver of the given pencil. */
static egp_view cosine_transform(projector *p, egp_type type, int64_t n) {
    egp_view c = keep(p, new_matrix(type, n, n));
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < n; i++) {
            double angle = M_PI * (double)((2 * i + 1) * (2 * j + 1) % (8 * n)) / (double)(4 * n);
            set_element(c, i, j, sqrt(2 / (double)n) * cos(angle));
        }
    }
    return c;
}

/* U −= N (Nᴴ A N)⁻¹ Nᴴ A U, where N spans B's null space. */
static void add_massless_part(projector *p, egp_view a, egp_view null, egp_view u) {
    egp_view w;
    egp_view y = eigenvectors(p, p->host, EGP_AUTOMATIC, restricted(p, a, null), &w);
    egp_view modes = product(p, EGP_PLAIN, null, y);
    egp_view weights = product(p, EGP_ADJOINT, product(p, EGP_PLAIN, a, modes), u);
    for (int64_t j = 0; j < weights.cols; j++) {
        for (int64_t i = 0; i < weights.rows; i++) {
            set_element(weights, i, j, element(weights, i, j) / creal(element(w, i, 0)));
        }
    }
    require(p->host, egp_gemm(p->host, EGP_PLAIN, EGP_PLAIN, -1, modes, weights, 1, u));
}

projection project(egp_context *ctx, pencil input, const egp_eig_options *options, int64_t rank,
                   egp_view x) {
    projector p = {};
    egp_create(&p.host, &(egp_context_options){.backend = "cpu"});
    egp_type type = input.a.type;
    int64_t n = input.a.rows;
    egp_view a = keep(&p, converted_copy(input.a, double_type(type)));
    egp_view b = keep(&p, converted_copy(input.b, double_type(type)));
    require(p.host, egp_mirror(p.host, input.triangle, 1, a, a));
    require(p.host, egp_mirror(p.host, input.triangle, 1, b, b));

    /* Rounding decides how close eigenvalues fall about the cut, so that is the solver's own. */
    egp_view w;
    egp_view q = eigenvectors(&p, ctx, options->reduction, options->condense ? b : input.b, &w);
    egp_view u = product(&p, EGP_PLAIN, egp_block(q, 0, n - rank, n, rank),
                         cosine_transform(&p, a.type, rank));
    projection made = {.pencil.problem = input.problem};
    if (!options->condense) {
        made.blur =
            egp_epsilon(type) * creal(element(w, n - 1, 0)) / creal(element(w, n - rank, 0));
    }
    made.pencil.b = converted_copy(restricted(&p, b, u), type);
    if (x.batch) {
        egp_view wide = keep(&p, converted_copy(x, a.type));
        made.x = converted_copy(product(&p, EGP_ADJOINT, u, wide), type);
    }
    if (options->condense && rank < n) {
        add_massless_part(&p, a, egp_block(q, 0, 0, n, n - rank), u);
    }
    made.pencil.a = converted_copy(restricted(&p, a, u), type);

    for (int i = 0; i < p.count; i++) {
        free(p.held[i].data);
    }
    egp_destroy(p.host);
    return made;
}
