/* Every finite-element matrix is mass × M + stiffness × K, assembled a row at a time. The density
 * is 1, and each cell has its own conductivity or Young's modulus. */
#include "cli.h"
#include "generate.h"
#include "sparse/mesh.h"

typedef struct form {
    sparse_recipe recipe;
    const mesh *mesh;
    double mass, stiffness;
    egp_view load; /* filled in along with the rows, unless absent */
} form;

/* ---- Physics ---- */

/* Plummer's sphere, in the middle of the cube: φ = −1 / √(r² + a²), and ∇²φ = −3 a² φ⁵. */
constexpr double core_radius = 0.25;

static double potential_at(const double point[3]) {
    double squares = core_radius * core_radius;
    for (int axis = 0; axis < 3; axis++) {
        squares += (point[axis] - 0.5) * (point[axis] - 0.5);
    }
    return -1 / sqrt(squares);
}

/* The f of b = M f. */
static double source_at(sparse_kind kind, const double point[3], int component) {
    switch (kind) {
    case POTENTIAL:
        return 3 * core_radius * core_radius * pow(potential_at(point), 5);
    case HEAT:
        return sin(M_PI * point[0]) * sin(M_PI * point[1]) * sin(M_PI * point[2]);
    case ELASTICITY:
        return component == 2 ? -1 : 0;
    default:
        return 1;
    }
}

/* Between component r at the central node, and component s at the other. */
static double unit_stiffness(sparse_kind kind, const integrals *of, int r, int s) {
    const double poisson = 0.3;
    const double mu = 1 / (2 * (1 + poisson));
    const double lambda = 2 * mu * poisson / (1 - 2 * poisson);
    double trace = of->gradients[0][0] + of->gradients[1][1] + of->gradients[2][2];
    if (kind != ELASTICITY) {
        return trace;
    }
    return lambda * of->gradients[r][s] + mu * (of->gradients[s][r] + (r == s ? trace : 0));
}

/* ---- Assembly ---- */

/* A row's entries by slot, those of held nodes too. */
typedef struct row_sums {
    double mass[SLOTS], stiffness[SLOTS][3];
} row_sums;

static row_sums sum_elements(const form *f, int64_t node, int component) {
    sparse_kind kind = f->recipe.kind;
    uint64_t key = mix(f->recipe.seed);
    row_sums sums = {};
    mesh_element elements[MOST_ELEMENTS];
    int count = elements_at(f->mesh, node, elements);
    for (const mesh_element *e = elements; e < elements + count; e++) {
        double modulus = f->recipe.constant ? 1 : 1 + centred(hash_position(key, e->cell, 0));
        integrals room[CORNERS];
        const integrals *of = integrate(f->mesh, node, e, room);
        for (int k = 0; k < e->corners; k++) {
            sums.mass[e->slots[k]] += of[k].product;
            for (int s = 0; s < unknowns_per_node(kind); s++) {
                sums.stiffness[e->slots[k]][s] +=
                    modulus * unit_stiffness(kind, &of[k], component, s);
            }
        }
    }
    return sums;
}

/* M f, less what the values at held nodes contribute. */
static double load_of(const form *f, int64_t node, int component, const row_sums *sums) {
    const mesh *m = f->mesh;
    double load = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (m->neighbours[node] >> slot & 1) {
            int64_t other = node + m->steps[slot];
            load += sums->mass[slot] * source_at(f->recipe.kind, m->points[other], component);
            if (f->recipe.kind == POTENTIAL && m->number_of[other] < 0) {
                load -= sums->stiffness[slot][0] * potential_at(m->points[other]);
            }
        }
    }
    return load;
}

typedef struct neighbour {
    int32_t number, slot;
} neighbour;

/* Those that are not held, by ascending number. Returns how many. */
static int free_neighbours(const mesh *m, int64_t node, neighbour found[SLOTS]) {
    int count = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        int32_t number = m->neighbours[node] >> slot & 1 ? m->number_of[node + m->steps[slot]] : -1;
        if (number >= 0) {
            int k = count++;
            for (; k > 0 && found[k - 1].number > number; k--) {
                found[k] = found[k - 1];
            }
            found[k] = (neighbour){number, slot};
        }
    }
    return count;
}

static int64_t form_row(const void *data, int64_t i, int32_t *columns, double *values) {
    const form *f = data;
    int unknowns = unknowns_per_node(f->recipe.kind);
    int64_t node = f->mesh->node_of[i / unknowns];
    int component = (int)(i % unknowns);
    /* Mass alone does not couple the components. */
    int first = f->stiffness == 0 ? component : 0;
    int end = f->stiffness == 0 ? component + 1 : unknowns;
    neighbour neighbours[SLOTS];
    int count = free_neighbours(f->mesh, node, neighbours);
    if (columns) {
        row_sums sums = sum_elements(f, node, component);
        for (int k = 0; k < count; k++) {
            int slot = neighbours[k].slot;
            for (int s = first; s < end; s++) {
                *columns++ = neighbours[k].number * unknowns + s;
                *values++ = f->stiffness * sums.stiffness[slot][s] +
                            (s == component ? f->mass * sums.mass[slot] : 0);
            }
        }
        if (f->load.batch > 0) {
            set_element(f->load, i, 0, load_of(f, node, component, &sums));
        }
    }
    return (int64_t)count * (end - first);
}

static int64_t lumped_row(const void *data, int64_t i, int32_t *columns, double *values) {
    const form *f = data;
    if (columns) {
        row_sums sums = sum_elements(f, f->mesh->node_of[i / unknowns_per_node(f->recipe.kind)], 0);
        *columns = (int32_t)i;
        *values = 0;
        for (int slot = 0; slot < SLOTS; slot++) {
            *values += sums.mass[slot];
        }
    }
    return 1;
}

sparse_problem assemble(sparse_recipe recipe) {
    recipe.constant |= recipe.kind == POTENTIAL; /* gravity has no coefficient */
    held_faces held = recipe.kind == ELASTICITY ? BOTTOM_FACE : ALL_FACES;
    mesh *m = new_mesh(recipe.edge, recipe.free_body ? NO_FACE : held, recipe.unstructured);
    int64_t n = m->free_nodes * unknowns_per_node(recipe.kind);
    sparse_problem p = {.b = recipe.free_body ? egp_none() : new_matrix(recipe.type, n, 1)};

    double time_step = 1 / (double)(m->extents[0] - 1); /* the width of a cell */
    bool heat = recipe.kind == HEAT;
    form system = {recipe, m, .mass = heat ? 1 : 0, .stiffness = heat ? time_step : 1, p.b};
    p.a = csr_from_rows(n, n, form_row, &system);
    if (recipe.with_mass) {
        form mass = {recipe, m, .mass = 1, .load = egp_none()};
        p.m = csr_from_rows(n, n, recipe.lumped ? lumped_row : form_row, &mass);
    }
    free_mesh(m);
    return p;
}
