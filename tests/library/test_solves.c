/* Whole solves of generated problems: every option, and sizes round every block. */
#include "harness.h"

#include "check/solving.h"

#include <inttypes.h>

typedef struct tuning {
    const char *name, *settings;
} tuning;

static const tuning tunings[] = {
    {"default-blocks", ""},
    {"small-blocks", SMALL_BLOCKS},
    {"unit-blocks", "cholesky_block=1 cholesky_leaf=1 standard_form_leaf=1 tridiagonal_block=1 "
                    "leaf_width=1 back_transform_block=1"},
    {"host-none", SMALL_BLOCKS " host_potrf_from=0 host_leaves_from=0 host_deflate_from=0"},
    {"host-potrf", SMALL_BLOCKS " host_potrf_from=1"},
    {"host-leaves", SMALL_BLOCKS " host_leaves_from=1"},
    {"host-deflate", SMALL_BLOCKS " host_deflate_from=1"},
    {"host-large-deflate", SMALL_BLOCKS " host_deflate_from=20"},
    {"one-block", "most_resident_blocks=1"},
    {"three-blocks", "most_resident_blocks=3"},
    {"host-all", "host_potrf_from=1 host_leaves_from=1 host_deflate_from=1"},
};

typedef struct solve_case {
    egp_type type;
    int64_t n;
    int kind;
    request request;
    const tuning *tuning;
} solve_case;

static void solve_random(const void *parameters) {
    const solve_case *c = parameters;
    apply_settings(tested, c->tuning->settings);
    problem p = random_problem(c->type, c->n, c->kind);
    expect_solved(tested, &p, c->request);
}

static void add_solve(const char *group, solve_case c) {
    static const char *const ranges[] = {"all", "index", "interval"};
    request *r = &c.request;
    r->first = c.n / 4;
    r->last = 2 * c.n / 3;
    const bool needs_device = r->on_device && !tested_on_device();
    skip_added_cases(needs_device ? "the backend has no device memory" : nullptr);
    ADD_CASE(solve_random, c, c.n, "solves %s %c %" PRId64 " %s %s %s %s device=%x%s%s %s", group,
             type_letter(c.type), c.n, problem_names[c.kind],
             r->triangle == EGP_LOWER ? "lower" : "upper", r->values_only ? "values" : "vectors",
             ranges[r->range], r->on_device, r->overwrite ? " overwrite" : "",
             r->x_is_a ? " x=a" : "", c.tuning->name);
    skip_added_cases(nullptr);
}

/* Takes the next digit, in that base, off a number that counts through combinations. */
static int digit(int *number, int base) {
    const int value = *number % base;
    *number /= base;
    return value;
}

static void add_every_option(egp_type type, int kind) {
    static const int64_t orders[] = {13, 23, 37, 41};
    for (int combination = 0; combination < 2 * 3 * 2 * 3 * 2; combination++) {
        int rest = combination;
        request r = {.triangle = digit(&rest, 2)};
        r.range = digit(&rest, 3);
        r.overwrite = digit(&rest, 2);
        const int vectors = digit(&rest, 3);
        r.values_only = vectors == 0;
        r.x_is_a = vectors == 1;
        r.on_device = digit(&rest, 2) ? DEVICE_ALL : 0;
        const int64_t n = orders[pick(COUNT(orders))];
        add_solve("options", (solve_case){type, n, kind, r, &tunings[pick(2)]});
    }
}

static void add_sizes(egp_type type) {
    static const int64_t orders[][24] = {
        {0, 1, 2, 3, 5, 31, 32, 33, 63, 64, 65, 97, 127, 128, 129, 255, 256, 257, 511, 512, 513},
        {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 24, 25, 61},
    };
    for (int blocks = 0; blocks < 2; blocks++) {
        for (int i = 0; i == 0 || orders[blocks][i] > 0; i++) {
            const int64_t n = orders[blocks][i];
            solve_case c = {type, n, EGP_AX_LBX, {}, &tunings[blocks]};
            add_solve("sizes", c);
            c.kind = 1 + (int)pick(3);
            c.request.range = n > 0 && n < 300 ? (egp_range)pick(3) : EGP_ALL;
            c.request.values_only = n < 300 && pick(2);
            add_solve("sizes", c);
        }
    }
}

void add_solve_cases(void) {
    seed_random(1);
    for (int t = 0; t < COUNT(floating_types); t++) {
        const egp_type type = floating_types[t];
        for (int kind = 0; kind < PROBLEM_KINDS; kind++) {
            add_every_option(type, kind);
        }
        for (unsigned mixed = 1; mixed < DEVICE_ALL; mixed++) {
            const request r = {.on_device = mixed, .overwrite = pick(2)};
            add_solve("memory", (solve_case){type, 19, EGP_AX_LBX, r, tunings});
        }
        for (const tuning *blocks = tunings; blocks < tunings + COUNT(tunings); blocks++) {
            add_solve("tuning", (solve_case){type, 45, EGP_AX_LBX, {}, blocks});
            add_solve("tuning", (solve_case){type, 45, EGP_ABX_LX, {.values_only = true}, blocks});
            add_solve("tuning", (solve_case){type, 150, EGP_BAX_LX, {.range = EGP_INDEX}, blocks});
        }
        add_sizes(type);
    }
}
