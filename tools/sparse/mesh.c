#include "sparse/mesh.h"

#include "cli.h"
#include "generate.h"

#include <stdlib.h>

/* In cells, along each axis. Below 1/8 no tetrahedron can turn inside out. */
constexpr double most_jitter = 0.12;

static void locate(const mesh *m, int64_t node, int64_t at[3]) {
    at[0] = node % m->extents[0];
    at[1] = node / m->extents[0] % m->extents[1];
    at[2] = node / (m->extents[0] * m->extents[1]);
}

/* ---- Elements. Bit d of a cell's corner says whether it is the far one along axis d. ---- */

static int slot_step(int corner) {
    return (corner & 1) + 3 * (corner >> 1 & 1) + 9 * (corner >> 2);
}

/* Among the corners whose bits under the mask are as given. */
static int first_corner(const uint64_t ranks[CORNERS], int mask, int bits) {
    int first = bits;
    for (int corner = 0; corner < CORNERS; corner++) {
        first = (corner & mask) == bits && ranks[corner] < ranks[first] ? corner : first;
    }
    return first;
}

/* Nodes have random ranks. Each face is cut through its first node, which both of its cells agree
 * on, and a cell's first node is joined to the six triangles opposite. So a node has from 6 to 26
 * neighbours. Returns how many tetrahedra hold the cell's own corner. */
static int cut_cell(const mesh *m, int64_t node, const mesh_element *cell, mesh_element *found) {
    uint64_t ranks[CORNERS];
    for (int corner = 0; corner < CORNERS; corner++) {
        ranks[corner] = mix((uint64_t)(node + m->steps[cell->slots[corner]]));
    }
    int apex = first_corner(ranks, 0, 0);
    int count = 0;
    for (int axis = 0; axis < 3; axis++) {
        int first = first_corner(ranks, 1 << axis, ~apex & 1 << axis);
        for (int turn = 1; turn <= 2; turn++) {
            const int corners[4] = {apex, first, first ^ 1 << (axis + turn) % 3,
                                    first ^ 7 ^ 1 << axis};
            mesh_element e = {cell->cell, .corners = 4, .own = -1};
            for (int k = 0; k < 4; k++) {
                e.slots[k] = cell->slots[corners[k]];
                e.own = corners[k] == cell->own ? k : e.own;
            }
            found[count] = e;
            count += e.own >= 0;
        }
    }
    return count;
}

int elements_at(const mesh *m, int64_t node, mesh_element found[MOST_ELEMENTS]) {
    int64_t at[3];
    locate(m, node, at);
    int count = 0;
    for (int own = CORNERS - 1; own >= 0; own--) {
        bool inside = true;
        for (int axis = 0; axis < 3; axis++) {
            inside &= at[axis] != (own >> axis & 1 ? 0 : m->extents[axis] - 1);
        }
        if (!inside) {
            continue;
        }
        int origin = CENTRE - slot_step(own);
        mesh_element cell = {node + m->steps[origin], CORNERS, .own = own};
        for (int corner = 0; corner < CORNERS; corner++) {
            cell.slots[corner] = (uint8_t)(origin + slot_step(corner));
        }
        if (m->unstructured) {
            count += cut_cell(m, node, &cell, found + count);
        } else {
            found[count++] = cell;
        }
    }
    return count;
}

/* ---- Integrals ---- */

/* ∫ u v over a line of length h, where each is 1 at its end, 0 or 1, and may be differentiated. */
static double line_integral(double h, int u_end, bool du, int v_end, bool dv) {
    double u_sign = 2 * u_end - 1;
    double v_sign = 2 * v_end - 1;
    if (du || dv) {
        return du && dv ? u_sign * v_sign / h : (du ? u_sign : v_sign) / 2;
    }
    return u_end == v_end ? h / 3 : h / 6;
}

/* With u differentiated along axis r, and v along s; −1 is neither. */
static double brick_integral(const mesh *m, int u, int r, int v, int s) {
    double product = 1;
    for (int axis = 0; axis < 3; axis++) {
        product *= line_integral(1 / (double)(m->extents[axis] - 1), u >> axis & 1, r == axis,
                                 v >> axis & 1, s == axis);
    }
    return product;
}

static void integrate_brick(mesh *m) {
    for (int u = 0; u < CORNERS; u++) {
        for (int v = 0; v < CORNERS; v++) {
            m->brick[u][v].product = brick_integral(m, u, -1, v, -1);
            for (int k = 0; k < 9; k++) {
                m->brick[u][v].gradients[k / 3][k % 3] = brick_integral(m, u, k / 3, v, k % 3);
            }
        }
    }
}

const integrals *integrate(const mesh *m, int64_t node, const mesh_element *e,
                           integrals room[CORNERS]) {
    if (!m->unstructured) {
        return m->brick[e->own];
    }
    double edges[3][3];
    const double *origin = m->points[node + m->steps[e->slots[0]]];
    for (int k = 0; k < 3; k++) {
        for (int r = 0; r < 3; r++) {
            edges[k][r] = m->points[node + m->steps[e->slots[k + 1]]][r] - origin[r];
        }
    }
    /* A corner's gradient is the normal of the face opposite, over the determinant. */
    double normals[4][3] = {};
    for (int k = 0; k < 3; k++) {
        const double *a = edges[(k + 1) % 3];
        const double *b = edges[(k + 2) % 3];
        for (int r = 0; r < 3; r++) {
            normals[k + 1][r] = a[(r + 1) % 3] * b[(r + 2) % 3] - a[(r + 2) % 3] * b[(r + 1) % 3];
            normals[0][r] -= normals[k + 1][r];
        }
    }
    double determinant = fabs(edges[0][0] * normals[1][0] + edges[0][1] * normals[1][1] +
                              edges[0][2] * normals[1][2]);
    double scale = 1 / (6 * determinant);
    for (int v = 0; v < 4; v++) {
        room[v].product = determinant * (v == e->own ? 1.0 / 60 : 1.0 / 120);
        for (int r = 0; r < 3; r++) {
            for (int s = 0; s < 3; s++) {
                room[v].gradients[r][s] = scale * (normals[e->own][r] * normals[v][s]);
            }
        }
    }
    return room;
}

/* ---- Nodes ---- */

enum { HELD = -1, UNNUMBERED = -2 };

static void place_node(mesh *m, int64_t node, held_faces held) {
    int64_t at[3];
    locate(m, node, at);
    bool on_any_face = false;
    for (int axis = 0; axis < 3; axis++) {
        bool on_face = at[axis] == 0 || at[axis] == m->extents[axis] - 1;
        double jitter = 2 * most_jitter * centred(hash_position(0, node, axis + 1));
        m->points[node][axis] = ((double)at[axis] + (m->unstructured && !on_face ? jitter : 0)) /
                                (double)(m->extents[axis] - 1);
        on_any_face |= on_face;
    }
    bool is_held = held == ALL_FACES ? on_any_face : held == BOTTOM_FACE && at[2] == 0;
    m->number_of[node] = is_held ? HELD : UNNUMBERED;

    mesh_element elements[MOST_ELEMENTS];
    for (int e = elements_at(m, node, elements) - 1; e >= 0; e--) {
        for (int k = 0; k < elements[e].corners; k++) {
            m->neighbours[node] |= 1U << elements[e].slots[k];
        }
    }
}

static void number_node(mesh *m, int64_t node) {
    if (m->number_of[node] == UNNUMBERED) {
        m->node_of[m->free_nodes] = (int32_t)node;
        m->number_of[node] = (int32_t)m->free_nodes++;
    }
}

/* A grid goes line by line. Tetrahedra go as a front that advances from a corner. */
static void number_nodes(mesh *m, int64_t nodes) {
    for (int64_t node = 0, front = 0; node < nodes; node++) {
        number_node(m, node);
        for (; m->unstructured && front < m->free_nodes; front++) {
            int64_t from = m->node_of[front];
            for (int slot = 0; slot < SLOTS; slot++) {
                if (m->neighbours[from] >> slot & 1) {
                    number_node(m, from + m->steps[slot]);
                }
            }
        }
    }
}

mesh *new_mesh(int64_t edge, held_faces held, bool unstructured) {
    int64_t width = edge + (held == ALL_FACES ? 2 : 0);
    if (width < 2) {
        fail(EXIT_BAD_INPUT, "this mesh needs 2 nodes or more along an edge");
    }
    int64_t height = width + (held == BOTTOM_FACE);
    int64_t nodes = width * width * height;
    mesh *m = new_array(1, sizeof *m);
    *m = (mesh){unstructured,
                {width, width, height},
                .points = new_array(nodes, sizeof *m->points),
                .neighbours = new_array(nodes, sizeof *m->neighbours),
                .number_of = new_array(nodes, sizeof *m->number_of),
                .node_of = new_array(nodes, sizeof *m->node_of)};
    for (int slot = 0; slot < SLOTS; slot++) {
        m->steps[slot] = slot % 3 - 1 + width * (slot / 3 % 3 - 1 + width * (slot / 9 - 1));
    }
    integrate_brick(m);
#pragma omp parallel for if (nodes * SLOTS > PARALLEL_FROM)
    for (int64_t node = 0; node < nodes; node++) {
        place_node(m, node, held);
    }
    number_nodes(m, nodes);
    return m;
}

void free_mesh(mesh *m) {
    free(m->points);
    free(m->neighbours);
    free(m->number_of);
    free(m->node_of);
    free(m);
}
