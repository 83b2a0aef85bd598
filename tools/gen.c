/* eigenport gen */
#include "cli.h"
#include "formats/writers.h"
#include "sparse/problems.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: eigenport gen KIND A [B] --n N [OPTION...]\n\n"
    "Writes a test problem. Names end in .mtx or .mtx.gz, or for what is dense also in .npy.\n\n"
    "Dense, of order N, with a symmetric or Hermitian A and a positive definite B:\n"
    "  random, banded\n"
    "Sparse, of order N^3:\n"
    "  stencil7, stencil27, convection, quasi-diagonal, power-law\n"
    "Finite elements on a cube of N^3 nodes, with the mass matrix for B:\n"
    "  laplace, potential, heat, elasticity (order 3 N^3)\n\n"
    "  --n N           see above\n"
    "  --type T        s, d (default), or for dense kinds c or z\n"
    "  --seed S        default 1; a sparse pattern is the same for every seed\n"
    "  --bandwidth W   banded: diagonals on each side of the main one (default 1)\n"
    "  --constant      sparse kinds: coefficients of 1, not random ones\n"
    "  --unsymmetric   quasi-diagonal: not symmetric\n"
    "  --rhs FILE      finite elements: write the load vector\n"
    "  --unstructured  finite elements: irregular tetrahedra, not bricks\n"
    "  --lumped        finite elements: a diagonal mass matrix\n"
    "  --free          laplace, elasticity: hold no node, so that A is singular\n";

enum { RANDOM, BANDED, FIRST_SPARSE_KIND };

typedef struct request {
    int kind; /* a dense one, or from FIRST_SPARSE_KIND on a sparse_kind */
    int64_t n, bandwidth;
    sparse_recipe recipe; /* the type and the seed serve dense kinds too */
    const char *a_path, *b_path, *rhs_path;
} request;

static void require_uses(const request *r) {
    const sparse_recipe *p = &r->recipe;
    const bool sparse = r->kind >= FIRST_SPARSE_KIND;
    const bool elements = sparse && is_finite_element(p->kind);
    const char *element_kinds = "'gen laplace', potential, heat and elasticity";
    require_use(r->bandwidth >= 0, r->kind == BANDED, "--bandwidth", "'gen banded'");
    require_use(egp_is_complex(p->type), !sparse, "a complex --type", "'gen random' and banded");
    require_use(p->constant, sparse, "--constant", "the sparse kinds");
    require_use(p->unsymmetric, sparse && p->kind == QUASI_DIAGONAL, "--unsymmetric",
                "'gen quasi-diagonal'");
    require_use(sparse && r->b_path, elements, "a mass matrix", element_kinds);
    require_use(p->unstructured, elements, "--unstructured", element_kinds);
    require_use(r->rhs_path, elements, "--rhs", element_kinds);
    require_use(r->rhs_path, !p->free_body, "--rhs", "a body that is held, not to a --free one");
    require_use(p->lumped, elements && r->b_path, "--lumped", "a mass matrix, the second file");
    require_use(p->free_body, elements && (p->kind == LAPLACE || p->kind == ELASTICITY), "--free",
                "'gen laplace' and elasticity");
}

static request parse_request(int argc, char **argv) {
    static const struct option options[] = {
        {"n", required_argument, nullptr, 'n'},     {"type", required_argument, nullptr, 't'},
        {"seed", required_argument, nullptr, 's'},  {"bandwidth", required_argument, nullptr, 'w'},
        {"rhs", required_argument, nullptr, 'b'},   {"constant", no_argument, nullptr, 'c'},
        {"unsymmetric", no_argument, nullptr, 'y'}, {"unstructured", no_argument, nullptr, 'u'},
        {"lumped", no_argument, nullptr, 'l'},      {"free", no_argument, nullptr, 'f'},
        {"help", no_argument, nullptr, 'h'},        {}};
    request r = {.n = -1, .bandwidth = -1, .recipe = {.type = EGP_F64, .seed = DEFAULT_SEED}};
    for (int option; (option = next_option(argc, argv, options, help)) != -1;) {
        if (option == 'n') {
            r.n = parse_integer("--n", optarg, 0, INT_MAX);
        } else if (option == 't') {
            r.recipe.type = parse_type(optarg);
        } else if (option == 's') {
            r.recipe.seed = (uint64_t)parse_integer("--seed", optarg, 0, INT64_MAX);
        } else if (option == 'w') {
            r.bandwidth = parse_integer("--bandwidth", optarg, 0, INT_MAX);
        } else if (option == 'b') {
            r.rhs_path = optarg;
        }
        r.recipe.constant |= option == 'c';
        r.recipe.unsymmetric |= option == 'y';
        r.recipe.unstructured |= option == 'u';
        r.recipe.lumped |= option == 'l';
        r.recipe.free_body |= option == 'f';
    }
    int files = argc - optind - 1;
    if (files < 1 || files > 2 || r.n < 0) {
        fail(EXIT_BAD_INPUT, "gen takes a kind, one or two files, and --n; see '%s --help'",
             argv[0]);
    }
    r.kind = parse_choice("gen", argv[optind], "random|banded|" SPARSE_KINDS);
    r.a_path = argv[optind + 1];
    r.b_path = argv[optind + 2];
    r.recipe.kind = (sparse_kind)larger(r.kind - FIRST_SPARSE_KIND, 0);
    r.recipe.edge = r.n;
    r.recipe.with_mass = r.b_path != nullptr;
    require_uses(&r);
    return r;
}

static void write_dense(output *out, recipe matrix) {
    if (is_npy_output(out)) {
        egp_view a = generate(matrix);
        write_npy(out, a);
        free(a.data);
    } else {
        write_matrix_market(out, &matrix);
    }
}

static void write_pencil(const request *r, output *a, output *b) {
    int64_t bandwidth = r->kind == RANDOM ? r->n : r->bandwidth < 0 ? 1 : r->bandwidth;
    write_dense(a, pencil_a(r->recipe.type, r->n, bandwidth, r->recipe.seed));
    if (b) {
        write_dense(b, pencil_b(r->recipe.type, r->n, bandwidth, r->recipe.seed));
    }
}

static void write_problem(const request *r, output *a, output *m) {
    if (is_npy_output(a) || (m && is_npy_output(m))) {
        fail(EXIT_BAD_INPUT, "the name of a sparse matrix must end in .mtx or .mtx.gz");
    }
    output *b = r->rhs_path ? begin_matrix_output(r->rhs_path) : nullptr;
    sparse_problem p = generate_problem(r->recipe);
    write_coordinates(a, p.a, is_symmetric(r->recipe));
    if (m) {
        write_coordinates(m, p.m, true);
    }
    if (b) {
        write_columns(b, p.b, true);
    }
    free_problem(p);
}

int gen_command(int argc, char **argv) {
    request r = parse_request(argc, argv);
    output *a = begin_matrix_output(r.a_path);
    output *b = r.b_path ? begin_matrix_output(r.b_path) : nullptr;
    (r.kind < FIRST_SPARSE_KIND ? write_pencil : write_problem)(&r, a, b);
    commit_outputs();
    return EXIT_SUCCESS;
}
