/* The problems that need no mesh: weights by position, under a diagonal that dominates them. */
#include "sparse/problems.h"

#include "cli.h"
#include "generate.h"
#include "sparse/mesh.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct graph {
    sparse_recipe recipe;
    int64_t rows;
    uint64_t key;
    egp_csr scattered; /* QUASI_DIAGONAL: the pattern off the diagonals */
} graph;

/* In [1/2, 3/2). */
static double weight(const graph *g, int64_t i, int64_t j) {
    bool swapped = i < j && is_symmetric(g->recipe);
    uint64_t bits = hash_position(g->key, swapped ? j : i, swapped ? i : j);
    return g->recipe.constant ? 1 : 1 + centred(bits);
}

/* A screw about the cube's axis, as Péclet numbers of a cell, along the step. */
static double flow_along(const int64_t at[3], const int step[3], int64_t edge) {
    double x = ((double)at[0] + 0.5) / (double)edge - 0.5;
    double y = ((double)at[1] + 0.5) / (double)edge - 0.5;
    return 4 * (x * step[1] - y * step[0]) + step[2];
}

/* Neighbours outside the grid are held at zero, so they count on the diagonal alone. */
static int64_t stencil_row(const void *data, int64_t i, int32_t *columns, double *values) {
    static const int faces[] = {4, 10, 12, CENTRE, 14, 16, 22};
    const graph *g = data;
    int64_t edge = g->recipe.edge;
    int64_t at[3] = {i % edge, i / edge % edge, i / (edge * edge)};
    int points = g->recipe.kind == STENCIL_27 ? SLOTS : 7;
    int64_t length = 0;
    int64_t diagonal = 0;
    double sum = 0;
    for (int p = 0; p < points; p++) {
        int slot = points == SLOTS ? p : faces[p];
        int step[3] = {slot % 3 - 1, slot / 3 % 3 - 1, slot / 9 - 1};
        bool inside = true;
        for (int axis = 0; axis < 3; axis++) {
            inside &= at[axis] + step[axis] >= 0 && at[axis] + step[axis] < edge;
        }
        if (columns) {
            int64_t j = i + step[0] + edge * (step[1] + edge * step[2]);
            double w = slot == CENTRE ? 0 : weight(g, i, j);
            w += g->recipe.kind == CONVECTION ? fmax(-flow_along(at, step, edge), 0) : 0;
            sum += w;
            diagonal = slot == CENTRE ? length : diagonal;
            if (inside) {
                columns[length] = (int32_t)j;
                values[length] = -w;
            }
        }
        length += inside;
    }
    if (columns) {
        values[diagonal] = sum;
    }
    return length;
}

static void fill_dominant(const graph *g, int64_t i, int64_t length, const int32_t *columns,
                          double *values) {
    const double margin = 0.05;
    int64_t diagonal = 0;
    double sum = 0;
    for (int64_t k = 0; k < length; k++) {
        values[k] = columns[k] == i ? 0 : -weight(g, i, columns[k]);
        diagonal = columns[k] == i ? k : diagonal;
        sum -= values[k];
    }
    values[diagonal] = sum + margin * (sum + 1);
}

static egp_csr scatter(int64_t n, bool symmetric) {
    const double per_row = 0.28; /* beside 9, it is 3% */
    entry_list list = {};
    for (uint64_t draw = 0; (double)list.count < per_row * (double)n; draw += 2) {
        int64_t first = (int64_t)(mix(draw) % (uint64_t)n);
        int64_t second = (int64_t)(mix(draw + 1) % (uint64_t)n);
        add_entry(&list, first, second, 1);
        if (symmetric) {
            add_entry(&list, second, first, 1);
        }
    }
    return csr_from_entries(&list, n, n);
}

/* Merges the diagonals with the scattered entries. */
static int64_t quasi_diagonal_row(const void *data, int64_t i, int32_t *columns, double *values) {
    enum { DIAGONALS = 9 };
    const graph *g = data;
    int64_t edge = larger(g->recipe.edge, 2);
    const int64_t offsets[DIAGONALS] = {-edge * edge, -edge, -2, -1, 0, 1, 2, edge, edge * edge};
    int64_t k = g->scattered.starts[i];
    int64_t end = g->scattered.starts[i + 1];
    int64_t length = 0;
    for (int64_t d = 0, last = -1; d < DIAGONALS || k < end;) {
        bool stray = k < end && (d == DIAGONALS || g->scattered.columns[k] < i + offsets[d]);
        int64_t j = stray ? g->scattered.columns[k++] : i + offsets[d++];
        if (j > last && j < g->rows) {
            if (columns) {
                columns[length] = (int32_t)j;
            }
            length++;
            last = j;
        }
    }
    if (columns) {
        fill_dominant(g, i, length, columns, values);
    }
    return length;
}

/* Lengths follow Pareto's law. A row has one entry in each of that many equal runs of columns. */
static int64_t power_law_row(const void *data, int64_t i, int32_t *columns, double *values) {
    const double shape = 1.3;
    const graph *g = data;
    double share = 0.5 - centred(mix((uint64_t)i));
    int64_t length = (int64_t)fmin(2 * pow(share, -1 / shape), (double)g->rows);
    if (columns) {
        for (int64_t k = 0; k < length; k++) {
            int64_t first = k * g->rows / length;
            int64_t count = (k + 1) * g->rows / length - first;
            int64_t drawn = first + (int64_t)(hash_position(0, i, k + 1) % (uint64_t)count);
            columns[k] = (int32_t)(i >= first && i < first + count ? i : drawn);
        }
        fill_dominant(g, i, length, columns, values);
    }
    return length;
}

static egp_csr graph_matrix(sparse_recipe recipe) {
    graph g = {recipe, recipe.edge * recipe.edge * recipe.edge, .key = mix(recipe.seed)};
    if (recipe.kind == QUASI_DIAGONAL) {
        g.scattered = scatter(g.rows, is_symmetric(recipe));
    }
    row_maker *make = recipe.kind == QUASI_DIAGONAL ? quasi_diagonal_row
                      : recipe.kind == POWER_LAW    ? power_law_row
                                                    : stencil_row;
    egp_csr a = csr_from_rows(g.rows, g.rows, make, &g);
    free_csr(g.scattered);
    return a;
}

static double entries_per_row(sparse_recipe recipe) {
    if (is_finite_element(recipe.kind)) {
        return (recipe.unstructured ? 15 : 27) * unknowns_per_node(recipe.kind);
    }
    return recipe.kind == STENCIL_27 ? 27 : recipe.kind == QUASI_DIAGONAL ? 9 : 7;
}

sparse_problem generate_problem(sparse_recipe recipe) {
    double rows = pow((double)recipe.edge, 3) * unknowns_per_node(recipe.kind);
    if (rows * entries_per_row(recipe) > EGP_MAX_EXTENT) {
        fail(EXIT_BAD_INPUT,
             "a cube with an edge of %" PRId64 " has %.3g unknowns, and more than the %d entries "
             "that a sparse matrix may have",
             recipe.edge, rows, EGP_MAX_EXTENT);
    }
    require_memory(rows * entries_per_row(recipe) * (sizeof(int32_t) + sizeof(double)),
                   "the matrix");
    sparse_problem p = is_finite_element(recipe.kind)
                           ? assemble(recipe)
                           : (sparse_problem){graph_matrix(recipe), .b = egp_none()};
    convert_csr(&p.a, recipe.type);
    if (p.m.starts) {
        convert_csr(&p.m, recipe.type);
    }
    return p;
}

void free_problem(sparse_problem problem) {
    free_csr(problem.a);
    free_csr(problem.m);
    free(problem.b.data);
}
